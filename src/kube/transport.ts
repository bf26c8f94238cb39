/** Sends one request, with retries, and keeps track of whether a copy of it may still land. */
import * as z from 'zod'
import { errorMessage, Failure, httpFailure, shorten } from './errors.ts'
import { parseJson } from './json.ts'
import { judge404, type NotFoundOrigin } from './not-found.ts'
import { Timeout } from './timeout.ts'

/** A `fetch` that makes the request wait its turn stops `timeout` meanwhile, and heeds `sendBy`. */
export type FetchInit = RequestInit & { timeout?: Timeout; sendBy?: number }

/** Everything about the world that a test may want to replace. */
export interface Runtime {
  fetch(url: string, init: FetchInit): Promise<Response>
  now(): number
  /** `cancel` says that nobody waits any longer. The promise then need never settle. */
  sleep(milliseconds: number, cancel?: AbortSignal): Promise<void>
}

export const systemRuntime: Runtime = {
  fetch: (url, init) => fetch(url, init),
  now: () => Date.now(),
  sleep: (milliseconds, cancel) =>
    new Promise((resolve) => {
      const timer = setTimeout(resolve, milliseconds)
      cancel?.addEventListener('abort', () => clearTimeout(timer))
    }),
}

export interface Meter {
  /** Called before each request. Throws to forbid it. */
  request(): void
  received(bytes: number): void
}

export interface Connection {
  /** The address under which Kubernetes paths are served. */
  url: string
  headers: Record<string, string>
  runtime: Runtime
  meter?: Meter
}

export interface Call {
  method: string
  path: string
  headers?: Record<string, string>
  body?: string
  /** No attempt starts at or after this time. */
  sendBy?: number
  /** There is no second attempt. */
  isSentOnce?: boolean
  /** How long an attempt may take, if not the usual time. */
  timeout?: number
  /** The body of a 200 is read no further once it is larger than this. */
  maxBytes?: number
}

export interface Reply {
  /** 0 if nothing answered. */
  status: number
  text: string
  /** Some attempt went unanswered, so a copy of the request may have landed or may still land. */
  inDoubt: boolean
  /** Who a 404 came from. */
  origin?: NotFoundOrigin
  /** The body was larger than the call's `maxBytes`, and `text` is only its beginning. */
  isCutShort?: boolean
}

/** How long one attempt may take. */
export const REQUEST_TIMEOUT = 10_000
/** A compressed reply may inflate to this, which is as much as a link's frame holds. */
export const MAX_INFLATED_BYTES = 16 * 2 ** 20
const BLOCK_BYTES = 64 * 1024
const ATTEMPTS = 3
/** A longer `Retry-After` is left to a later pass, since this one must be short. */
const LONGEST_PAUSE = 3000
const RETRIED = new Set([0, 429, 500, 502, 503])

/**
 * Sends a request, and again after a lost connection, a 429, 500, 502 or 503, or a gateway's 404.
 * Never after a timeout. A write that met a 5xx may have landed, so it stays in doubt, and its
 * retry then meets a conflict.
 */
export async function send(connection: Connection, call: Call): Promise<Reply> {
  const { runtime, meter } = connection
  let inDoubt = false
  for (let attempt = 1; ; attempt++) {
    try {
      meter?.request()
    } catch (error) {
      // The caller must learn that an earlier attempt is unaccounted for.
      if (inDoubt) return { status: 0, text: errorMessage(error), inDoubt }
      throw error
    }
    const { pause = 50 * 4 ** attempt, ...answer } = await sendOnce(connection, call)
    const { status, text, origin } = answer
    meter?.received(text.length)
    inDoubt ||= status === 0 || status === 408 || status >= 500
    const reply = { ...answer, inDoubt }
    const isRetried = RETRIED.has(status) || origin === 'gateway'
    if (call.isSentOnce) return reply
    if (!isRetried || attempt === ATTEMPTS || pause > LONGEST_PAUSE) return reply
    await runtime.sleep(pause)
    if (runtime.now() >= (call.sendBy ?? Infinity)) return reply
  }
}

