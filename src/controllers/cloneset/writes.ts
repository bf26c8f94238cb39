/** The writes that a CloneSet needs: its revision, its pods and their claims, and the tidying around them. */
import type { Decision, Move, PlannedWrite } from '../../engine/contract/index.ts'
import { PODS } from '../../kube/resources.ts'
import { patch, remove, type Write } from '../../kube/write.ts'
import { advancePod } from './advance.ts'
import { type ClaimSource, createClaims, discardClaims, tidyInstance } from './claims.ts'
import { beginUpdate } from './in-place.ts'
import { enterState, findMarks } from './lifecycle.ts'
import { revisionHashIn, SPECIFIED_DELETE } from './names.ts'
import { createPod } from './new-pod.ts'
import type { ObservedSet } from './observe.ts'
import type { SetPod } from './pods.ts'
import { updateReleases, withReleases } from './record-release.ts'
import { pruneRevisions } from './revisions.ts'

export function prerequisites(set: ObservedSet, decision: Decision): Write[] {
  const { write } = set.update
  const number = write?.body.revision
  if (!write) return []
  return [typeof number === 'number' ? withReleases(write, number, set, decision) : write]
}

export function write(set: ObservedSet, move: Move): PlannedWrite | undefined {
  if (move.action === 'create') return writeCreate(set, move)
  const pod = set.active.find(({ name }) => name === move.member)
  return pod && (move.action === 'delete' ? writeDelete(set, pod) : writeUpdate(set, pod))
}

function writeCreate(
  set: ObservedSet,
  { member, revision: asked }: Move,
): PlannedWrite | undefined {
  const { instances, update, lastGood, now } = set
  // A create that is sent again may be for a pod that has come and ended, which would refuse it for ever.
  if (set.object.versions.has(member)) return undefined
  // Or for one that has come and gone, and whose claims are going.
  if (instances.get(member)?.claims.some((claim) => claim.isDiscarded || claim.isTerminating))
    return undefined
  const { name: revision, template } = asked === lastGood.name ? lastGood : update
  const source = describeSource(set)
  return {
    ...createPod(member, { ...source, revision, template }, now),
    first: createClaims(member, source),
  }
}

function writeDelete(set: ObservedSet, pod: SetPod): PlannedWrite {
  const { spec, instances, now } = set
  if (findMarks(spec.lifecycle.preDelete, pod, 'present')) {
    // Without the label, a pod that makes way for its replacement would be taken back in its place.
    const labels = isUpdateDue(set, pod) ? { [SPECIFIED_DELETE]: 'true' } : undefined
    return enterState(pod, 'PreparingDelete', now, { labels })
  }
  const instance = spec.reusesClaims ? instances.get(pod.name) : undefined
  return { ...remove(PODS, pod), first: instance && discardClaims(instance) }
}

function writeUpdate(
  { spec, update, planChange, now }: ObservedSet,
  pod: SetPod,
): Write | undefined {
  const hook = spec.lifecycle.inPlaceUpdate
  // Its marks have yet to come back from the last update, and the hook must be asked again.
  const missing = pod.state === 'Updated' ? findMarks(hook, pod, 'missing') : undefined
  if (missing || (pod.state !== 'Updating' && findMarks(hook, pod, 'present')))
    return enterState(pod, 'PreparingUpdate', now, missing)
  const change = planChange(pod)
  if (!change || 'obstacle' in change) return undefined
  return beginUpdate(pod, { revision: update.name, change, graceSeconds: spec.graceSeconds }, now)
}

function isUpdateDue({ update, hasUpdatesLeft }: ObservedSet, pod: SetPod): boolean {
  return hasUpdatesLeft && pod.hash !== revisionHashIn(update.name)
}

function describeSource({ history, spec, object }: ObservedSet): ClaimSource {
  return { set: history.set, owner: history.owner, spec, storage: object.storage }
}

export function housekeeping(set: ObservedSet, decision: Decision): PlannedWrite[] {
  const { spec, history, update, lastGood, active, unselected } = set
  const inUse = new Set([
    revisionHashIn(update.name),
    revisionHashIn(lastGood.name),
    ...active.map((pod) => pod.hash),
  ])
  const pruned = pruneRevisions(history, inUse, spec.revisionHistoryLimit)
  return [
    ...advancePods(set, decision),
    ...tidyClaims(set, decision),
    ...unselected.filter((pod) => !pod.deletion).map(orphanPod),
    ...forgetDeleted(set),
    // A revision that is deleted need not lose its copy of the list first.
    ...updateReleases(set, decision).filter(({ name }) => !pruned.some((one) => one.name === name)),
    ...pruned,
  ]
}

function advancePods(set: ObservedSet, { moves, ledger }: Decision): Write[] {
  const { active, reinstated, spec, now } = set
  // A move and another write of the same pod would only conflict.
  const moving = new Set(moves.map(({ member }) => member))
  return active.flatMap((pod) => {
    if (moving.has(pod.name)) return []
    if (reinstated.has(pod.name)) return [enterState(pod, 'PreparingNormal', now)]
    const isDue = ledger.verdict !== 'Failed' && isUpdateDue(set, pod)
    return advancePod(pod, { lifecycle: spec.lifecycle, isUpdateDue: isDue, now }) ?? []
  })
}

function tidyClaims(set: ObservedSet, { moves }: Decision): PlannedWrite[] {
  const { instances, active, refused, now } = set
  const deleted = [...moves, ...set.reserved].filter(({ action }) => action === 'delete')
  const going = new Set([...deleted.map(({ member }) => member), ...refused])
  const context = { isBeingDeleted: (pod: string) => going.has(pod), now }
  // Nothing protects the claim of a pod that has no node yet, and without it the pod never starts.
  const lost = active
    .filter((pod) => pod.phase === 'Pending' && !going.has(pod.name))
    .flatMap((pod) =>
      createClaims(pod.name, describeSource(set)).filter(({ name }) =>
        pod.claimNames.includes(name),
      ),
    )
  return [...[...instances.values()].flatMap((one) => tidyInstance(one, context)), ...lost]
}

function orphanPod(pod: SetPod): Write {
  return patch(PODS, pod, { metadata: { ownerReferences: pod.otherOwners ?? null } })
}

/** Takes the names of pods that have gone out of `podsToDelete`, as upstream does. */
function forgetDeleted({
  object: { owner },
  spec: { podsToDelete },
  active,
}: ObservedSet): Write[] {
  const remaining = active.map((pod) => pod.name).filter((name) => podsToDelete.has(name))
  if (remaining.length === podsToDelete.size) return []
  const scaleStrategy = { podsToDelete: remaining.length > 0 ? remaining.sort() : null }
  return [patch(owner.resource, owner.metadata, { spec: { scaleStrategy } })]
}
