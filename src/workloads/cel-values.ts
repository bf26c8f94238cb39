/** CEL's values: how JSON becomes them, how their fields are read, and the functions on them. */
import { Environment, Optional } from '@marcbachmann/cel-js'
import { isLongInteger, isRecord } from '../kube/json.ts'
import type { Meter } from './cel-cost.ts'
import { compilePattern } from './cel-pattern.ts'

export const library = new Environment({ unlistedVariablesAreDyn: true, enableOptionalTypes: true })

/** Flux has none of the names left out, and `json` would give values that bypass {@link fromJson}. */
const FUNCTIONS = new Set(library.getDefinitions().functions.map(({ name }) => name)).difference(
  new Set(['at', 'base64', 'bind', 'hex', 'json']),
)

export type Operation = (values: unknown[], meter: Meter) => unknown

/** A whole number becomes an int, as it does when Go reads an object. */
export function fromJson(value: unknown): unknown {
  if (Number.isSafeInteger(value)) return BigInt(value as number)
  if (isLongInteger(value)) return BigInt(value.rawJSON)
  if (Array.isArray(value)) return value.map(fromJson)
  if (!isRecord(value)) return value
  const fields = Object.entries(value).filter(([, field]) => field !== undefined)
  return new Map(fields.map(([key, field]) => [key, fromJson(field)]))
}

/** A field or an element. Once a path has become optional, the rest of it is optional too. */
export function select(from: unknown, key: unknown, isOptional: boolean): unknown {
  if (from instanceof Optional) return from.hasValue() ? select(from.value(), key, true) : from
  let found: unknown
  if (from instanceof Map) found = from.get(key)
  else if (Array.isArray(from) && typeof key === 'bigint') found = from[Number(key)]
  else if (from !== null) throw new Error(`cannot read ${nameKey(key)} of a value that is no map`)
  if (isOptional) return Optional.of(found)
  if (found === undefined) throw new Error(`no such key: ${nameKey(key)}`)
  return found
}

function nameKey(key: unknown): string {
  return typeof key === 'object' ? 'a key that is no scalar' : String(key).slice(0, 100)
}

export function toBool(value: unknown): boolean {
  if (typeof value !== 'boolean') throw new Error('a condition is not a bool')
  return value
}

/** One of the library's operators, such as `+` with two operands or `!_` with one. */
export function loadOperator(operator: string): Operation {
  const isUnary = operator.endsWith('_')
  const operation = loadOperation(operator, isUnary ? `${operator[0]}v0` : `v0 ${operator} v1`)
  if (operator !== '==' && operator !== '!=') return operation
  // The library finds any two optionals unequal, so they are compared as lists of one value or none.
  return (values, meter) =>
    operation(
      values.every((value) => value instanceof Optional) ? values.map(toList) : values,
      meter,
    )
}

function toList(optional: Optional): unknown[] {
  return optional.hasValue() ? [optional.value()] : []
}

/** One of the library's functions. A method's receiver is the first of its `arity` values. */
export function loadFunction(name: string, arity: number, isMethod: boolean): Operation {
  if (isMethod && arity === 1 && (name === 'first' || name === 'last'))
    return ([list]) => {
      if (!Array.isArray(list)) throw new Error(`${name} needs a list`)
      return Optional.of(list.at(name === 'first' ? 0 : -1))
    }
  if (!FUNCTIONS.has(name)) throw new Error(`calls ${name}, which is not a supported function`)
  if (name === 'matches' && arity === 2) return matches
  const names = Array.from({ length: arity }, (_, index) => `v${index}`)
  const source = isMethod ? `v0.${name}(${names.slice(1).join()})` : `${name}(${names.join()})`
  return loadOperation(name, source)
}

function loadOperation(name: string, source: string): Operation {
  const run = library.parse(source)
  return (values, meter) => {
    meter.spendOnCall(name, values)
    return run(new Map(values.map((value, index) => [`v${index}`, value])))
  }
}

function matches([text, pattern]: unknown[], meter: Meter): boolean {
  if (typeof text !== 'string' || typeof pattern !== 'string')
    throw new Error('matches takes two strings')
  meter.spend(pattern.length)
  return compilePattern(pattern)(text, meter)
}
