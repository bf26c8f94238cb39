/** Counts a pass's requests, bytes and time against its share of the Worker's invocation. */
import { Failure } from '../../kube/errors.ts'
import type { Meter } from '../../kube/transport.ts'
import type { OutgoingWrite } from '../writer.ts'

/** What an object needs after its writes: to release its moves, be read again and store its status. */
const AFTER_WRITES = 10
/** Enough for one status and its event, to say that an object needs more than the whole quota. */
const HELD_BACK = 2
const MOST_LANES = 4
/** A round holds all its bodies and their replies at once, in a Worker's 128 MB. */
const ROUND_BYTES = 2 * 1024 * 1024

export function quotaSpent(): Failure {
  return new Failure('transient', 'the quota of subrequests is spent', { code: 'QuotaSpent' })
}

/** What one pass may use of its invocation. */
export interface Share {
  /** Requests that are its own. */
  requests: number
  /** Requests that belong to the whole batch, for whichever pass runs out of its own. */
  common?: { requests: number }
  bytes: number
}

/** Says of each write in turn whether the round still has room for it, and counts it if so. */
export type RoundQuota = (write: OutgoingWrite, options?: { mayBeUndone?: boolean }) => boolean

/**
 * Requests are a hard limit, as Cloudflare's is. Time is checked only between objects and bytes
 * between groups, so that a large rollout is slow and not starved.
 */
export class RequestQuota implements Meter {
  requests = 0
  bytes = 0
  /** How many objects are worked on at once. A small quota goes further on one at a time. */
  readonly lanes: number
  readonly #limits: Required<Share> & { deadline: number }
  #heldBack = HELD_BACK

  constructor(limits: Share & { deadline: number }) {
    this.#limits = { common: { requests: 0 }, ...limits }
    this.lanes = Math.max(1, Math.min(MOST_LANES, Math.floor(this.#left / 200)))
  }

  get #own(): number {
    return Math.max(0, this.#limits.requests - this.#heldBack - this.requests)
  }

  get #left(): number {
    return this.#own + this.#limits.common.requests
  }

  request(): void {
    if (this.#left === 0) throw quotaSpent()
    if (this.#own === 0) this.#limits.common.requests--
    this.requests++
  }

  received(bytes: number): void {
    this.bytes += bytes
  }

  /** Hands over the last few requests, which are kept for saying that the rest did not suffice. */
  useHeldBack(): void {
    this.#limits.requests = Math.max(this.#limits.requests, this.requests + this.#heldBack)
    this.#heldBack = 0
  }

  /** Adds requests that were kept out of the share that it was given. */
  grant(requests: number): void {
    const spent = this.requests + this.#heldBack
    this.#limits.requests = Math.max(this.#limits.requests, spent) + requests
  }

  /** The requests that one object may spend on writes now. */
  get forWrites(): number {
    return Math.floor(this.#left / this.lanes) - AFTER_WRITES
  }

  forRound(): RoundQuota {
    let [requests, bytes] = [this.forWrites, ROUND_BYTES]
    return ({ body, first = [], events = [], kubeEvents = [] }, { mayBeUndone = false } = {}) => {
      if (requests <= 0 || bytes <= 0) return false
      requests -= 1 + first.length + events.length + kubeEvents.length + Number(mayBeUndone)
      bytes -= JSON.stringify(body).length
      return true
    }
  }

  isOverdue(now: number): boolean {
    return now >= this.#limits.deadline
  }

  isOverdrawn(now: number): boolean {
    return this.isOverdue(now) || this.bytes >= this.#limits.bytes
  }
}
