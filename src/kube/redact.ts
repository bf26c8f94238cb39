/** Keeps a Secret's values out of the refusal of a write, since an admission policy may quote them. */
import * as z from 'zod'
import { parseJson } from './json.ts'
import { strings } from './object.ts'
import { SECRETS } from './resources.ts'
import type { Write } from './write.ts'

const secretSchema = z.object({ data: strings })
const statusSchema = z.looseObject({ message: z.string() })

/**
 * The body of a refusal. A policy can quote a value in any encoding, or only a part of it, so the
 * words of a policy or a webhook are left out altogether, and only its name is kept.
 */
export function redactSecret({ resource, body }: Write, text: string): string {
  if (resource.kind !== SECRETS.kind || resource.group !== SECRETS.group) return text
  const status = statusSchema.safeParse(parseJson(text)).data
  if (!status || !secretSchema.safeParse(body).success) return text
  const message = status.message.replace(
    /(denied (?:the )?request).*/s,
    '$1, in words that are left out since they may quote the Secret',
  )
  return JSON.stringify({ ...status, message })
}
