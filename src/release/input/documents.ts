/** Turns the text of a YAML or JSON file into Kubernetes objects, each with where it came from. */
import { rejected } from '../../kube/errors.ts'
import {
  isLongInteger,
  isNestedTooDeep,
  isRecord,
  type JsonObject,
  MAX_NESTING,
} from '../../kube/json.ts'
import type { InputBudget } from './input-budget.ts'
import { parseJsonStream } from './parse-json.ts'
import { parseYaml } from './parse-yaml.ts'

/** One object of a file, with where to find it. */
export interface FileObject {
  /** As in `web.yaml, document 2`. */
  origin: string
  value: JsonObject
}

/** Lists are opened, and empty documents skipped. `name` is the file's, for messages. */
export function parseDocuments(text: string, name: string, budget: InputBudget): FileObject[] {
  const values = parseJsonStream(text, name, budget) ?? parseYaml(text, name, budget)
  const originOf = (index: number): string =>
    values.length > 1 ? `${name}, document ${index + 1}` : name
  return values.flatMap((value, index) => unwrap(value, originOf(index), budget))
}

function unwrap(value: unknown, origin: string, budget: InputBudget): FileObject[] {
  if (value === null || value === undefined) return []
  if (isNestedTooDeep(value))
    throw rejected(`${origin}: is nested deeper than ${MAX_NESTING} levels`)
  if (Array.isArray(value))
    return value.flatMap((item, index) => unwrap(item, `${origin}, item ${index + 1}`, budget))
  if (isLongInteger(value)) throw rejected(`${origin}: expected an object, but found a number`)
  if (!isRecord(value))
    throw rejected(
      `${origin}: expected an object, but found ${typeof value === 'string' ? 'plain text' : `a ${typeof value}`}`,
    )
  budget.addObject(origin)
  if (typeof value.kind !== 'string' || !value.kind.endsWith('List') || !('items' in value))
    return [{ origin, value }]
  // The items of a typed list, as the API server sends it, do not repeat their kind.
  const inherited =
    value.kind === 'List'
      ? {}
      : { apiVersion: value.apiVersion, kind: value.kind.slice(0, -'List'.length) }
  return unwrap(value.items, origin, budget).map((item) => ({
    ...item,
    value: { ...inherited, ...item.value },
  }))
}