async function sendOnce(
  { url, headers, runtime }: Connection,
  call: Call,
): Promise<Omit<Reply, 'inDoubt'> & { pause?: number }> {
  const patience = call.timeout ?? REQUEST_TIMEOUT
  const timeout = new Timeout(patience)
  try {
    const response = await runtime.fetch(url + call.path, {
      method: call.method,
      headers: {
        accept: 'application/json',
        'user-agent': 'headroom',
        ...headers,
        ...call.headers,
      },
      body: call.body,
      // Following a redirect would hand our credentials to whoever it names.
      redirect: 'manual',
      // Cloudflare's cache would otherwise keep the answer, and give it out again with no token asked.
      cache: 'no-store',
      signal: timeout.signal,
      timeout,
      sendBy: call.sendBy,
    })
    const pause = parseRetryAfter(response.headers.get('retry-after'), runtime.now())
    const { status, body } = response
    if (status === 200 && body && call.maxBytes && Number.isFinite(call.maxBytes))
      return { status, ...(await readUpTo(readInBlocks(body), call.maxBytes)) }
    const text = await readWhole(response)
    const origin = status === 404 ? judge404(text, response.headers) : undefined
    return { status, text, origin, pause }
  } catch (error) {
    const timedOut = error instanceof Error && error.name === 'TimeoutError'
    if (timedOut) return { status: 0, text: `no answer in ${patience / 1000} s`, pause: Infinity }
    return { status: 0, text: errorMessage(error) }
  } finally {
    timeout.stop()
  }
}

/** A few kilobytes can inflate to gigabytes, so this throws once a compressed body is past its bound. */
export async function readWhole(response: Response): Promise<string> {
  if (!response.body || !response.headers.get('content-encoding')) return response.text()
  const { text, isCutShort } = await readUpTo(readInBlocks(response.body), MAX_INFLATED_BYTES)
  if (!isCutShort) return text
  throw new Error(`a compressed reply inflates to more than ${MAX_INFLATED_BYTES / 2 ** 20} MiB`)
}

/**
 * workerd's own iterator gives 4 KiB at a time, and keeps some memory for each step until the next full
 * collection: over 20 MB for a list of 50,000 pods. A block is valid only until the next is asked for.
 */
async function* readInBlocks(body: ReadableStream<Uint8Array>): AsyncGenerator<Uint8Array> {
  const reader = body.getReader({ mode: 'byob' })
  let buffer = new ArrayBuffer(BLOCK_BYTES)
  try {
    for (;;) {
      const { done, value } = await reader.read(new Uint8Array(buffer))
      if (value) yield value
      if (done) return
      buffer = value.buffer
    }
  } finally {
    await reader.cancel().catch(() => {})
  }
}

/** Leaving the loop early cancels the stream, so the rest is never downloaded. */
export async function readUpTo(
  body: AsyncIterable<Uint8Array>,
  maxBytes: number,
): Promise<Pick<Reply, 'text' | 'isCutShort'>> {
  const decoder = new TextDecoder()
  let [text, bytes] = ['', 0]
  for await (const chunk of body) {
    text += decoder.decode(chunk, { stream: true })
    bytes += chunk.length
    if (bytes > maxBytes) return { text, isCutShort: true }
  }
  return { text: text + decoder.decode() }
}

export function parseRetryAfter(header: string | null, now: number): number | undefined {
  if (header === null) return undefined
  const pause = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - now
  return Number.isNaN(pause) ? undefined : Math.max(0, pause)
}

export function isSuccess({ status }: Pick<Reply, 'status'>): boolean {
  return status >= 200 && status < 300
}

const statusSchema = z.object({ message: z.string() })

/** What a reply that is not a success stands for. */
export function replyFailure({ status, text, origin = 'API server' }: Reply): Failure {
  if (origin !== 'API server') return strayReply(status, messageIn(text))
  const message = status === 0 ? text : (messageIn(text) ?? `HTTP ${status}`)
  return httpFailure(status, shorten(message, 600))
}

/** Something on the way has answered in the API server's place. That says nothing of any object. */
export function strayReply(status: number, message?: string): Failure {
  const words = message ? `: ${shorten(message, 300)}` : ''
  return new Failure('transient', `HTTP ${status}, but not from the Kubernetes API${words}`)
}

function messageIn(text: string): string | undefined {
  return statusSchema.safeParse(parseJson(text)).data?.message
}
