import { listSome } from '../../budget/index.ts'
import type { Plan, Rejection, Turn } from '../../engine/contract/controller.ts'
import { freshStatus } from '../../fleet/bindings.ts'
import { type Binding, ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { parseTime } from '../../kube/object.ts'
import { describeWrite } from '../../kube/write.ts'
import { isWorkload, troubleWith } from '../../workloads/health.ts'
import { hasDrifted } from './drift.ts'
import { APPLY_WINDOW, record, STRAGGLERS } from './inventory.ts'
import type { Listed } from './lister.ts'
import {
  apply,
  belongsTo,
  bodyOf,
  type Desired,
  describe,
  discard,
  keyOf,
  type Live,
  stampOf,
} from './objects.ts'
import type { Placement, View } from './read.ts'
import { type Finding, report } from './report.ts'

/** Applies a binding's revision, all of it or none, and prunes once it is healthy. */
export function place(
  placement: Placement,
  { binding, desired, objects }: Extract<View, { task: 'place' }>,
  { now, rejected }: Turn,
): Plan {
  const { name, site, inventory, neighbours } = placement
  const byKey = new Map(objects.map((live) => [keyOf(live), live]))
  const existing = desired.flatMap((object) => byKey.get(keyOf(object)) ?? [])
  const obstacle = rivalry(existing, binding, neighbours) ?? occupancy(existing, binding)
  if (obstacle) return report(site, binding, obstacle, now)

  const due = dueOf(desired, objects, binding)
  const finding: Finding = due[0]
    ? (refusal(rejected, desired) ?? {
        state: 'Progressing',
        message: `applying ${describe(due[0])}`,
      })
    : healthOf(existing)
  const strays = objects.filter((live) => belongsTo(name, live) && !existing.includes(live))
  const before = freshStatus(binding)
  const isLongSettled =
    due.length + strays.length === 0 &&
    before?.state === 'Healthy' &&
    now > (parseTime(before.since) ?? now) + STRAGGLERS
  const scopes = [...(isLongSettled ? [] : (inventory?.scopes ?? [])), ...desired]
  return {
    prepare: [
      ...record(name, inventory, { rolloutUid: binding.spec.rolloutUid, scopes }),
      ...due.map((object) => ({
        ...apply(object, binding, byKey.get(keyOf(object))),
        sendBy: now + APPLY_WINDOW,
      })),
    ],
    upkeep: finding.state === 'Healthy' ? discard(strays) : [],
    ...report(
      site,
      binding,
      { ...finding, message: finding.message ?? refusalText(rejected) },
      now,
    ),
  }
}

/** The objects to apply: those that are missing, from another generation of the binding, or drifted. */
export function dueOf(desired: Desired[], objects: Listed[], binding: Binding): Desired[] {
  const byKey = new Map(objects.map((live) => [keyOf(live), live]))
  return desired.filter((object) => isDue(object, byKey.get(keyOf(object)), binding))
}

function isDue(desired: Desired, live: Listed | undefined, binding: Binding): boolean {
  if (!live) return true
  if (live.object.metadata.deletionTimestamp) return false
  const { binding: uid, generation } = stampOf(binding)
  if (live.stamp?.binding !== uid || live.stamp.generation !== generation) return true
  return hasDrifted(bodyOf(desired, binding), live.object, live.owned)
}

/** An object that no setting may take: another bound rollout's, or one from a later generation. */
function rivalry(
  existing: Live[],
  binding: Binding,
  neighbours: ReadonlySet<string>,
): Finding | undefined {
  const ours = stampOf(binding)
  for (const live of existing) {
    const { stamp } = live
    if (stamp?.binding === ours.binding && stamp.generation > ours.generation) {
      const message = `${describe(live)} is from a later generation of this binding; if the hub was restored from a backup, delete the FleetBinding`
      return { state: 'Failed', message }
    }
    if (stamp && stamp.rollout !== ours.rollout && neighbours.has(stamp.rollout))
      return {
        state: 'Failed',
        message: `${describe(live)} belongs to FleetRollout ${stamp.rollout}`,
      }
  }
  return undefined
}

/** Objects that this binding did not place may be serving, and change only with the hub's leave. */
function occupancy(existing: Live[], binding: Binding): Finding | undefined {
  const { takeOver, rollout } = binding.spec
  const ours = stampOf(binding)
  const foreign = existing.filter(
    ({ stamp, object }) => (stamp?.rollout ?? object.metadata.labels?.[ROLLOUT_LABEL]) !== rollout,
  )
  const wouldChange = existing.filter(
    ({ stamp }) => stamp?.binding !== ours.binding && stamp?.content !== ours.content,
  )
  const needs = foreign.length > 0 ? 'Any' : 'Own'
  const isAllowed =
    takeOver === 'Any' || (needs === 'Own' && (takeOver === 'Own' || wouldChange.length === 0))
  if (isAllowed) return undefined
  const serving = mayServe(existing)
  const message =
    needs === 'Any'
      ? `already there and not ours: ${listSome(foreign, describe)}; spec.adopt takes such objects over`
      : `placed by an earlier binding: ${listSome(wouldChange, describe)}`
  return { state: 'Occupied', message, occupant: { needs, serving } }
}

function refusal(rejected: Rejection[], desired: Desired[]): Finding | undefined {
  const message = refusalText(rejected)
  // A kind is served only a moment after its CRD is applied.
  const mayPass = desired.some(({ resource }) => resource.kind === 'CustomResourceDefinition')
  return message ? { state: mayPass ? 'Progressing' : 'Failed', message } : undefined
}

export function refusalText(rejected: Rejection[]): string | undefined {
  return rejected
    .map(({ write, message }) => `could not ${describeWrite(write)}: ${message}`)
    .sort()[0]
}

/** The cluster is down, and so free to be updated, only if all of its workloads are. */
function healthOf(objects: Live[]): Finding {
  const troubles = objects.flatMap((live) => {
    const trouble = troubleWith(live.resource, live.object)
    return trouble
      ? [{ state: trouble.state, message: `${describe(live)} ${trouble.message}` }]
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
    workloads.some(({ resource, object }) => troubleWith(resource, object)?.state !== 'Down')
  )
}
