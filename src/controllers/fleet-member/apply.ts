/** Applies a binding's revision to its cluster, and prunes once that is healthy. */
import type { Plan } from '../../engine/contract/index.ts'
import { freshStatus } from '../../fleet/bindings.ts'
import { type Binding, ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { parseTime } from '../../kube/object.ts'
import { findTrouble, isWorkload } from '../../workloads/health.ts'
import { hasDrifted } from './drift.ts'
import { APPLY_WINDOW, record, STRAGGLERS } from './inventory.ts'
import type { ListedLive } from './lister.ts'
import {
  appliedByFor,
  apply,
  belongsTo,
  buildBody,
  type Desired,
  describe,
  discard,
  type Live,
  objectKey,
} from './objects.ts'
import { type ClusterReport, report } from './report.ts'
import type { ApplyView, BoundRollout } from './view.ts'

export function planApply(
  { name, inventory, neighbours }: BoundRollout,
  { binding, desired, objects }: ApplyView,
  now: number,
): Plan {
  const byKey = new Map(objects.map((live) => [objectKey(live), live]))
  const existing = desired.flatMap((object) => byKey.get(objectKey(object)) ?? [])
  const obstacle = findOtherOwner(existing, binding, neighbours) ?? findOccupant(existing, binding)
  if (obstacle) return report(binding, obstacle, now)

  const due = findDue(desired, objects, binding)
  const found: ClusterReport = due[0]
    ? { state: 'Progressing', cause: { type: 'Applying', object: describe(due[0]) } }
    : judgeHealth(existing)
  const stale = objects.filter((live) => belongsTo(name, live) && !existing.includes(live))
  const pruned = found.state === 'Healthy' ? stale : []
  const before = freshStatus(binding)
  const isLongSettled =
    due.length + stale.length === 0 &&
    before?.state === 'Healthy' &&
    now > (parseTime(before.since) ?? now) + STRAGGLERS
  const scopes = [...(isLongSettled ? [] : (inventory?.scopes ?? [])), ...desired]
  // A kind is served only a moment after its CRD is applied.
  const mayBeEarly = desired.some(({ resource }) => resource.kind === 'CustomResourceDefinition')
  return {
    prerequisites: [
      ...record(name, inventory, { rolloutUid: binding.spec.rolloutUid, scopes }),
      ...due.map((object) => ({
        ...apply(object, binding, byKey.get(objectKey(object))),
        sendBy: now + APPLY_WINDOW,
        mayBeEarly,
      })),
    ],
    housekeeping: discard(pruned),
    ...report(
      binding,
      pruned[0] ? { ...found, cause: { type: 'Pruning', object: describe(pruned[0]) } } : found,
      now,
    ),
  }
}

/** The objects to apply: those that are missing, from another generation of the binding, or drifted. */
export function findDue(desired: Desired[], objects: ListedLive[], binding: Binding): Desired[] {
  const byKey = new Map(objects.map((live) => [objectKey(live), live]))
  return desired.filter((object) => isDue(object, byKey.get(objectKey(object)), binding))
}

function isDue(desired: Desired, live: ListedLive | undefined, binding: Binding): boolean {
  if (!live) return true
  if (live.object.metadata.deletionTimestamp) return false
  const { binding: uid, generation } = appliedByFor(binding)
  if (live.appliedBy?.binding !== uid || live.appliedBy.generation !== generation) return true
  return hasDrifted(buildBody(desired, binding), live.object, live.owned)
}

/** An object that no setting may take: another bound rollout's, or one from a later generation. */
function findOtherOwner(
  existing: Live[],
  binding: Binding,
  neighbours: ReadonlySet<string>,
): ClusterReport | undefined {
  const ours = appliedByFor(binding)
  for (const live of existing) {
    const { appliedBy } = live
    if (appliedBy?.binding === ours.binding && appliedBy.generation > ours.generation)
      return { state: 'Failed', cause: { type: 'LaterGeneration', object: describe(live) } }
    if (appliedBy && appliedBy.rollout !== ours.rollout && neighbours.has(appliedBy.rollout))
      return {
        state: 'Failed',
        cause: { type: 'OtherRollout', object: describe(live), rollout: appliedBy.rollout },
      }
  }
  return undefined
}

/** Objects that this binding did not apply may be serving, and change only with the hub's leave. */
function findOccupant(existing: Live[], binding: Binding): ClusterReport | undefined {
  const { takeOver, rollout } = binding.spec
  const ours = appliedByFor(binding)
  const foreign = existing.filter(
    ({ appliedBy, object }) =>
      (appliedBy?.rollout ?? object.metadata.labels?.[ROLLOUT_LABEL]) !== rollout,
  )
  const wouldChange = existing.filter(
    ({ appliedBy }) => appliedBy?.binding !== ours.binding && appliedBy?.content !== ours.content,
  )
  const needs = foreign.length > 0 ? 'Any' : 'Own'
  const isAllowed =
    takeOver === 'Any' || (needs === 'Own' && (takeOver === 'Own' || wouldChange.length === 0))
  if (isAllowed) return undefined
  const objects = (needs === 'Any' ? foreign : wouldChange).map(describe)
  return {
    state: 'Occupied',
    cause: { type: 'Occupied', objects, needs, serving: mayServe(existing) },
  }
}

/** The cluster is down, and so free to be updated, only if all of its workloads are. */
function judgeHealth(objects: Live[]): ClusterReport {
  const troubles = objects.flatMap((live): ClusterReport[] => {
    const trouble = findTrouble(live.resource, live.object)
    return trouble
      ? [
          {
            state: trouble.state,
            cause: { type: 'Unhealthy', object: describe(live), trouble: trouble.message },
          },
        ]
      : []
  })
  const worst = ['Failed', 'Down', 'Progressing'].flatMap((state) =>
    troubles.filter((trouble) => trouble.state === state),
  )[0]
  if (worst?.state !== 'Down') return worst ?? { state: 'Healthy' }
  return mayServe(objects) ? { ...worst, state: 'Progressing' } : worst
}

function mayServe(objects: Live[]): boolean {
  const workloads = objects.filter(({ resource }) => isWorkload(resource))
  return (
    workloads.length === 0 ||
    workloads.some(({ resource, object }) => findTrouble(resource, object)?.state !== 'Down')
  )
}
