/**
 * One op runs at a time in a namespace. Each op has a reservation of its own, so that cannot decide
 * between two, and a pass may have listed the ops before the other was created. Instead:
 *
 * 1. The op at the head of the queue asks for the turn, by getting our finalizer.
 * 2. A list that begins after that shows every op that asked earlier. If the op is still at the head,
 *    it writes to each of those, and then takes the turn, by storing its record of tried sandboxes.
 *
 * Of two ops that ask, at least one sees the other. If that one is behind, it waits. If it is ahead,
 * its write to the other races with the other's taking the turn, and both are conditional on one version.
 */
import { Failure, hasFinalizer, patch } from '../../engine/contract/index.ts'
import { parseTime } from '../../kube/object.ts'
import type { Write } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'
import { isFinished, type Op, qualifiedName } from './op.ts'
import { FINALIZER } from './schema.ts'

const BEHIND = `${GROUP}/behind`

export function hasOurFinalizer({ metadata }: Op): boolean {
  return hasFinalizer(metadata, FINALIZER)
}

/** The phase speaks for an op that upstream's controller, or a Headroom that keeps no record, began. */
export function hasTurn({ tried, status }: Op): boolean {
  return tried !== undefined || status.phase === 'Updating'
}

export function isAskingForTurn(op: Op): boolean {
  return hasOurFinalizer(op) && !hasTurn(op)
}

/**
 * The ops of a namespace that have work left, in the order that they run: the one that has the turn,
 * those that have asked for it, and then the oldest. An invalid one that has not asked is no obstacle.
 */
export function queueOps(ops: readonly Op[]): Op[] {
  const rank = (op: Op): number => (hasTurn(op) ? 0 : hasOurFinalizer(op) ? 1 : 2)
  const createdAt = (op: Op): number => parseTime(op.metadata.creationTimestamp) ?? Infinity
  return ops
    .filter((op) => !isFinished(op) && !op.metadata.deletionTimestamp)
    .filter((op) => hasOurFinalizer(op) || hasTurn(op) || !(op.spec instanceof Failure))
    .sort(
      (a, b) =>
        rank(a) - rank(b) ||
        createdAt(a) - createdAt(b) ||
        (qualifiedName(a) < qualifiedName(b) ? -1 : 1),
    )
}

/** The writes that keep the others who have asked from taking the turn on what they read earlier. */
export function holdBackOthers(op: Op, queue: readonly Op[]): Write[] {
  const { uid } = op.metadata
  return queue
    .filter((other) => other !== op && isAskingForTurn(other))
    .filter(({ metadata }) => metadata.annotations?.[BEHIND] !== uid)
    .map(({ resource, metadata }) =>
      patch(resource, metadata, { metadata: { annotations: { [BEHIND]: uid } } }),
    )
}
