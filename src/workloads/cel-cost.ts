/**
 * What a CEL evaluation may spend, and the price of each operation. The unit is a step and not a
 * time, because a Worker's clock stands still while code runs.
 */
import { Optional } from '@marcbachmann/cel-js'

const MAX_STEPS = 20_000
const CHARACTERS_PER_STEP = 100

/** No part of an expression can catch this, as `||` and `exists` catch other errors. */
export class CostError extends Error {}

/** Counts the steps of one evaluation. */
export class Meter {
  #left = MAX_STEPS

  spend(steps: number): void {
    this.#left -= steps
    if (this.#left < 0) throw new CostError(`costs more than the limit of ${MAX_STEPS} steps`)
  }

  /** Pays for a call before it is made, so that nothing large is built and then refused. */
  spendOnCall(name: string, values: readonly unknown[]): void {
    const [first = 0, second = 0] = values.map(lengthOf)
    if (name === 'size' && typeof values[0] !== 'string') return
    // A key is looked up in a map without reading the rest of it.
    this.#spendOnValue(name === 'in' && values[1] instanceof Map ? values[0] : values)
    if (name === 'split') this.spend(first / 10)
    if (['join', 'split', 'contains', 'indexOf', 'lastIndexOf'].includes(name))
      this.spend((first * second) / (name === 'join' ? 1 : 10) / CHARACTERS_PER_STEP)
    // The library reads a duration with a regular expression that takes cubic time on digits.
    if (name === 'duration') this.spend(first ** 3 / 10 / CHARACTERS_PER_STEP)
    // A getter such as getHours loads the time zone that it is given.
    if (name.startsWith('get') && second > 0) this.spend(200)
  }

  /** A part that occurs twice is paid for twice, as comparing the value would visit it twice. */
  #spendOnValue(value: unknown): void {
    if (Array.isArray(value) || value instanceof Map) {
      this.spend(lengthOf(value) / 4)
      for (const part of value) this.#spendOnValue(part)
    } else if (value instanceof Optional && value.hasValue()) this.#spendOnValue(value.value())
    else this.spend(lengthOf(value) / CHARACTERS_PER_STEP)
  }
}

function lengthOf(value: unknown): number {
  if (value instanceof Map) return value.size
  const hasLength = typeof value === 'string' || Array.isArray(value) || value instanceof Uint8Array
  return hasLength ? value.length : 0
}
