/**
 * Limits on what one input may grow to once it is parsed. Its size in bytes does not bound that: `{},`
 * takes twenty times its size in memory, and nested aliases can make a small file enormous.
 */
import { rejected } from '../../kube/errors.ts'

const MAX_VALUES = 4_000_000
const MAX_OBJECTS = 200_000

/** Shared by all the documents of a file, and all the files of a folder. Throws past a limit. */
export class InputBudget {
  #values = 0
  #objects = 0
  readonly #maxValues: number

  constructor(maxValues = MAX_VALUES) {
    this.#maxValues = maxValues
  }

  /** Each scalar, list and map is a value. Keys are not. An alias counts as what it expands to. */
  addValues(count: number, origin: string): void {
    this.#values += count
    if (this.#values > this.#maxValues) throw tooMany(origin, this.#maxValues, 'values')
  }

  addObject(origin: string): void {
    if (++this.#objects > MAX_OBJECTS) throw tooMany(origin, MAX_OBJECTS, 'objects')
  }
}

function tooMany(origin: string, limit: number, things: string): Error {
  return rejected(`${origin}: the input holds more than ${limit.toLocaleString('en')} ${things}`)
}
