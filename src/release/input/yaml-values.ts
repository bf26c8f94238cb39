/** Builds JSON values from a YAML parser's events, with kubectl's rules for keys, aliases and merges. */
import { EVENT_ID, type Event, getScalarValue, SCALAR_STYLE, type ScalarEvent } from 'js-yaml'
import { rejected } from '../../kube/errors.ts'
import { isNestedTooDeep, isRecord, type JsonObject, MAX_NESTING } from '../../kube/json.ts'
import type { InputBudget } from './input-budget.ts'
import { formatKey, readPlain, readTagged, type Scalar } from './yaml-scalars.ts'

/** The bytes that are counted for each node's punctuation, on top of its text. */
const NODE_WEIGHT = 8
/** How much the aliases of one document may expand to. */
const MAX_ALIASED_MIB = 4

/** A stretch of YAML that has been parsed. */
export interface Parsed {
  text: string
  events: Event[]
  /** Names the file and line of an offset into the text. */
  locate(offset: number): string
}

interface Anchor {
  /** Undefined until the anchored node has ended. */
  value?: unknown
  weight: number
}

/** Reads one document, which may come in several stretches that share their anchors. */
export class ValueBuilder {
  readonly #name: string
  readonly #budget: InputBudget
  readonly #anchors = new Map<string, Anchor>()
  #parsed: Parsed = { text: '', events: [], locate: String }
  #index = 0
  /** Where the latest scalar or alias starts, for errors. */
  #offset = 0
  #weight = 0
  #aliasedWeight = 0

  constructor(name: string, budget: InputBudget) {
    this.#name = name
    this.#budget = budget
  }

  /** One value for each root in the text. A text of comments alone has none. */
  build(parsed: Parsed): unknown[] {
    this.#parsed = parsed
    const roots: unknown[] = []
    // Each root stands between an event that opens its document and one that closes it.
    for (this.#index = 1; this.#index < parsed.events.length; this.#index += 2)
      roots.push(this.#readValue())
    return roots
  }

  #readValue(): unknown {
    this.#budget.addValues(1, this.#name)
    const value = this.#readNode()
    if (typeof value === 'number' && !Number.isFinite(value))
      this.#refuse('JSON has no .inf or .nan; put it in quotes if it is text')
    return value
  }

  #readNode(): unknown {
    const event = this.#parsed.events[this.#index++] as Extract<Event, { anchorStart: number }>
    const name = this.#parsed.text.slice(event.anchorStart, event.anchorEnd)
    if (event.type === EVENT_ID.ALIAS) return this.#readAlias(name, event.anchorStart)

    const anchor: Anchor = { weight: 0 }
    if (name) this.#anchors.set(name, anchor)
    const before = this.#weight
    this.#weight += NODE_WEIGHT
    if (event.type === EVENT_ID.SCALAR) anchor.value = this.#readScalar(event)
    else anchor.value = event.type === EVENT_ID.MAPPING ? this.#readMap() : this.#readList()
    anchor.weight = this.#weight - before
    return anchor.value
  }

  #readAlias(name: string, offset: number): unknown {
    this.#offset = offset
    const { value, weight = 0 } = this.#anchors.get(name) ?? {}
    if (value === undefined) this.#refuse('an alias must come after the end of its anchor')
    this.#weight += weight
    this.#aliasedWeight += weight
    if (this.#aliasedWeight > MAX_ALIASED_MIB * 2 ** 20)
      this.#refuse(`its aliases expand to more than ${MAX_ALIASED_MIB} MiB`)
    // Counting by weight also charges for long strings, which each copy repeats once it is printed.
    this.#budget.addValues(weight / NODE_WEIGHT, `${this.#name}, with its aliases expanded`)
    if (isNestedTooDeep(value)) this.#refuse(`is nested deeper than ${MAX_NESTING} levels`)
    return copy(value)
  }

  #readScalar(event: ScalarEvent): Scalar {
    if (event.valueStart >= 0) this.#offset = event.valueStart
    const text = getScalarValue(this.#parsed.text, event)
    this.#weight += text.length
    if (event.tagStart < 0) return event.style === SCALAR_STYLE.PLAIN ? readPlain(text) : text
    const value = readTagged(text, this.#parsed.text.slice(event.tagStart, event.tagEnd))
    return value === undefined ? this.#refuse('the value is not of the type in its tag') : value
  }

  #readList(): unknown[] {
    const items: unknown[] = []
    while (!this.#takeEnd()) items.push(this.#readValue())
    // An array that has grown keeps room for more, and a copy does not.
    return items.slice()
  }

  /** The last of two equal keys wins, even if a merge brings it. Within one merge, the first map wins. */
  #readMap(): JsonObject {
    const entries: [string, unknown][] = []
    while (!this.#takeEnd()) {
      const key = this.#readKey()
      const value = this.#readValue()
      if (key !== undefined) entries.push([key, value])
      else
        for (const merged of [value].flat().reverse()) {
          if (!isRecord(merged)) this.#refuse('<< must be followed by a map or a list of maps')
          for (const entry of Object.entries(merged)) entries.push(entry)
        }
    }
    return Object.fromEntries(entries)
  }

  /** Undefined for the merge key, which is `<<` with no quotes. */
  #readKey(): string | undefined {
    const event = this.#parsed.events[this.#index]
    const key = this.#readNode()
    if (key === null || Array.isArray(key) || isRecord(key))
      this.#refuse(
        'a key must be text, a number or a boolean; is this a template not yet rendered?',
      )
    if (event?.type !== EVENT_ID.SCALAR) return formatKey(key as NonNullable<Scalar>, String(key))
    if (key === '<<' && event.style === SCALAR_STYLE.PLAIN) return undefined
    if (typeof key === 'string') return key
    return formatKey(key as NonNullable<Scalar>, getScalarValue(this.#parsed.text, event))
  }

  /** Steps over the end of a list or map, if that comes next. */
  #takeEnd(): boolean {
    const isEnd = this.#parsed.events[this.#index]?.type === EVENT_ID.POP
    if (isEnd) this.#index++
    return isEnd
  }

  #refuse(problem: string): never {
    throw rejected(`${this.#parsed.locate(this.#offset)}: ${problem}`)
  }
}

/** Each alias gets a value of its own, so that a change to one place changes no other. */
function copy(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copy)
  if (!isRecord(value)) return value
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, copy(child)]))
}
