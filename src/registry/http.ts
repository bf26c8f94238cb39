/** One request to a registry or its token service, bounded in time and size, and its redirects. */
import { Timeout } from '../kube/timeout.ts'
import type { Meter, Runtime } from '../kube/transport.ts'
import { PullFailure } from './failure.ts'

export interface Network {
  runtime: Runtime
  meter?: Meter
}

export interface Ask {
  method: 'GET' | 'HEAD'
  url: URL
  accept?: string
  /** It goes to the origin of `url` alone. */
  authorization?: string
  /** The body is read no further than the piece that takes it past this. */
  maxBytes: number
  seconds: number
}

export interface Answer {
  /** Where it came from, after any redirects. */
  url: URL
  status: number
  headers: Headers
  /** Empty unless the status is 200. */
  body: Uint8Array<ArrayBuffer>
}

/** A server that let a request time out, and so would hold up the next one too. */
export class NoAnswer extends PullFailure {}

const REDIRECTS = [301, 302, 303, 307, 308]
const MOST_REDIRECTS = 3

/** Traffic to these never leaves the machine, so they are spoken to in plain HTTP. */
export function isLoopback(host: string): boolean {
  return /^(?:localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?$/.test(host)
}

/** An address that the server at `from` has named. Throws unless it is as well protected as that one. */
export function parseOnward(address: string, from: URL): URL {
  const url = URL.parse(address, from.href)
  const isLocal = url?.protocol === 'http:' && from.protocol === 'http:' && isLoopback(url.host)
  if (url && (url.protocol === 'https:' || isLocal)) return url
  throw new PullFailure('RegistryRefused', `${from.host} points to an address that is not https`)
}

/** There are no retries: the next tick is one. */
export async function ask(network: Network, request: Ask): Promise<Answer> {
  let { url, authorization } = request
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const answer = await askOnce(network, { ...request, url, authorization })
    const location = answer.headers.get('location')
    if (!location || !REDIRECTS.includes(answer.status)) return answer
    url = parseOnward(location, url)
    if (url.origin !== request.url.origin) authorization = undefined
  }
  const problem = `${request.url.host} redirects more than ${MOST_REDIRECTS} times`
  throw new PullFailure('PullFailed', problem)
}

async function askOnce({ runtime, meter }: Network, request: Ask): Promise<Answer> {
  const { method, url, accept = '*/*', authorization, maxBytes, seconds } = request
  meter?.request()
  const timeout = new Timeout(seconds * 1000)
  try {
    const { status, headers, body } = await runtime.fetch(url.href, {
      method,
      headers: { accept, 'user-agent': 'headroom', ...(authorization && { authorization }) },
      redirect: 'manual',
      // Cloudflare's cache would otherwise go on giving what a tag used to name.
      cache: 'no-store',
      signal: timeout.signal,
      timeout,
    })
    if (status !== 200) await body?.cancel()
    const bytes = await readUpTo(status === 200 ? body : null, maxBytes)
    meter?.received(bytes.length)
    return { url, status, headers, body: bytes }
  } catch {
    // The runtime's own words differ from one attempt to the next, and may quote the address.
    throw timeout.signal.aborted
      ? new NoAnswer('RegistryUnavailable', `${url.host} gave no whole answer in ${seconds} s`)
      : new PullFailure('RegistryUnavailable', `${url.host} cannot be reached`)
  } finally {
    timeout.stop()
  }
}

async function readUpTo(
  body: AsyncIterable<Uint8Array<ArrayBuffer>> | null,
  maxBytes: number,
): Promise<Uint8Array<ArrayBuffer>> {
  const pieces: Uint8Array<ArrayBuffer>[] = []
  let size = 0
  for await (const piece of body ?? []) {
    pieces.push(piece)
    size += piece.length
    if (size > maxBytes) break
  }
  return new Uint8Array(await new Blob(pieces).arrayBuffer())
}

/** What an answer other than a 200 stands for. `what` is the thing that was asked for. */
export function describeRefusal({ url, status }: Answer, what: string): PullFailure {
  if (status === 404) return new PullFailure('ArtifactNotFound', `${what} is not found (HTTP 404)`)
  if (status === 401 || status === 403)
    return new PullFailure(
      'RegistryRefused',
      `${url.host} denies access to ${what} (HTTP ${status})`,
    )
  const reason = status >= 500 || [408, 429].includes(status) ? 'RegistryUnavailable' : 'PullFailed'
  return new PullFailure(reason, `${url.host} answers HTTP ${status} when asked for ${what}`)
}
