import type { Meter } from '../../kube/transport.ts'
import type { Action } from '../contract/controller.ts'

export class QuotaSpent extends Error {
  override name = 'QuotaSpent'
  override message = 'the allowance of subrequests is spent'
}

/** What a subject needs after its writes: to settle its claim, be read again and report. */
const RESERVE = 12
const MOST_LANES = 4
/** A round holds all its bodies and their replies at once, in a Worker's 128 MB. */
const ROUND_BYTES = 2 * 1024 * 1024

/** What one pass may use of its invocation. */
export interface Share {
  /** Requests that are its own. */
  requests: number
  /** Requests that belong to the whole batch, for whichever pass runs out of its own. */
  common?: { requests: number }
  bytes: number
}

export type Affords = (write: Action, options?: { mayBeUndone?: boolean }) => boolean

/**
 * Counts a pass against its share. Requests are a hard limit, as Cloudflare's is. Time is checked
 * only between subjects and bytes between groups, so that a large rollout is slow and not starved.
 */
export class RequestQuota implements Meter {
  requests = 0
  bytes = 0
  /** How many subjects are worked on at once. A small allowance goes further on one at a time. */
  readonly lanes: number
  readonly #limits: Required<Share> & { deadline: number }

  constructor(limits: Share & { deadline: number }) {
    this.#limits = { common: { requests: 0 }, ...limits }
    this.lanes = Math.max(1, Math.min(MOST_LANES, Math.floor(this.#left / 200)))
  }

  get #left(): number {
    return Math.max(0, this.#limits.requests - this.requests) + this.#limits.common.requests
  }

  request(): void {
    if (this.#left === 0) throw new QuotaSpent()
    if (this.requests >= this.#limits.requests) this.#limits.common.requests--
    this.requests++
  }

  received(bytes: number): void {
    this.bytes += bytes
  }

  /** The requests that one subject may spend on writes now. */
  get forWrites(): number {
    return Math.floor(this.#left / this.lanes) - RESERVE
  }

  /** Says of each write in turn whether one round still has room for it, and counts it if so. */
  forRound(): Affords {
    let [requests, bytes] = [this.forWrites, ROUND_BYTES]
    return ({ body, events = [] }, { mayBeUndone = false } = {}) => {
      if (requests <= 0 || bytes <= 0) return false
      requests -= 1 + events.length + Number(mayBeUndone)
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
