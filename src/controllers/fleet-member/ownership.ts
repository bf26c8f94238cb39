/** Whether a binding may change the objects that are in its way. */
import type { Cause } from '../../engine/contract/index.ts'
import { hasNeverBegun } from '../../fleet/bindings.ts'
import { hasLeave } from '../../fleet/moved.ts'
import { type Binding, ROLLOUT_LABEL } from '../../fleet/schema.ts'
import type { Intention } from './intentions.ts'
import { appliedByFor, describe, type Live } from './objects.ts'

const readLabel = ({ object }: Live): string | undefined => object.metadata.labels?.[ROLLOUT_LABEL]

/** An object that this binding applied at a generation that the hub has since forgotten. */
export function findLaterGeneration(objects: Live[], binding: Binding): Live | undefined {
  const ours = appliedByFor(binding)
  return objects.find(
    ({ appliedBy }) =>
      appliedBy?.binding === ours.binding && appliedBy.generation > ours.generation,
  )
}

/** No setting takes an object from another rollout that is bound here. That one must give it up. */
export function findOtherOwner(
  existing: Live[],
  { spec }: Binding,
  neighbours: ReadonlySet<string>,
): Cause | undefined {
  for (const live of existing) {
    const rollout = readLabel(live)
    if (rollout && rollout !== spec.rollout && live.appliedBy && neighbours.has(rollout))
      return { type: 'OtherRollout', object: describe(live), rollout }
  }
  return undefined
}

/**
 * What the binding would disturb without having been given a slot for it: objects of somebody
 * else's, or the rollout's own from another revision. `stale` are those that it would prune.
 */
export function findOccupants(
  binding: Binding,
  { existing, stale }: { existing: Live[]; stale: Live[] },
  rollout: Intention | undefined,
): { needs: 'Own' | 'Any'; objects: Live[] } | undefined {
  const { takeOver, rollout: name, rolloutUid } = binding.spec
  const ours = appliedByFor(binding)
  const same = existing.filter(({ appliedBy }) => appliedBy?.content === ours.content)
  const hasBegun = same.some(
    ({ appliedBy }) =>
      appliedBy?.binding === ours.binding && appliedBy.generation === ours.generation,
  )
  const isAllowed = hasBegun || hasLeave(binding)

  const foreign = existing.filter(
    (live) => live.appliedBy?.rollout !== name && readLabel(live) !== name,
  )
  if (foreign.length > 0)
    return isAllowed && takeOver === 'Any' ? undefined : { needs: 'Any', objects: foreign }
  const earlier = [...existing, ...stale].filter(
    ({ appliedBy }) => appliedBy?.content !== ours.content,
  )
  // Creating a binding is leave for a first install. That leave is void if the binding has outlived
  // its rollout, as in a restored hub, or if the hub has gone on without the cluster meanwhile.
  const isVoid = rollout?.uid !== rolloutUid || hasNeverBegun(binding)
  const isUnvouched = same.length === 0 && isVoid
  return isAllowed || (earlier.length === 0 && !isUnvouched)
    ? undefined
    : { needs: 'Own', objects: earlier }
}
