/**
 * JSON Patch (RFC 6902), for the overrides of a FleetRollout.
 *
 * The `rfc6902` library is not used, because it would render some stored revisions differently: it
 * skips the path steps `__proto__`, `constructor` and `prototype`, and finds the target of a `move`
 * before the value is taken out. It also edits in place, so its input would need a deep copy.
 */
import type { Operation } from '../fleet/schema.ts'
import { rejected } from '../kube/errors.ts'
import { canonicalJson, isNestedTooDeep, isRecord } from '../kube/json.ts'
import { MAX_OBJECT_BYTES } from './limits.ts'

/** Returns the patched document, and leaves `document` as it was. A failure names the step of the path that is missing. */
export function applyOperation(document: unknown, operation: Operation): unknown {
  const path = parsePointer(operation.path)
  if ('from' in operation) {
    const from = parsePointer(operation.from)
    if (operation.op === 'move' && operation.path.startsWith(`${operation.from}/`))
      throw rejected('a value cannot move into itself')
    const rest = operation.op === 'move' ? edit(document, from, 'remove') : document
    return checkSize(edit(rest, path, 'add', from.reduce(getChild, document)))
  }
  if (operation.op === 'remove') return edit(document, path, 'remove')
  if (operation.value === undefined) throw rejected('it has no value')
  if (operation.op !== 'test') return edit(document, path, operation.op, operation.value)
  if (canonicalJson(path.reduce(getChild, document)) === canonicalJson(operation.value))
    return document
  throw rejected('the test fails')
}

/** A `copy` can double the document, so a few dozen of them would exhaust any machine's memory. */
function checkSize(document: unknown): unknown {
  if (isNestedTooDeep(document) || JSON.stringify(document).length > MAX_OBJECT_BYTES)
    throw rejected('the result is too large')
  return document
}

export function parsePointer(pointer: string): string[] {
  const steps = pointer.split('/').slice(1)
  return steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
}

/** Own properties only, so that `__proto__` and `constructor` are keys like any other. */
function getChild(parent: unknown, step: string): unknown {
  if (Array.isArray(parent)) return parent[parseIndex(step, parent.length - 1)]
  if (isRecord(parent) && Object.hasOwn(parent, step)) return parent[step]
  throw rejected(`there is no "${step}"`)
}

function parseIndex(step: string, highest: number): number {
  if (/^(?:0|[1-9]\d*)$/.test(step) && Number(step) <= highest) return Number(step)
  throw rejected(`there is no item "${step}"`)
}

/** Copies only the objects and arrays along the path. The result shares the rest with `parent`. */
function edit(
  parent: unknown,
  [step, ...deeper]: string[],
  op: 'add' | 'replace' | 'remove',
  value?: unknown,
): unknown {
  if (step === undefined) return value
  if (deeper.length > 0)
    return edit(parent, [step], 'replace', edit(getChild(parent, step), deeper, op, value))
  if (op !== 'add') getChild(parent, step)
  if (Array.isArray(parent)) {
    const index = step === '-' ? parent.length : parseIndex(step, parent.length)
    return parent.toSpliced(index, op === 'add' ? 0 : 1, ...(op === 'remove' ? [] : [value]))
  }
  if (!isRecord(parent)) throw rejected(`there is no object to hold "${step}"`)
  const others = Object.entries(parent).filter(([key]) => key !== step)
  return Object.fromEntries(op === 'remove' ? others : [...others, [step, value]])
}
