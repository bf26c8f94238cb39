/** The writes that a CloneSet needs: its revision, its pods, and the tidying around them. */
import type { Move } from '../../engine/contract/index.ts'
import { PODS } from '../../kube/resources.ts'
import { patch, remove, type Write } from '../../kube/write.ts'
import type { ObservedSet } from './observe.ts'
import { createPod, orphanPod, takeOver } from './pods.ts'
import { pruneRevisions, revisionHashIn } from './revisions.ts'

export function prerequisites({ update }: ObservedSet): Write[] {
  return update.write ? [update.write] : []
}

export function write(
  { active, history, update, lastGood, now }: ObservedSet,
  move: Move,
): Write | undefined {
  if (move.action === 'delete') {
    const pod = active.find(({ name }) => name === move.member)
    return pod && remove(PODS, pod)
  }
  const { name: revision, template } = move.revision === lastGood.name ? lastGood : update
  return createPod(move.member, { set: history.set, owner: history.owner, revision, template }, now)
}

export function housekeeping(set: ObservedSet): Write[] {
  const { spec, history, update, lastGood, active, unselected, now } = set
  const inUse = new Set([
    revisionHashIn(update.name),
    revisionHashIn(lastGood.name),
    ...active.map((pod) => pod.hash),
  ])
  return [
    ...active.flatMap((pod) => takeOver(pod, now)),
    ...unselected.filter((pod) => !pod.deletion).map(orphanPod),
    ...forgetDeleted(set),
    ...pruneRevisions(history, inUse, spec.revisionHistoryLimit),
  ]
}

/** Takes the names of pods that have gone out of `podsToDelete`, as upstream does. */
function forgetDeleted({ object: { owner }, spec, active }: ObservedSet): Write[] {
  const podsToDelete = new Set(spec.scaleStrategy?.podsToDelete)
  const remaining = active.map((pod) => pod.name).filter((name) => podsToDelete.has(name))
  if (remaining.length === podsToDelete.size) return []
  const scaleStrategy = { podsToDelete: remaining.length > 0 ? remaining.sort() : null }
  return [patch(owner.resource, owner.metadata, { spec: { scaleStrategy } })]
}
