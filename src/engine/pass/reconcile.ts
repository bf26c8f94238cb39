/** Brings one object as far as it can go now: plan, take the next step, look again, and at last report. */
import { hasCode } from '../../kube/errors.ts'
import { isRolloutController } from '../contract/controller.ts'
import type { Attempt } from '../reservation/backoff.ts'
import { Reservation } from '../reservation/reservation.ts'
import type { Outcome, OutgoingWrite } from '../writer.ts'
import type { PassContext } from './context.ts'
import { finish, type Result } from './finish.ts'
import { whyObserved } from './mode.ts'
import { sendWork } from './moves.ts'
import { next } from './next.ts'
import { planObject } from './plan.ts'
import { quotaSpent } from './quota.ts'
import { readAgain, type Snapshot, STALE_AFTER } from './snapshots.ts'
import { describeWork, remainingWork } from './work.ts'
import { WriteLog } from './write-log.ts'

/** Undefined if the object has gone. Throws if a read fails, or if the quota cannot cover a start. */
export async function reconcile(pass: PassContext, first: Snapshot): Promise<Result | undefined> {
  const { quota, runtime, sources } = pass
  pass.writer.forgetConflicts()
  const writes = new WriteLog(pass)
  const reservation = new Reservation(first.controller, first.reservation, {
    reader: sources.cluster,
    now: runtime.now,
    send: (write) => writes.sendLease(write),
    sendQuietly: (write) => pass.writer.send(write),
  })

  let snapshot: Snapshot | undefined = first
  let round = 0
  while (snapshot) {
    const { object }: Snapshot = snapshot
    const id = `${pass.id}.${++pass.tally.rounds}`
    const plan = planObject(snapshot, id)
    const work = remainingWork(plan, writes.failed)
    const step = next({
      ...describeWork(snapshot, plan, work),
      isObserved: whyObserved(snapshot, sources.site) !== undefined,
      hasLeaseFailed: writes.hasLeaseFailed,
      round,
      isStale: runtime.now() - snapshot.at > STALE_AFTER,
      hasQuota: quota.forWrites > 0,
      isOverdrawn: quota.isOverdrawn(runtime.now()),
    })

    const before = writes.mark()
    let attempts: Attempt[] = []
    switch (step) {
      case 'observe':
        return { status: plan.status, isObserved: true }
      case 'defer':
        throw quotaSpent()
      case 'finish':
      case 'pause': {
        const ending = {
          isUnfinished: step === 'pause',
          failed: writes.failed,
          hasWritten: writes.landed > 0,
        }
        const [result] = await Promise.all([
          finish(pass, snapshot, plan, ending),
          reservation.release(object),
        ])
        return result
      }
      case 'read-again':
        break
      case 'reset-reservation':
        await reservation.reset(object)
        break
      case 'open-reservation':
      case 'close-reservation':
        await reservation.touch(object)
        break
      case 'write': {
        const moves = writes.hasLeaseFailed ? [] : work.moves
        const send = (write: OutgoingWrite): Promise<Outcome> => writes.send(write)
        attempts = await sendWork({ id, pass, snapshot, reservation, send }, { ...work, moves })
        break
      }
    }

    // Writes that failed changed nothing, so the snapshot stands, and there is less work in it.
    if (writes.haveAllFailedSince(before)) continue
    round++
    const isOnlyMoves = work.prerequisites.length + work.housekeeping.length === 0
    const advanced: Snapshot | undefined = isOnlyMoves
      ? applyMoves(snapshot, attempts, reservation, runtime.now())
      : undefined
    try {
      snapshot = advanced ?? (await lookAgain(pass, snapshot, reservation))
    } catch (error) {
      // A pass that got somewhere is not too costly. The next goes on from there.
      if (hasCode(error, 'QuotaSpent') && writes.landed > 0) return { isUnfinished: true }
      throw error
    }
  }
  return undefined
}

/**
 * The snapshot with this pass's own moves applied, which saves listing every member again. It is as
 * safe as a new one: if any other pass has reserved a move since, this one's next attempt conflicts.
 */
function applyMoves(
  snapshot: Snapshot,
  attempts: Attempt[],
  { stored }: Reservation,
  now: number,
): Snapshot | undefined {
  const { controller } = snapshot
  const landed = attempts.flatMap(({ move, outcome }) =>
    outcome.result === 'landed' ? [{ move, reply: outcome.text }] : [],
  )
  const isKnown =
    landed.length > 0 && landed.length === attempts.length && now - snapshot.at <= STALE_AFTER
  const object =
    isKnown && isRolloutController(controller)
      ? controller.applyMoves?.(snapshot.object, landed)
      : undefined
  return object && { ...snapshot, object, reservation: stored }
}

async function lookAgain(
  { sources, runtime }: PassContext,
  before: Snapshot,
  reservation: Reservation,
): Promise<Snapshot | undefined> {
  if (isRolloutController(before.controller)) await reservation.refresh(before.object)
  return readAgain({ ...sources, now: runtime.now() }, before, reservation.stored)
}
