/** The Worker takes the proxy's word that a kind is not served, so the proxy makes sure of that first. */
import { parseJson } from '../kube/json.ts'
import { isUndiscovered, judge404 } from '../kube/not-found.ts'
import { exchange, makeStatusReply } from './forward.ts'
import type { StoredReply } from './replies.ts'
import type { GroupVersion } from './route.ts'
import type { Upstream } from './upstream.ts'

const readText = ({ body }: StoredReply): string => Buffer.from(body).toString()

/**
 * A bare 404 stands if it has the API server's own header, or if discovery agrees with it. With no
 * `plural` the 404 was for a group's own discovery, so only the list of groups can agree.
 */
export async function confirm404(
  upstream: Upstream,
  { group, version, plural = '' }: GroupVersion & { plural?: string },
  reply: StoredReply,
): Promise<StoredReply> {
  if (reply.status !== 404 || judge404(readText(reply), new Headers(reply.headers)) !== 'unknown')
    return reply
  const discover = async (path: string): Promise<unknown> =>
    plural || path === '/apis'
      ? parseJson(readText(await exchange(upstream, { method: 'GET', path, headers: {} })))
      : undefined
  return (await isUndiscovered({ group, version, plural }, discover))
    ? reply
    : makeStatusReply(502, 'a gateway in front of the API server answered 404')
}
