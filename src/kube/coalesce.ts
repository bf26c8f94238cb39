/** Sends writes that are made at the same moment to our proxy in one request. */
import * as z from 'zod'
import { BATCH_HEADER, BATCH_PATH } from './batch-route.ts'
import { type FetchInit, type Runtime, readWhole } from './transport.ts'

export const MAX_BATCH = 100
/** In characters. Even at three bytes each, and quoted again, it fits the proxy's limit. */
const MAX_BATCH_SIZE = 512 * 1024

const headers = z.record(z.string(), z.string())
export const batchSchema = z
  .array(
    z.object({
      method: z.enum(['POST', 'PATCH', 'DELETE']),
      path: z.string(),
      headers,
      body: z.string(),
    }),
  )
  .max(MAX_BATCH)
const repliesSchema = z.array(
  z.object({ status: z.int().min(200).max(599), headers, body: z.string() }),
)
export type BatchReply = z.infer<typeof repliesSchema>[number]

/** What a write says for itself. Credentials go once, with the batch. */
export const OWN_HEADERS = ['accept', 'content-type', 'idempotency-key']

interface Waiting {
  url: string
  init: FetchInit & { body: string }
  resolve(response: Response | Promise<Response>): void
}

/**
 * A `fetch` that sends writes made at the same moment in one request, if the proxy has said that it
 * can take them so. Each caller still gets a reply of its own, so keys and retries work as before.
 * A Worker has six connections, and a wave of a hundred writes would otherwise queue for them.
 */
export class Coalescer {
  isSupported = false
  readonly #base: string
  readonly #runtime: Runtime
  #open: { writes: Waiting[]; size: number } | undefined

  constructor(base: string, runtime: Runtime) {
    this.#base = base
    this.#runtime = runtime
  }

  async fetch(url: string, init: FetchInit): Promise<Response> {
    const { body } = init
    if (this.isSupported && typeof body === 'string') {
      return new Promise((resolve) => this.#add({ url, init: { ...init, body }, resolve }))
    }
    const response = await this.#runtime.fetch(url, init)
    this.isSupported ||= response.headers.get(BATCH_HEADER) === 'true'
    return response
  }

  #add(write: Waiting): void {
    const { length } = write.init.body
    if (
      !this.#open ||
      this.#open.writes.length === MAX_BATCH ||
      this.#open.size + length > MAX_BATCH_SIZE
    ) {
      const batch = { writes: [], size: 0 }
      this.#open = batch
      void this.#runtime.sleep(0).then(() => {
        if (this.#open === batch) this.#open = undefined
        this.#send(batch.writes)
      })
    }
    this.#open.writes.push(write)
    this.#open.size += length
  }

  #send(writes: Waiting[]): void {
    const [first] = writes as [Waiting]
    const replies = writes.length > 1 ? this.#exchange(writes, first.init) : undefined
    for (const [index, { url, init, resolve }] of writes.entries()) {
      resolve(
        replies
          ? replies.then((all) => toResponse(all[index] as BatchReply))
          : this.#runtime.fetch(url, init),
      )
    }
  }

  /** Whatever befalls the batch befalls each of its writes. */
  async #exchange(writes: Waiting[], init: FetchInit): Promise<BatchReply[]> {
    const items = writes.map(({ url, init: { method, headers, body } }) => ({
      method,
      path: url.slice(this.#base.length),
      headers: Object.fromEntries(
        Object.entries(headers ?? {}).filter(([name]) => OWN_HEADERS.includes(name)),
      ),
      body,
    }))
    const response = await this.#runtime.fetch(this.#base + BATCH_PATH, {
      ...init,
      method: 'POST',
      sendBy: Math.min(...writes.map((write) => write.init.sendBy ?? Infinity)),
      body: JSON.stringify(items),
    })
    const body = await readWhole(response)
    if (response.ok) return repliesSchema.length(writes.length).parse(JSON.parse(body))
    return writes.map(() => ({
      status: response.status,
      headers: Object.fromEntries(response.headers),
      body,
    }))
  }
}

function toResponse({ status, headers, body }: BatchReply): Response {
  return new Response(body, { status, headers })
}
