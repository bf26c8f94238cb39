/** Chooses the objects that one round may apply. It is pure. */
import type { Change, Item } from './compare.ts'
import { runsOnce } from './order.ts'

/** Another pass that has just set out to create a Job is given this long to do so. */
const PATIENCE = 5000

export function isPending({ need }: Item): boolean {
  return need === 'apply' || need === 'wait'
}

export function startsJob({ step, live }: Change): boolean {
  return !live && runsOnce(step.resource, step.marks)
}

export function isBeingStarted(change: Change, now: number): boolean {
  return startsJob(change) && now < (change.entry.sentAt ?? 0) + PATIENCE
}

/**
 * The groups that may follow each other at once. A hook must be over before anything after it is
 * applied, and the post hooks wait for health. A Job is created only at the start of a round, so that
 * the inventory's note of it, which keeps two passes from both creating it, comes just before.
 */
export function listOpenGroups(changes: readonly Change[]): Change[][] {
  const open: Change[][] = []
  const isSettled = changes.every(
    (one) =>
      one.step.point ||
      one.entry.state === 'done' ||
      !(isPending(one) || one.need === 'restore' || one.live?.trouble),
  )
  for (const group of Map.groupBy(changes, ({ step }) => step.group).values()) {
    const pending = group.filter(isPending)
    const point = group[0]?.step.point
    if (point === 'post' && !isSettled) break
    if (open.length > 0 && pending.some(startsJob)) break
    if (pending.length > 0) open.push(pending)
    if (point && !group.every(({ entry }) => entry.state === 'done')) break
  }
  return open
}

/** The first of these that fit in a number of requests and of bytes. The very first always does. */
export function takeAffordable(
  changes: readonly Change[],
  requests: number,
  bytes: number,
  cost: (change: Change) => number,
): Change[] {
  let [spent, size] = [0, 0]
  const end = changes.findIndex((change, index) => {
    spent += cost(change)
    size += change.step.source.bytes
    return index > 0 && (spent > requests || size > bytes)
  })
  return changes.slice(0, end < 0 ? undefined : end)
}
