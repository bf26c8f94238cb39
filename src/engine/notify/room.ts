/** Keeps an outbox within the 256 KiB that an object's annotations may hold. */
import type { Receiver } from '../../protocol/config.ts'
import { findRoute, giveUp, type Outbox, type Pending } from './outbox.ts'

export const HOUR = 3_600_000
export const DAY = 24 * HOUR
export const WEEK = 7 * DAY
/** Long enough for a receiver that breaks on a Friday. */
const TRIED_FOR = 4 * DAY

/** The rest is for the routes. */
const CAPACITY = 220 * 1024
/** Rollouts at rest are remembered only up to here, which leaves room for notifications. */
const FOR_RESTING = 120 * 1024
/** What remembering one notice or one release takes, at most. */
const MEMORY_BYTES = 100

const measure = (value: unknown): number => new TextEncoder().encode(JSON.stringify(value)).length

/** Changes `outbox`, and says what it has given up. */
export function forgetExpired(outbox: Outbox, now: number): string[] {
  for (const expiries of [outbox.quiet, outbox.told])
    for (const [key, expiresAt] of Object.entries(expiries))
      if (now >= expiresAt) delete expiries[key]
  for (const [key, [, , expiresAt]] of Object.entries(outbox.releases))
    if (now >= expiresAt) delete outbox.releases[key]
  for (const route of Object.values(outbox.routes))
    if (route.lost && now >= route.lost.at + WEEK) route.lost = undefined
  return outbox.pending
    .filter(({ notification }) => now >= Date.parse(notification.timestamp) + TRIED_FOR)
    .map((entry) => drop(outbox, entry, now, 'it was not taken in four days'))
}

function drop(outbox: Outbox, { notification, to }: Pending, at: number, why: string): string {
  for (const receiver of to) giveUp(outbox, receiver, [notification.id], { at, why })
  return `gave up ${notification.id} for ${to.join(', ')}: ${why}`
}

/** Counts what one recording adds. */
export class Room {
  readonly problems = new Set<string>()
  readonly #outbox: Outbox
  readonly #receivers: readonly Receiver[]
  readonly #now: number
  #used: number

  constructor(outbox: Outbox, receivers: readonly Receiver[], now: number) {
    this.#outbox = outbox
    this.#receivers = receivers
    this.#now = now
    this.#used = measure(outbox)
  }

  /** Whether a rollout at rest may be remembered. */
  mayRemember(): boolean {
    return this.#take(MEMORY_BYTES, FOR_RESTING)
  }

  /** Whether a release that is under way may be. */
  mayTrack(known: unknown): boolean {
    return known !== undefined || this.#take(MEMORY_BYTES, CAPACITY)
  }

  /**
   * Whether a notice may be recorded, with its entry if anyone wants it. For a receiver that works,
   * room is made by giving up the oldest entries that only broken receivers are owed.
   */
  admit(entry: Pending | undefined): boolean {
    const bytes = MEMORY_BYTES + (entry ? measure(entry) : 0)
    const isWanted = ({ to }: Pending): boolean => to.some((name) => this.#isWorking(name))
    while (!this.#take(bytes, CAPACITY)) {
      const oldest = entry && isWanted(entry) && this.#outbox.pending.find((one) => !isWanted(one))
      if (!oldest) {
        this.problems.add('it is full, so further notices wait until some have been delivered')
        return false
      }
      this.#used -= measure(oldest)
      this.problems.add(drop(this.#outbox, oldest, this.#now, 'the outbox was full'))
    }
    return true
  }

  #isWorking(name: string): boolean {
    const isListed = this.#receivers.some(({ urlSecret }) => urlSecret === name)
    return isListed && findRoute(this.#outbox, name).problem === undefined
  }

  #take(bytes: number, limit: number): boolean {
    if (this.#used + bytes > limit) return false
    this.#used += bytes
    return true
  }
}
