/**
 * Shares a Worker's memory among the passes that run in it at once. A batch may hold a hundred, and
 * Cloudflare may run several batches in one isolate. No decision rests on this: it only makes passes wait.
 */
import type { Runtime } from '../../kube/transport.ts'
import type { Memory } from '../contract/objects.ts'

/** Of a Worker's 128 MB. The rest is for its code, for what nobody reserves, and for garbage. */
const CAPACITY = 60 * 2 ** 20
/** A cluster gets one share of this size at a time. A second pass would only repeat the first's work. */
const LARGE = 12 * 2 ** 20
/** A pass waits no longer than this in all, which leaves it time to work. */
const PATIENCE = 10_000
const LOOK_EVERY = 100
/** An invocation that is killed gives nothing back, so its share lapses. */
const LAPSES_AFTER = 120_000

export type MemoryShare = Memory & { release(): void }

export class MemoryPool {
  readonly #runtime: Runtime
  readonly #held = new Map<symbol, { cluster: string; bytes: number; lapsesAt: number }>()

  constructor(runtime: Runtime) {
    this.#runtime = runtime
  }

  /** One pass's share, which starts empty. */
  open(cluster: string): MemoryShare {
    const runtime = this.#runtime
    const [pass, givesUpAt] = [Symbol(), runtime.now() + PATIENCE]
    const release = (): void => void this.#held.delete(pass)
    const reserve = (bytes: number): boolean => this.#reserve(pass, cluster, bytes)
    return {
      reserve,
      release,
      async waitFor(bytes) {
        release()
        // A Worker may not await a promise of another invocation's, so this looks again instead.
        while (runtime.now() < givesUpAt) {
          await runtime.sleep(LOOK_EVERY)
          if (reserve(bytes)) return true
        }
        return false
      },
    }
  }

  /** A pass that is alone may have any amount. */
  #reserve(pass: symbol, cluster: string, bytes: number): boolean {
    if (bytes <= (this.#held.get(pass)?.bytes ?? 0)) return true
    const now = this.#runtime.now()
    for (const [holder, { lapsesAt }] of this.#held) if (now >= lapsesAt) this.#held.delete(holder)
    const others = Array.from(this.#held).flatMap(([holder, held]) => (holder === pass ? [] : held))
    const taken = others.reduce((sum, held) => sum + held.bytes, 0)
    if (taken > 0 && taken + bytes > CAPACITY) return false
    if (bytes >= LARGE && others.some((held) => held.cluster === cluster && held.bytes >= LARGE))
      return false
    this.#held.set(pass, { cluster, bytes, lapsesAt: now + LAPSES_AFTER })
    return true
  }
}
