import type { Meter } from '../kube/transport.ts'

export class AllowanceSpent extends Error {
  override name = 'AllowanceSpent'
  override message = 'the allowance of subrequests is spent'
}

/** What a subject needs after its writes: to settle its claim, be read again and report. */
const RESERVE = 12
const MOST_LANES = 4

/**
 * One pass's share of its invocation. Requests are a hard limit, as Cloudflare's is. Bytes and time
 * are checked only between subjects, so that a large rollout is slow and not starved.
 */
export class Allowance implements Meter {
  requests = 0
  bytes = 0
  /** How many subjects are worked on at once. A small allowance goes further on one at a time. */
  readonly lanes: number
  readonly #limits: { requests: number; bytes: number; deadline: number }

  constructor(limits: { requests: number; bytes: number; deadline: number }) {
    this.#limits = limits
    this.lanes = Math.max(1, Math.min(MOST_LANES, Math.floor(limits.requests / 200)))
  }

  request(): void {
    if (this.requests >= this.#limits.requests) throw new AllowanceSpent()
    this.requests++
  }

  received(bytes: number): void {
    this.bytes += bytes
  }

  /** The requests that one subject may spend on writes now. */
  get forWrites(): number {
    return Math.floor((this.#limits.requests - this.requests) / this.lanes) - RESERVE
  }

  isOverdrawn(now: number): boolean {
    return now >= this.#limits.deadline || this.bytes >= this.#limits.bytes
  }
}
