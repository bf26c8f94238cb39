/** Asks the API server which kinds it serves: for the Worker, and to learn whether a kind has a namespace. */
import * as z from 'zod'
import { parseJson } from '../kube/json.ts'
import { exchange, makeStatusReply } from './forward.ts'
import { confirm404 } from './not-found.ts'
import type { StoredReply } from './replies.ts'
import { formatDiscoveryPath, type GroupVersion, type Route } from './route.ts'
import type { Upstream } from './upstream.ts'

const kindsSchema = z.object({
  resources: z.array(z.object({ name: z.string(), namespaced: z.boolean() })),
})

export async function discover(
  upstream: Upstream,
  { group, version }: GroupVersion,
): Promise<StoredReply> {
  const path = formatDiscoveryPath({ group, version })
  const headers = { accept: 'application/json', 'user-agent': 'headroom' }
  const reply = await exchange(upstream, { method: 'GET', path, headers })
  return confirm404(upstream, { group, version }, reply)
}

/**
 * The answer to give in place of a list, unless discovery shows that its kind has no namespace.
 * Nothing is remembered, since a CRD can be created again with the other scope.
 */
export async function refuseUnlessClusterScoped(
  upstream: Upstream,
  route: Route,
): Promise<StoredReply | undefined> {
  const reply = await discover(upstream, route)
  if (reply.status !== 200) return reply
  const { data } = kindsSchema.safeParse(parseJson(new TextDecoder().decode(reply.body)))
  if (!data) return makeStatusReply(502, 'the API server gave no list of its kinds')
  const served = data.resources.find(({ name }) => name === route.plural)
  if (!served) return makeUnservedReply(route)
  return served.namespaced
    ? makeStatusReply(403, `the proxy lists ${route.plural} only in one namespace at a time`)
    : undefined
}

/** The Worker takes a 404 to mean that a kind is not served only if it has this reason. */
function makeUnservedReply({ plural }: Route): StoredReply {
  const status = {
    kind: 'Status',
    apiVersion: 'v1',
    status: 'Failure',
    code: 404,
    reason: 'NotFound',
    message: `the API server does not serve ${plural}`,
  }
  const headers = { 'content-type': 'application/json' }
  return { status: 404, headers, body: Buffer.from(JSON.stringify(status)) }
}
