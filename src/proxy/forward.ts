/** Sends one request to the API server and brings back its reply, or a Status that says why there is none. */
import type { IncomingMessage } from 'node:http'
import { Readable } from 'node:stream'
import { errorMessage } from '../kube/errors.ts'
import { maxPageBytes, shrinkLimit } from '../kube/page-size.ts'
import { REQUEST_TIMEOUT } from '../kube/transport.ts'
import type { StoredReply } from './replies.ts'
import { slimList } from './slim.ts'
import type { Upstream, UpstreamRequest } from './upstream.ts'

const RETURNED_HEADERS = ['content-type', 'retry-after', 'date', 'audit-id']

/**
 * The proxy's own answer to a request that it does not relay, as a Kubernetes `Status`.
 * `details.causes[0].reason` tells it from an answer of the API server's with the same code.
 */
export function makeStatusReply(status: number, message: string): StoredReply {
  const body = {
    kind: 'Status',
    apiVersion: 'v1',
    status: 'Failure',
    code: status,
    message,
    details: { causes: [{ reason: nameCause(status) }] },
  }
  return {
    status,
    headers: { 'content-type': 'application/json' },
    body: Buffer.from(JSON.stringify(body)),
  }
}

function nameCause(status: number): string {
  if (status === 401) return 'ProxyToken'
  if (status === 403) return 'ProxyRule'
  return status >= 500 ? 'ProxyUpstream' : 'ProxyRequest'
}

export function respond({ status, headers, body }: StoredReply): Response {
  return new Response(body.length > 0 ? body : null, {
    status,
    headers: { ...headers, 'content-length': String(body.length) },
  })
}

/**
 * Sends a request and reads the whole reply, cut down to the fields in `keep` if that is given. It
 * never throws. It goes on if the caller hangs up, because the caller's retry will want the reply.
 */
export async function exchange(
  upstream: Upstream,
  request: UpstreamRequest,
  keep?: string,
): Promise<StoredReply> {
  try {
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT)
    const { response, whole } = await fetchWhole(upstream, { ...request, signal })
    const status = response.statusCode ?? 502
    const body = keep && status === 200 ? Buffer.from(slimList(whole.toString(), keep)) : whole
    return { status, headers: pickReturnedHeaders(response), body }
  } catch (error) {
    return explainUnreachable(error)
  }
}

/**
 * A page of a list that is too large is asked for again with a lower `limit`. The caller need not know:
 * any page may be short, and its continue token leads to the rest.
 */
async function fetchWhole(
  upstream: Upstream,
  request: UpstreamRequest,
): Promise<{ response: IncomingMessage; whole: Buffer<ArrayBuffer> }> {
  const [pathname, query] = request.path.split('?')
  const search = new URLSearchParams(query)
  const limit = request.method === 'GET' ? Number(search.get('limit')) : 0
  const response = await upstream(request)
  const maxBytes = response.statusCode === 200 ? maxPageBytes(limit) : Infinity
  const chunks: Buffer[] = []
  let bytes = 0
  for await (const chunk of response) {
    chunks.push(chunk)
    bytes += chunk.length
    // Leaving the loop closes the connection, so the rest is never downloaded.
    if (bytes > maxBytes) break
  }
  if (bytes <= maxBytes) return { response, whole: Buffer.concat(chunks) }
  search.set('limit', String(shrinkLimit(limit, Buffer.concat(chunks).toString())))
  return fetchWhole(upstream, { ...request, path: `${pathname}?${search}` })
}

/** Relays a watch as it comes, until either side ends it. */
export async function stream(upstream: Upstream, request: UpstreamRequest): Promise<Response> {
  try {
    const response = await upstream(request)
    return new Response(Readable.toWeb(response) as ReadableStream, {
      status: response.statusCode,
      headers: pickReturnedHeaders(response),
    })
  } catch (error) {
    return respond(explainUnreachable(error))
  }
}

function explainUnreachable(error: unknown): StoredReply {
  if (error instanceof Error && error.name === 'AbortError')
    return makeStatusReply(504, 'the API server did not answer in time')
  // An exec plugin's error can quote its output, which may hold a credential.
  const cause =
    error instanceof Error && 'code' in error
      ? errorMessage(error)
      : 'its credentials could not be loaded'
  return makeStatusReply(502, `cannot reach the API server: ${cause}`)
}

function pickReturnedHeaders({ headers }: IncomingMessage): Record<string, string> {
  return Object.fromEntries(
    RETURNED_HEADERS.filter((name) => name in headers).map((name) => [name, String(headers[name])]),
  )
}
