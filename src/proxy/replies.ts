/** Remembers the replies to recent writes, so that a write that is retried is not applied twice. */
export interface StoredReply {
  status: number
  headers: Record<string, string>
  body: Uint8Array<ArrayBuffer>
}

interface ReplySlot {
  fingerprint: string
  reply: Promise<StoredReply>
  storedAt: number
  bytes: number
}

export interface ReplyLimits {
  entries: number
  bytes: number
  age: number
}

/**
 * A retry comes within seconds. If its key has been forgotten, the write is sent again and meets a
 * conflict, since writes are conditional. So these limits cannot put a rollout over budget.
 */
const LIMITS: ReplyLimits = { entries: 10_000, bytes: 16 * 1024 * 1024, age: 120_000 }

/** The replies to one cluster's recent writes, by idempotency key. */
export class ReplyStore {
  readonly #slots = new Map<string, ReplySlot>()
  readonly #limits: ReplyLimits
  #bytes = 0

  constructor(limits = LIMITS) {
    this.#limits = limits
  }

  /**
   * Sends a write once. A repeat gets the first one's reply, waiting for it if need be. Undefined
   * if the key has been used for a different request.
   */
  async once(
    request: { key: string; fingerprint: string; now: number },
    send: () => Promise<StoredReply>,
  ): Promise<{ reply: StoredReply; replayed: boolean } | undefined> {
    const { key, fingerprint, now } = request
    this.#evict(now)
    const known = this.#slots.get(key)
    if (known)
      return known.fingerprint === fingerprint
        ? { reply: await known.reply, replayed: true }
        : undefined

    const slot: ReplySlot = { fingerprint, reply: send(), storedAt: now, bytes: 0 }
    this.#slots.set(key, slot)
    const reply = await slot.reply
    if (this.#slots.get(key) === slot) {
      // A 429 or a 5xx asks for a retry, which must then reach the server and not this store.
      if (reply.status === 429 || reply.status >= 500) this.#slots.delete(key)
      else {
        slot.bytes = reply.body.length
        this.#bytes += slot.bytes
      }
    }
    return { reply, replayed: false }
  }

  #evict(now: number): void {
    const { entries, bytes, age } = this.#limits
    for (const [key, oldest] of this.#slots) {
      if (this.#slots.size < entries && this.#bytes <= bytes && now < oldest.storedAt + age) return
      this.#slots.delete(key)
      this.#bytes -= oldest.bytes
    }
  }
}
