/** The `--url` flag, and requests to the API of a running Worker. */
import * as z from 'zod'
import { errorMessage, httpFailure } from '../../kube/errors.ts'
import type { FlagTable } from '../command.ts'
import { check, UsageError } from '../usage.ts'

export const URL_OPTION = {
  url: {
    type: 'string',
    value: 'URL',
    help: 'A running Worker. Default: $HEADROOM_URL. Its token comes from $HEADROOM_API_TOKEN',
  },
} as const satisfies FlagTable

const TIMEOUT = 60_000

export function workerUrl(flags: { url?: string }): string | undefined {
  const schema = z
    .url({ protocol: /^https?$/, error: 'must be an http or https address' })
    .optional()
  return check('--url', schema, flags.url ?? (process.env.HEADROOM_URL || undefined))
}

/** Sends a GET, or a POST if there is a body. Any answer but a success is thrown as a failure. */
export async function callWorker(url: string, path: string, body?: object): Promise<Response> {
  const token = process.env.HEADROOM_API_TOKEN?.trim() ?? ''
  if (!/^[\x20-\x7e]+$/.test(token))
    throw new UsageError("set HEADROOM_API_TOKEN to the Worker's API token")
  const { origin } = new URL(url)
  const response = await fetch(origin + path, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: body && JSON.stringify(body),
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT),
  }).catch((error) => {
    throw httpFailure(
      0,
      `cannot reach the Worker at ${origin} (${errorMessage(error.cause ?? error)}); check --url`,
    )
  })
  if (response.ok) return response
  const refusal = z
    .object({ error: z.string() })
    .safeParse(await response.json().catch(() => undefined))
  throw httpFailure(
    response.status,
    `the Worker answered ${response.status}: ${refusal.data?.error ?? 'check --url'}`,
  )
}
