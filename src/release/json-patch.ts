import { MAX_CONTENT_BYTES, type Operation } from '../fleet/schema.ts'
import { canonicalJson, isNestedTooDeep, isRecord } from '../kube/json.ts'

/** One operation of a JSON Patch (RFC 6902). It leaves `document` as it was, and throws if it fails. */
export function applyOperation(document: unknown, operation: Operation): unknown {
  const path = stepsOf(operation.path)
  if ('from' in operation) {
    const from = stepsOf(operation.from)
    if (operation.op === 'move' && operation.path.startsWith(`${operation.from}/`))
      throw new Error('a value cannot move into itself')
    const rest = operation.op === 'move' ? edit(document, from, 'remove') : document
    return bounded(edit(rest, path, 'add', from.reduce(childOf, document)))
  }
  if (operation.op === 'remove') return edit(document, path, 'remove')
  if (operation.value === undefined) throw new Error('it has no value')
  if (operation.op !== 'test') return edit(document, path, operation.op, operation.value)
  if (canonicalJson(path.reduce(childOf, document)) === canonicalJson(operation.value))
    return document
  throw new Error('the test fails')
}

/** Each copy can double a document, so a few dozen would exhaust any machine. */
function bounded(document: unknown): unknown {
  if (isNestedTooDeep(document) || JSON.stringify(document).length > MAX_CONTENT_BYTES)
    throw new Error('the result is too large')
  return document
}

function stepsOf(pointer: string): string[] {
  const steps = pointer.split('/').slice(1)
  return steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
}

/** Own properties only, so that `__proto__` and `constructor` are keys like any other. */
function childOf(parent: unknown, step: string): unknown {
  if (Array.isArray(parent)) return parent[indexOf(step, parent.length - 1)]
  if (isRecord(parent) && Object.hasOwn(parent, step)) return parent[step]
  throw new Error(`there is no "${step}"`)
}

function indexOf(step: string, highest: number): number {
  if (/^(?:0|[1-9]\d*)$/.test(step) && Number(step) <= highest) return Number(step)
  throw new Error(`there is no item "${step}"`)
}

function edit(
  parent: unknown,
  [step, ...deeper]: string[],
  op: 'add' | 'replace' | 'remove',
  value?: unknown,
): unknown {
  if (step === undefined) return value
  if (deeper.length > 0)
    return edit(parent, [step], 'replace', edit(childOf(parent, step), deeper, op, value))
  if (op !== 'add') childOf(parent, step)
  if (Array.isArray(parent)) {
    const index = step === '-' ? parent.length : indexOf(step, parent.length)
    return parent.toSpliced(index, op === 'add' ? 0 : 1, ...(op === 'remove' ? [] : [value]))
  }
  if (!isRecord(parent)) throw new Error(`there is no object to hold "${step}"`)
  const others = Object.entries(parent).filter(([key]) => key !== step)
  return Object.fromEntries(op === 'remove' ? others : [...others, [step, value]])
}
