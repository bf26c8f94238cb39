/** The state that a cluster reports while it applies a release, and the one cause that it gives. */
import { listSome } from '../../engine/contract/index.ts'
import type { Address } from '../../fleet/acceptance.ts'
import { hasBeenHealthy } from '../../fleet/bindings.ts'
import type { Freeze } from '../../fleet/freeze.ts'
import type { Binding } from '../../fleet/schema.ts'
import { isPending } from './batch.ts'
import type { Item } from './compare.ts'
import { isUnfinishedHook } from './finished.ts'
import type { Intention } from './intentions.ts'
import { describe, type Live } from './objects.ts'
import { type ClusterReport, reportFrozen } from './report.ts'

interface Progress {
  binding: Binding
  rollout: Intention | undefined
  freeze: Freeze | undefined
  items: readonly Item[]
  writes: readonly Address[]
  health: ClusterReport
  pruned: readonly Live[]
}

export function describeProgress(progress: Progress): ClusterReport {
  const left = progress.items.filter(({ entry }) => entry.state === 'drifted')
  const drifted = left.length > 0 ? listSome(left.map(name).sort(), String) : undefined
  return { ...findState(progress, left), drifted }
}

function findState(
  { binding, rollout, freeze, items, writes, health, pruned }: Progress,
  left: readonly Item[],
): ClusterReport {
  const progressing = (
    type: 'Applying' | 'Checking' | 'LeftWhilePaused' | 'LeftDeleted',
    object: string,
  ): ClusterReport => ({ state: 'Progressing', cause: { type, object } })
  const failedHook = items.find(({ entry }) => entry.state === 'failed')
  if (failedHook)
    return { state: 'Failed', cause: { type: 'HookDeleted', object: name(failedHook) } }
  if (writes[0]) return progressing('Applying', describe(writes[0]))

  const unchecked = items.find((item) => item.need === 'apply' && item.entry.state === 'new')
  const isWaiting = items.some((item) => isUnfinishedHook(item) && !isPending(item)) || !unchecked
  if (health.state !== 'Healthy' && isWaiting) return health
  if (unchecked) return progressing('Checking', name(unchecked))
  const due = items.find(
    (item) =>
      isPending(item) ||
      isUnfinishedHook(item) ||
      (item.need === 'restore' && !left.includes(item)),
  )
  if (due) return progressing('Applying', name(due))

  // A release that works only since somebody mended it by hand during a pause or a freeze has not proved itself.
  const missing = left.find(({ live }) => !live)
  const unproven = (rollout?.paused || freeze) && !hasBeenHealthy(binding) ? left[0] : undefined
  const held = missing ?? unproven
  if (held && freeze) return reportFrozen(name(held), freeze)
  if (held) return progressing(rollout?.paused ? 'LeftWhilePaused' : 'LeftDeleted', name(held))
  return pruned[0] ? { ...health, cause: { type: 'Pruning', object: describe(pruned[0]) } } : health
}

function name({ step, live }: Item): string {
  return describe((step ?? live) as Address)
}
