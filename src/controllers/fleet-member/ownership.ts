/** Whether a binding may change the objects that are in its way. */
import type { Cause } from '../../engine/contract/index.ts'
import { isNamespace } from '../../fleet/allowed.ts'
import { hasNeverBegun } from '../../fleet/bindings.ts'
import { hasLeave } from '../../fleet/moved.ts'
import type { Binding } from '../../fleet/schema.ts'
import { type Change, isOver, type Situation, shortenUid } from './compare.ts'
import type { Intention } from './intentions.ts'
import { carries, describe, type Live, readLabel, toApplier } from './objects.ts'
import { isOpenNamespace } from './shared-namespace.ts'

/** What this binding has applied at a generation that the hub has since forgotten. */
export function findLaterGeneration({
  binding,
  inventory,
  objects,
}: Situation): string | undefined {
  const ours = toApplier(binding)
  const isLater = (applier?: { binding: string; generation: number }): boolean =>
    applier?.binding === ours.binding && applier.generation > ours.generation
  const later = objects.find(({ appliedBy }) => isLater(appliedBy))
  if (later) return describe(later)
  return isLater(inventory?.release) ? 'the inventory' : undefined
}

/** No setting takes an object from another rollout that is bound here. That one must give it up. */
export function findOtherOwner(
  changes: readonly Change[],
  { binding, neighbours }: Situation,
): Cause | undefined {
  for (const { live, entry } of changes) {
    if (!live?.appliedBy || isOver(entry) || isNamespace(live.resource)) continue
    const rollout = readLabel(live)
    if (rollout && rollout !== binding.spec.rollout && neighbours.has(rollout))
      return { type: 'OtherRollout', object: describe(live), rollout }
  }
  return undefined
}

/**
 * What the binding would disturb without having been given a slot for it: objects of somebody
 * else's, or the rollout's own from another release. `stale` are those that it would prune.
 */
export function findOccupants(
  binding: Binding,
  { items, stale }: { items: readonly Change[]; stale: readonly Live[] },
  rollout: Intention | undefined,
): { needs: 'Own' | 'Any'; objects: Live[] } | undefined {
  const { takeOver, rollout: name, rolloutUid } = binding.spec
  const ours = toApplier(binding)
  const existing = items.flatMap(({ live, step, entry, need }) =>
    live && step.point !== 'skipped' && !isOpenNamespace(step, live, name)
      ? { live, entry, need }
      : [],
  )
  const fromContent = existing.filter(({ live }) => live.appliedBy?.content === ours.content)
  const hasBegun = fromContent.some(
    ({ live: { appliedBy } }) =>
      appliedBy?.binding === ours.binding && appliedBy.generation === ours.generation,
  )
  const isAllowed = hasBegun || hasLeave(binding)

  const foreign = existing.flatMap(({ live, entry }) =>
    isOver(entry) ||
    live.appliedBy?.rollout === name ||
    readLabel(live) === name ||
    entry.uid === shortenUid(live)
      ? []
      : live,
  )
  if (foreign.length > 0)
    return isAllowed && takeOver === 'Any' ? undefined : { needs: 'Any', objects: foreign }
  const changed = existing.filter(
    ({ live, entry, need }) =>
      (need === 'apply' || need === 'wait') && !carries(live, entry.hash, ours),
  )
  const earlier = [
    ...changed.map(({ live }) => live),
    ...stale.filter(({ appliedBy }) => appliedBy?.content !== ours.content),
  ]
  // Creating a binding is leave for a first install. That leave is void if the binding has outlived
  // its rollout, as in a restored hub, or if the hub has gone on without the cluster meanwhile.
  const isVoid = rollout?.uid !== rolloutUid || hasNeverBegun(binding)
  // Nor is it a first install to add objects to those of another release.
  const adds = items.some(({ live, need }) => !live && need === 'apply')
  const isUnvouched = fromContent.length === 0 && (existing.length > 0 ? adds : isVoid)
  return isAllowed || (earlier.length === 0 && !isUnvouched)
    ? undefined
    : { needs: 'Own', objects: earlier }
}
