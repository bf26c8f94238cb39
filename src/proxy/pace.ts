/**
 * Decides when changes become a change event. Each event costs a pass, and pods in a busy cluster change
 * all day. So a kind whose changes lead the Worker to write nothing is reported ever less often.
 */
import { coveringScope, type Scope } from '../protocol/message.ts'

const SHORTEST_COOLDOWN = 40
/** Also how long a kind must be quiet for its next change to be reported at once. */
const LONGEST_COOLDOWN = 30_000
/** After a write, a pod may take minutes to turn ready, and the rollout waits to hear of it. */
const AFTER_A_WRITE = { lasts: 120_000, longestCooldown: 2000 }

export class Pace<Kind> {
  readonly #unreported = new Map<Kind, Scope>()
  /** Each kind has its own, so that an edit to a rollout does not wait for the noise of pods. */
  readonly #cooldowns = new Map<Kind, { since: number; length: number }>()
  #lastEventAt = -Infinity
  #lastWriteAt = -Infinity

  note(kind: Kind, scope: Scope): void {
    this.#unreported.set(kind, coveringScope([scope, this.#unreported.get(kind) ?? scope]))
  }

  /** The Worker has written, so work is in flight and every change may matter. */
  hurry(now: number): void {
    this.#lastWriteAt = now
    this.#cooldowns.clear()
  }

  /** When the next event is due, if there is anything to report. */
  get dueAt(): number | undefined {
    if (this.#unreported.size === 0) return undefined
    const ends = Array.from(this.#unreported.keys(), (kind) => {
      const cooldown = this.#cooldowns.get(kind)
      return cooldown ? cooldown.since + cooldown.length : -Infinity
    })
    return Math.max(Math.min(...ends), this.#lastEventAt + SHORTEST_COOLDOWN)
  }

  /** The scope of one event for all that is unreported. Each kind in it then waits twice as long as last time. */
  take(now: number): Scope {
    const isInFlight = now < this.#lastWriteAt + AFTER_A_WRITE.lasts
    const longest = isInFlight ? AFTER_A_WRITE.longestCooldown : LONGEST_COOLDOWN
    for (const kind of this.#unreported.keys()) {
      const last = this.#cooldowns.get(kind)
      const wasQuiet = !last || now >= last.since + last.length + LONGEST_COOLDOWN
      const length = wasQuiet ? SHORTEST_COOLDOWN : Math.min(2 * last.length, longest)
      this.#cooldowns.set(kind, { since: now, length })
    }
    const scope = coveringScope(Array.from(this.#unreported.values()))
    this.#unreported.clear()
    this.#lastEventAt = now
    return scope
  }
}
