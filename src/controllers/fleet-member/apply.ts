/** Applies a binding's revision to its cluster, and prunes once that is healthy. */
import type { Plan } from '../../engine/contract/index.ts'
import { freshStatus } from '../../fleet/bindings.ts'
import { BINDINGS, type Binding } from '../../fleet/schema.ts'
import { parseTime } from '../../kube/object.ts'
import { remove } from '../../kube/write.ts'
import { discard } from './discard.ts'
import { hasDrifted } from './drift.ts'
import { judgeHealth, judgeServing } from './health.ts'
import { findWanting } from './intentions.ts'
import { APPLY_WINDOW, record, STRAGGLERS } from './inventory.ts'
import type { ListedLive } from './lister.ts'
import {
  appliedByFor,
  apply,
  belongsTo,
  buildBody,
  type Desired,
  describe,
  type Live,
  objectKey,
} from './objects.ts'
import { findLaterGeneration, findOccupants, findOtherOwner } from './ownership.ts'
import { type ClusterReport, report, routeToHub } from './report.ts'
import type { ApplyView, BoundRollout } from './view.ts'

export function planApply(
  { name, site, inventory, neighbours }: BoundRollout,
  view: ApplyView,
  now: number,
): Plan {
  const { binding, desired, refusal, objects, intentions } = view
  const rollout = intentions.find((one) => one.name === name)
  const byKey = new Map(objects.map((live) => [objectKey(live), live]))
  const existing = desired.flatMap((object) => byKey.get(objectKey(object)) ?? [])
  const stale = objects.filter((live) => belongsTo(name, live) && !existing.includes(live))
  const serving = judgeServing([...existing, ...stale], desired)
  const say = (found: ClusterReport): Plan => report(binding, { ...found, serving }, now)

  if (refusal)
    return say({ state: 'Failed', cause: { type: 'ReleaseRefused', problem: refusal.message } })
  const later = findLaterGeneration(objects, binding)
  if (later) {
    // Deleting a binding removes nothing. The hub makes a new one, which has to wait for a slot.
    const housekeeping = [{ ...remove(BINDINGS, binding.metadata), ...routeToHub(site) }]
    return {
      housekeeping,
      ...say({ state: 'Failed', cause: { type: 'LaterGeneration', object: describe(later) } }),
    }
  }
  const otherOwner = findOtherOwner(existing, binding, neighbours)
  if (otherOwner) return say({ state: 'Failed', cause: otherOwner })
  const occupants = findOccupants(binding, { existing, stale }, rollout)
  if (occupants) {
    const cause = {
      needs: occupants.needs,
      objects: occupants.objects.map(describe),
      serving: serving !== 'NothingServes',
    }
    return say({ state: 'Occupied', cause: { type: 'Occupied', ...cause } })
  }

  const { due = [], left = [] } = Object.groupBy(findDue(desired, objects, binding), (object) =>
    rollout?.paused && isRepair(object, byKey.get(objectKey(object)), binding) ? 'left' : 'due',
  )
  const health = judgeHealth(existing, serving)
  const isSettled = due.length + left.length === 0 && health.state === 'Healthy'
  // The spec may have moved on to a revision that has the object again.
  const pruned =
    isSettled && !rollout?.paused
      ? stale.filter((live) => !findWanting(intentions, live).includes(name))
      : []
  const isLongSettled = isSettled && stale.length === 0 && now > healthySince(binding) + STRAGGLERS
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
    housekeeping: discard(name, pruned, intentions),
    ...say(
      describeProgress(binding, health, {
        due,
        left,
        pruned,
        isWhole: existing.length === desired.length,
      }),
    ),
  }
}

/** The objects to apply: those that are missing, from another generation of the binding, or drifted. */
export function findDue(desired: Desired[], objects: ListedLive[], binding: Binding): Desired[] {
  const byKey = new Map(objects.map((live) => [objectKey(live), live]))
  const ours = appliedByFor(binding)
  return desired.filter((object) => {
    const live = byKey.get(objectKey(object))
    if (!live) return true
    if (live.object.metadata.deletionTimestamp) return false
    const { binding: uid, generation, content } = live.appliedBy ?? {}
    if (uid !== ours.binding || generation !== ours.generation || content !== ours.content)
      return true
    return hasDrifted(buildBody(object, ours), live.object, live.owned)
  })
}

/** A pause lets a move that has been made finish. It stops whatever would only undo somebody's edit. */
function isRepair(object: Desired, live: ListedLive | undefined, binding: Binding): boolean {
  if (!live) return hasBeenHealthy(binding)
  const { appliedBy } = live
  if (appliedBy?.content !== appliedByFor(binding).content) return false
  // A new binding for the same content changes only our own annotation, which undoes nothing.
  return hasDrifted(buildBody(object, appliedBy), live.object, live.owned)
}

function describeProgress(
  binding: Binding,
  health: ClusterReport,
  {
    due,
    left,
    pruned,
    isWhole,
  }: { due: Desired[]; left: Desired[]; pruned: Live[]; isWhole: boolean },
): ClusterReport {
  if (due[0]) return { state: 'Progressing', cause: { type: 'Applying', object: describe(due[0]) } }
  if (health.state !== 'Healthy') return health
  // A release that works only since somebody mended it by hand has not proved itself.
  if (left[0] && !(isWhole && hasBeenHealthy(binding)))
    return { state: 'Progressing', cause: { type: 'LeftWhilePaused', object: describe(left[0]) } }
  return pruned[0] ? { ...health, cause: { type: 'Pruning', object: describe(pruned[0]) } } : health
}

function hasBeenHealthy({ metadata, status }: Binding): boolean {
  return status?.healthyGeneration === metadata.generation
}

function healthySince(binding: Binding): number {
  const status = freshStatus(binding)
  return (status?.state === 'Healthy' && parseTime(status.since)) || Infinity
}
