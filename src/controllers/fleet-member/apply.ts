/** Plans one round of applying a binding's revision, and prunes once that is healthy. */
import type { Plan, Prerequisite } from '../../engine/contract/index.ts'
import { freshStatus } from '../../fleet/bindings.ts'
import type { Binding } from '../../fleet/schema.ts'
import { parseTime } from '../../kube/object.ts'
import { isPending } from './batch.ts'
import { isRecorded } from './compare.ts'
import { discard } from './discard.ts'
import { isUnfinishedHook, tidyFinished } from './finished.ts'
import { findWorst, judgeHealth, judgeServing } from './health.ts'
import { findWanting } from './intentions.ts'
import { APPLY_WINDOW, record, STRAGGLERS } from './inventory.ts'
import { type Live, toApplier } from './objects.ts'
import { describeProgress } from './progress.ts'
import { report } from './report.ts'
import type { ApplyView, BoundRollout } from './view.ts'
import { decideWrites } from './writes.ts'

export function planApply(
  { name, inventory, freeze }: BoundRollout,
  view: ApplyView,
  now: number,
): Plan {
  const { binding, release, stale, intentions, prepared } = view
  const rollout = intentions.find((one) => one.name === name)
  const { items, writes, events } = decideWrites(view, { rollout, freeze }, now)
  const serving = judgeServing(view)
  const health = judgeHealth(findWorst(view), serving, view.podCause)

  // The spec may have moved on to a revision that has the object again.
  const isUnwanted = (live: Live): boolean => !findWanting(intentions, live).includes(name)
  const isWhole = !items.some(
    (item) =>
      isPending(item) ||
      isUnfinishedHook(item) ||
      item.need === 'restore' ||
      item.entry.state === 'failed',
  )
  const isSettled = isWhole && writes.length === 0 && health.state === 'Healthy'
  const pruned = isSettled && !rollout?.paused && !freeze ? stale.filter(isUnwanted) : []
  const holders = Array.from(prepared?.holders ?? [])
  const failedCheck = prepared?.failure ?? holders.find(([live]) => !isUnwanted(live))?.[1]
  const evicted = failedCheck || freeze ? [] : holders.map(([live]) => live)

  const isLongSettled = isSettled && stale.length === 0 && now > healthySince(binding) + STRAGGLERS
  const scopes = [
    ...(isLongSettled ? [] : (inventory?.scopes ?? [])),
    ...items.flatMap(({ step, live }) => (isLongSettled ? live : (step ?? live)) ?? []),
  ]
  const entries = Object.fromEntries(items.map(({ key, entry }) => [key, entry]))
  // A release that is refused at its first check leaves no trace, so that going back changes nothing.
  const isTraceless = failedCheck && writes.length === 0 && !isRecorded(inventory, binding)
  const recording = isTraceless
    ? []
    : record(name, inventory, { rolloutUid: binding.spec.rolloutUid, scopes, release, entries })
  const prerequisites: Prerequisite[] = [
    ...recording.map((write) => ({ ...write, events })),
    ...writes.map((write) => ({ ...write, sendBy: now + APPLY_WINDOW })),
  ]
  const tidying =
    writes.length > 0 || isTraceless || freeze ? [] : tidyFinished(items, toApplier(binding), now)
  const progress = describeProgress({
    binding,
    rollout,
    freeze,
    items,
    writes,
    health,
    pruned: [...evicted, ...pruned],
  })
  const reported = report(binding, { ...progress, serving }, now)
  return {
    prerequisites,
    housekeeping: [...discard(name, [...evicted, ...pruned], intentions), ...tidying],
    failedCheck,
    ...reported,
    poll:
      reported.poll ||
      items.some(
        ({ need, key }) => need === 'verify' && !prepared?.repairs.has(key) && !failedCheck,
      ),
  }
}

function healthySince(binding: Binding): number {
  const status = freshStatus(binding)
  return (status?.state === 'Healthy' && parseTime(status.since)) || Infinity
}
