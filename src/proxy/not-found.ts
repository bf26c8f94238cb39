/** The Worker takes the proxy's word that a kind is not served, so the proxy makes sure of that first. */
import { parseJson } from '../kube/json.ts'
import { isUndiscovered, judge404 } from '../kube/not-found.ts'
import { exchange, makeStatusReply } from './forward.ts'
import type { StoredReply } from './replies.ts'
import type { Route } from './route.ts'
import type { Upstream } from './upstream.ts'

const readText = ({ body }: StoredReply): string => Buffer.from(body).toString()

/** A bare 404 stands if it has the API server's own header, or if discovery agrees with it. */
export async function confirm404(
  upstream: Upstream,
  route: Route,
  reply: StoredReply,
): Promise<StoredReply> {
  if (reply.status !== 404 || judge404(readText(reply), new Headers(reply.headers)) !== 'unknown')
    return reply
  const discover = async (path: string): Promise<unknown> =>
    parseJson(readText(await exchange(upstream, { method: 'GET', path, headers: {} })))
  return (await isUndiscovered(route, discover))
    ? reply
    : makeStatusReply(502, 'a gateway in front of the API server answered 404')
}
