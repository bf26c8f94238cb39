/** Cuts a list down to the fields that the Worker asked for, which saves it bytes and memory. */
import { isRecord, parseExactJson } from '../kube/json.ts'

/** The fields to keep. `true` keeps all that is below. */
type Shape = Map<string, Shape | true>

/** Cuts a list's items down to some dotted paths, which reach through arrays. `managedFields` always goes. */
export function slimList(text: string, keep: string): string {
  const list = parseExactJson(text)
  if (!isRecord(list) || !Array.isArray(list.items)) return text
  try {
    return JSON.stringify({ ...list, items: list.items.map(makeSlimmer(keep)) })
  } catch {
    // An object can be nested deeply enough to overflow the stack here. The list then goes out
    // whole, and the Worker refuses that one object and reads the rest.
    return text
  }
}

/** The same for one object at a time. */
export function makeSlimmer(keep: string): (item: unknown) => unknown {
  const shape = parseShape(keep)
  return (item) => {
    if (isRecord(item) && isRecord(item.metadata)) item.metadata.managedFields = undefined
    return project(item, shape)
  }
}

function parseShape(keep: string): Shape {
  const root: Shape = new Map()
  for (const path of keep.split(',')) {
    const steps = path.trim().split('.')
    const last = steps.pop() ?? ''
    let shape: Shape | true = root
    for (const step of steps) {
      if (shape === true) break
      if (!shape.has(step)) shape.set(step, new Map())
      shape = shape.get(step) as Shape | true
    }
    if (shape !== true) shape.set(last, true)
  }
  return root
}

function project(value: unknown, shape: Shape | true): unknown {
  if (shape === true) return value
  if (Array.isArray(value)) return value.map((item) => project(item, shape))
  if (!isRecord(value)) return value
  const kept: Record<string, unknown> = Object.create(null)
  for (const [key, below] of shape)
    if (Object.hasOwn(value, key)) kept[key] = project(value[key], below)
  return kept
}
