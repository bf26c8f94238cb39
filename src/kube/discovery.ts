/** Reads the API server's account of the kinds that it serves. */
import * as z from 'zod'
import { parseJson } from './json.ts'
import { parseApiVersion, type Resource } from './object.ts'
import { isSuccess, type Reply, replyFailure, strayReply } from './transport.ts'

const listSchema = z.object({
  kind: z.literal('APIResourceList'),
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
})

/** A group or a version that is not served has no kinds. Throws for any other failure. */
export function parseDiscovery(apiVersion: string, reply: Reply): Resource[] {
  if (reply.origin === 'API server') return []
  if (!isSuccess(reply)) throw replyFailure(reply)
  const list = listSchema.safeParse(parseJson(reply.text)).data
  if (!list) throw strayReply(reply.status, `it is no list of the kinds of ${apiVersion}`)
  return list.resources
    .filter(({ name }) => !name.includes('/'))
    .map(({ name, kind, namespaced }) => ({
      ...parseApiVersion(apiVersion),
      kind,
      plural: name,
      namespaced,
    }))
}
