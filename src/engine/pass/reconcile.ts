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
import { next, nextWork } from './next.ts'
import { type ObjectPlan, planObject } from './plan.ts'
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
  const end = async (last: Snapshot, plan: ObjectPlan, isUnfinished: boolean): Promise<Result> => {
    const ending = { isUnfinished, failed: writes.failed, hasWritten: writes.landed > 0 }
    const [result] = await Promise.all([
      finish(pass, last, plan, ending),
      reservation.release(last.object),
    ])
    return result
  }

  let snapshot: Snapshot | undefined = first
  let round = 0
  let mayReadAgain: boolean | undefined
  while (snapshot) {
    const { object }: Snapshot = snapshot
    const id = `${pass.id}.${++pass.tally.rounds}`
    const plan = planObject(snapshot, id)
    const work = remainingWork(plan, writes.failed)
    const facts = { ...describeWork(snapshot, plan, work), hasLeaseFailed: writes.hasLeaseFailed }
    const isObserved = whyObserved(snapshot, sources.site) !== undefined
    mayReadAgain ??= !isObserved && nextWork(facts) !== undefined && pass.rereads.admit(snapshot)
    const step = next({
      ...facts,
      isObserved,
      mayReadAgain,
      round,
      isStale: runtime.now() - snapshot.at > STALE_AFTER,
      hasQuota: quota.forWrites > 0,
      isOverdrawn: quota.isOverdrawn(runtime.now()),
    })

    const before = writes.mark()
    let attempts: Attempt[] = []
    const sent: SentWrite[] = []
    switch (step) {
      case 'observe':
        return { status: plan.status, isObserved: true }
      case 'defer':
        throw quotaSpent()
      case 'finish':
      case 'pause':
        return end(snapshot, plan, step === 'pause')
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
        const send = async (write: OutgoingWrite): Promise<Outcome> => {
          const outcome = await writes.send(write)
          sent.push({ write, outcome })
          return outcome
        }
        await pass.recorder?.beforeWriting([...work.prerequisites, ...work.housekeeping])
        attempts = await sendWork({ id, pass, snapshot, reservation, send }, { ...work, moves })
        break
      }
    }

    // Writes that failed changed nothing, so the snapshot stands, and there is less work in it.
    if (writes.haveAllFailedSince(before)) continue
    round++
    // Moves that were due and not made have lost the reservation to another pass.
    const isPlain =
      step === 'write' && work.prerequisites.length === 0 && (attempts[0] || !work.moves[0])
    const advanced: Snapshot | undefined = isPlain
      ? applyWrites(snapshot, { attempts, sent }, reservation, runtime.now())
      : undefined
    if (!advanced && !mayReadAgain) {
      // The plan is from before these writes. If one was refused, its status would hide that.
      const isRefused = attempts.some(({ outcome }) => outcome.result === 'refused')
      return end(snapshot, isRefused ? {} : plan, true)
    }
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

interface SentWrite {
  write: OutgoingWrite
  outcome: Outcome
}

/**
 * The snapshot with this round's own writes applied, which saves listing every member again. It is as
 * safe as a new one: if any other pass has reserved a move since, this one's next attempt conflicts.
 */
function applyWrites(
  snapshot: Snapshot,
  { attempts, sent }: { attempts: Attempt[]; sent: SentWrite[] },
  { stored }: Reservation,
  now: number,
): Snapshot | undefined {
  const { controller } = snapshot
  const listLanded = <T extends { outcome: Outcome }>(all: T[]): (T & { reply: string })[] =>
    all.flatMap((one) =>
      one.outcome.result === 'landed' ? [{ ...one, reply: one.outcome.text }] : [],
    )
  const [moves, housekeeping] = [listLanded(attempts), listLanded(sent)]
  const landed = moves.length + housekeeping.length
  const isKnown =
    landed > 0 && landed === attempts.length + sent.length && now - snapshot.at <= STALE_AFTER
  if (!isKnown || !isRolloutController(controller)) return undefined
  const moved = moves[0] ? controller.applyMoves?.(snapshot.object, moves) : snapshot.object
  const object =
    moved && housekeeping[0] ? controller.applyHousekeeping?.(moved, housekeeping) : moved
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
