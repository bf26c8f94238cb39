/**
 * The lifecycle of every object, in one place: it is being deleted, it is blocked, or it rolls.
 * All of this is pure. `reconcile.ts` carries the plan out, and `report.ts` only shows it.
 */
import { earliest, type Holder, type Move, type ReservedMove } from '../../budget/index.ts'
import { Blocked } from '../contract/blocked.ts'
import {
  type DependentsFormat,
  isRolloutController,
  type Observation,
  type Observed,
  type Plan,
  type RolloutController,
} from '../contract/controller.ts'
import type { LoadedObject } from '../contract/objects.ts'
import type { Dependent, PlannedWrite } from '../contract/writes.ts'
import { hasFinalizer, isDeletedInForeground, setFinalizer } from '../finalizers.ts'
import { FORGOTTEN_AFTER, type Holds } from '../reservation/backoff.ts'
import {
  findResetEnd,
  liveMoves,
  type StoredBackoff,
  toReservedMove,
} from '../reservation/lease.ts'
import type { Cause } from '../status/causes.ts'
import { makeStatus, type Status } from '../status/status.ts'
import type { OutgoingWrite } from '../writer.ts'
import { runBudget } from './budget.ts'
import type { Snapshot } from './snapshots.ts'

export interface ObjectPlan extends Plan {
  moves?: PlannedMove[]
  /** What was put to the budget, if anything was. */
  rollout?: Observed<LoadedObject, unknown, Observation>
  /** The status is one that was stored for good, and is not written again. */
  isHistory?: boolean
  /** Absent if the owner neither has our finalizer nor is to get it. */
  finalizer?: 'held' | 'cleaning-up'
  dependents?: { format: DependentsFormat; list: Dependent[] }
}

export interface PlannedMove {
  move: Move
  /** A function, so that of 50,000 moves only those that a round takes up are ever built. */
  write(): OutgoingWrite | undefined
  /** What a refusal of this move holds back. Absent for housekeeping that is reserved like a move. */
  holds?: Holds
  verifyAdmission?(reply: string): ReturnType<NonNullable<RolloutController['verifyAdmission']>>
}

/** `seed` must differ from that of every other plan that is carried out. */
export function planObject(snapshot: Snapshot, seed: string): ObjectPlan {
  const { controller, object, reservation, at: now } = snapshot
  if (!isRolloutController(controller)) return controller.plan(object, now)

  const reserved = liveMoves(reservation.moves, object.versions, now).map(toReservedMove)
  if (object.owner?.metadata.deletionTimestamp) return planDeletion(controller, snapshot, reserved)

  const spec = controller.parse(object, now)
  if (spec instanceof Blocked)
    return { status: spec.status, fields: spec.fields, isHistory: spec.isHistory }

  const backoffs = currentBackoffs(snapshot)
  const isRecent = ({ retryAt }: StoredBackoff): boolean => now < retryAt + FORGOTTEN_AFTER
  const refused = backoffs.filter(isRecent).flatMap(({ member }) => member ?? [])
  const failedCreates = reservation.backoffs
    .filter(isRecent)
    .flatMap((one) => one.failedCreate ?? [])
  const context = { now, reserved, refused, failedCreates, seed }
  const rollout = { ...controller.observe(object, spec, context), ...context, object, spec }
  const { decision, status: decided } = runBudget(controller, rollout, backoffs)
  const status = controller.explain?.(rollout, decided) ?? decided
  const { finalizer, dependents, verifyAdmission } = controller
  // Members that are named as they are needed come from one template, so one refusal speaks for all.
  const areAlike = typeof rollout.policy.spares === 'function'
  return {
    status,
    rollout,
    fields: controller.statusFields?.(rollout, status),
    poll: status.poll || isMoving(status),
    finalizer: finalizer && 'held',
    prerequisites: [
      ...(finalizer && object.owner ? setFinalizer(object.owner, finalizer.name, true) : []),
      ...(controller.prerequisites?.(rollout, decision) ?? []),
    ],
    moves: decision.moves.map((move) => {
      const isCreate = move.action === 'create'
      return {
        move,
        write: () => controller.write(rollout, move),
        holds: isCreate && areAlike ? { revision: move.revision } : { member: move.member },
        verifyAdmission:
          isCreate && verifyAdmission ? (reply) => verifyAdmission(rollout, reply) : undefined,
      }
    }),
    housekeeping: controller.housekeeping?.(rollout, decision),
    dependents: dependents && { format: dependents, list: dependents.list(rollout, decision) },
  }
}

/** An edit may have been the fix, so a backoff holds only for the generation that ran into it. */
export function currentBackoffs({ object, reservation }: Snapshot): StoredBackoff[] {
  const generation = object.owner?.metadata.generation
  return reservation.backoffs.filter((backoff) => (backoff.generation ?? generation) === generation)
}

/** The finalizer goes last: when nothing is left to clean up, and no move can land to add more. */
function planDeletion(
  { finalizer }: RolloutController,
  { object, reservation, at: now }: Snapshot,
  reserved: ReservedMove[],
): ObjectPlan {
  const { owner } = object
  if (!finalizer || !owner || !hasFinalizer(owner.metadata, finalizer.name)) return {}
  const cleanup = finalizer.cleanup(object, now)
  // `--cascade=foreground` takes the Lease first, with its list of moves. Once the collector has
  // finished, the Lease is reset, and whatever it may have listed is waited out.
  const isCollecting = reservation.state === 'absent' && isDeletedInForeground(owner.metadata)
  const resetEnd = findResetEnd(reservation, now)
  const mayHaveLostMoves = isCollecting || resetEnd !== undefined
  const isOver = cleanup === 'done' && reserved.length === 0 && !mayHaveLostMoves
  const { writes = [], holders: awaited = [] } = cleanup === 'done' ? {} : cleanup
  const holders: Holder[] = [
    ...awaited,
    ...reserved.map(
      ({ action, member, lapsesAt }): Holder => ({
        member,
        state: 'starting',
        reason: `is reserved for ${action}`,
        until: lapsesAt,
      }),
    ),
  ]
  const causes: Cause[] = [
    { type: 'BeingDeleted' },
    ...(mayHaveLostMoves ? [{ type: 'ReservationLost', until: resetEnd } as const] : []),
    ...(holders.length > 0 ? [{ type: 'Holders', holders } as const] : []),
  ]
  const housekeeping: PlannedWrite[] = isOver ? setFinalizer(owner, finalizer.name, false) : writes
  const status = makeStatus({
    verdict: housekeeping.length > 0 ? 'Progressing' : 'Waiting',
    reason: 'Deleting',
    causes,
    holders,
    nextDeadline: earliest([resetEnd, ...holders.map(({ until }) => until)]),
  })
  return { finalizer: 'cleaning-up', housekeeping, status, poll: isCollecting || isMoving(status) }
}

/** Whether members are on their way up or down, which only reading again can follow. */
function isMoving({ verdict, holders }: Status): boolean {
  const isOnItsWay = ({ state, until }: Holder): boolean =>
    state !== 'soaking' &&
    state !== 'available' &&
    (until !== undefined || (state === 'starting' && verdict === 'Failed'))
  return verdict === 'Progressing' || holders.some(isOnItsWay)
}
