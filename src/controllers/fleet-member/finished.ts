/** What becomes of Jobs and hooks once the inventory has it that they are over. */
import { patch, remove, type Write } from '../../kube/write.ts'
import { readHook } from '../../release/hooks.ts'
import { isPending } from './batch.ts'
import { type Item, isOver } from './compare.ts'
import { type Applier, belongsTo, carries, mayBeDeleted } from './objects.ts'

/** A hook is deleted as its policy asks, and a Job that stays is given its TTL. */
export function tidyFinished(items: readonly Item[], ours: Applier, now: number): Write[] {
  // One hook may be the account or the configuration of another.
  const isAnyToRun = items.some((item) => isPending(item) || isUnfinishedHook(item))
  return items.flatMap(({ entry, live }) => {
    if (!live || !isOver(entry) || live.metadata.deletionTimestamp || now < (entry.keepUntil ?? 0))
      return []
    if (!belongsTo(ours.rollout, live) || !carries(live, entry.hash, ours)) return []
    const { resource, metadata, appliedBy, spec } = live
    const isToGo =
      entry.state === 'failed' || (readHook(metadata)?.deletesAfter.succeeded && !isAnyToRun)
    if (isToGo && mayBeDeleted(live)) return [remove(resource, metadata)]
    const lacksTtl = appliedBy?.ttl !== undefined && spec.ttlSecondsAfterFinished === undefined
    return lacksTtl
      ? [patch(resource, metadata, { spec: { ttlSecondsAfterFinished: appliedBy.ttl } })]
      : []
  })
}

export function isUnfinishedHook({ entry, live }: Item): boolean {
  return live !== undefined && !isOver(entry) && readHook(live.metadata) !== undefined
}
