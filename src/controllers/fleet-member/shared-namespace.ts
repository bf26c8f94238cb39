/** A Namespace that several rollouts list. One applies it, and the others only add to its marks. */
import { isNamespace } from '../../fleet/allowed.ts'
import type { Live } from './objects.ts'
import type { Desired } from './order.ts'

/** A key that is there already stays, whatever its value, so that two rollouts never fight over one. */
export function findMissingMarks(
  { marks }: Desired,
  { metadata }: Live,
): Desired['marks'] | undefined {
  const missing = (['labels', 'annotations'] as const).flatMap((field) => {
    const absent = Object.entries(marks[field] ?? {}).filter(
      ([key]) => !Object.hasOwn(metadata[field] ?? {}, key),
    )
    return absent.length > 0 ? [[field, Object.fromEntries(absent)]] : []
  })
  return missing.length > 0 ? Object.fromEntries(missing) : undefined
}

/** It needs no `adopt` if some rollout has applied it, or if the manifest would change nothing of it. */
export function isOpenNamespace(desired: Desired, live: Live, rollout: string): boolean {
  if (!isNamespace(live.resource) || live.appliedBy?.rollout === rollout) return false
  const { labels, annotations } = desired.marks
  return live.appliedBy !== undefined || Object.keys({ ...labels, ...annotations }).length === 0
}
