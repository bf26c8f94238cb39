/** Reads and sets a field of an object by its path. */
import { isRecord } from '../../kube/json.ts'

export function readField(value: unknown, path: readonly string[]): unknown {
  return path.reduce((parent, step) => {
    if (Array.isArray(parent)) return parent[Number(step)]
    return isRecord(parent) && Object.hasOwn(parent, step) ? parent[step] : undefined
  }, value)
}

/** A copy in which the field has this value. A list's item that does not exist is not made. */
export function withField(
  value: unknown,
  [step, ...rest]: readonly string[],
  to: unknown,
): unknown {
  if (step === undefined) return to
  if (Array.isArray(value))
    return value
      .map((item, index) => (String(index) === step ? withField(item, rest, to) : item))
      .filter((item) => item !== undefined)
  if (!isRecord(value) && to === undefined) return value
  const parent = isRecord(value) ? value : {}
  return { ...parent, [step]: withField(readField(parent, [step]), rest, to) }
}
