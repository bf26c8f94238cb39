import { startingRoom } from './add.ts'
import { REFUSED, type Seat } from './classify.ts'
import type { Census } from './counts.ts'
import { type Goal, rollingGoal } from './goal.ts'
import type { Hold } from './holders.ts'
import { compareIds } from './order.ts'
import type { Move, Verdict } from './types.ts'
import { describeHolder, listSome, plural } from './words.ts'

export interface Judgement {
  verdict: Verdict
  reason: string
  /** What follows the figures in the ledger's message. */
  detail: string
  waysOut: string[]
}

/** The first rule that applies decides. */
export function judge(census: Census, goal: Goal, holds: Hold[], moves: Move[]): Judgement {
  const { policy, refused } = census
  const remaining = rollingGoal(census)
  const hasWork = Object.values(remaining).some((left) => left > 0) || census.unwanted.length > 0

  if (census.stopped) return tooManyFailures(census)
  if (!hasWork && holds.length === 0 && moves.length === 0) return complete(census)

  const refusal = refused.find(({ member }) => !member)
  if (refusal) {
    const what = refusal.revision
      ? `Creating a ${policy.noun ?? 'member'} was refused`
      : 'Every move is held'
    return stalled(REFUSED, `${what}: ${refusal.message}.`, [RETRIED])
  }
  if (policy.paused && hasWork) {
    return {
      verdict: 'Paused',
      reason: 'Paused',
      detail: `Paused. ${describe(holds)}`,
      waysOut: ['resume the rollout'],
    }
  }
  if (moves.length > 0 || holds.some((hold) => hold.outlook === 'moving')) {
    return { verdict: 'Progressing', reason: 'Progressing', detail: describe(holds), waysOut: [] }
  }
  const refusedMembers = holds.filter((hold) => hold.cause === REFUSED)
  if (refusedMembers.length > 0) return stalled(REFUSED, describe(refusedMembers), [RETRIED])

  const awaited = holds.filter((hold) => hold.outlook === 'waiting')
  if (!awaited[0]) return blocked(census, goal, holds)
  const stuck = holds.filter((hold) => hold.outlook === 'stuck' && !hold.gated)
  return {
    verdict: 'Waiting',
    reason: awaited[0].cause,
    detail: describe([...awaited, ...stuck]),
    waysOut: ownWaysOut(awaited),
  }
}

const RETRIED = 'remove the cause, and the move is tried again by itself'

function complete(census: Census): Judgement {
  const { failed, outdated, policy } = census
  const done = (reason: string, detail: string): Judgement => ({
    verdict: 'Complete',
    reason,
    detail,
    waysOut: [],
  })
  if (failed.length > 0)
    return done('FailuresTolerated', `Failed and written off: ${names(failed)}.`)
  if (outdated.length === 0) return done('Complete', '')
  const left = plural(outdated.length, `outdated ${policy.noun ?? 'member'}`)
  return policy.update === 'on-delete'
    ? done('OnDelete', `Left until deleted by hand: ${left}.`)
    : done('PartitionReached', `The partition keeps ${left}.`)
}

function tooManyFailures({ failed, policy }: Census): Judgement {
  return {
    verdict: 'Failed',
    reason: 'TooManyFailures',
    detail: `Stopped: ${failed.length} failed and maxFailures is ${policy.maxFailures ?? 0}: ${names(failed)}.`,
    waysOut: ['release a fix', 'return to the last good revision', 'raise maxFailures'],
  }
}

/** Nothing moves, and no clock will change that. */
function blocked(census: Census, goal: Goal, holds: Hold[]): Judgement {
  const { policy, spares, failed } = census
  const { noun = 'member' } = policy
  const toAdd = goal.addCurrent + goal.addLastGood
  const broken = holds.filter((hold) => !hold.gated)

  if (typeof policy.spares !== 'function' && toAdd > spares.length) {
    const detail = `The target needs ${plural(toAdd - spares.length, `more ${noun}`)} than there are. ${describe(broken)}`
    return stalled('NoSpare', detail, [`add a ${noun}`, 'lower the target', 'raise maxUnavailable'])
  }
  if (broken[0]) {
    const reason =
      broken[0].outlook === 'stuck' && broken[0].state === 'starting'
        ? 'NotStarting'
        : broken[0].cause
    return stalled(reason, describe(broken), [
      `repair or remove the ${noun}`,
      'release a fix',
      'raise maxUnavailable',
    ])
  }
  if (failed.length > 0) {
    const detail = `Written off, but still in the way: ${names(failed)}.`
    return stalled('MembersFailed', detail, ['release a fix', 'raise maxSurge or maxUnavailable'])
  }
  if (holds[0]) return stalled(holds[0].cause, describe(holds), ownWaysOut(holds, 'open the gate'))
  return startingRoom(census) <= 0
    ? stalled('NoRoom', `No ${noun} may be started.`, ['raise the limit on how many start at once'])
    : stalled('NoRoom', 'Floor and ceiling leave no room.', ['raise maxSurge or maxUnavailable'])
}

function stalled(reason: string, detail: string, waysOut: string[]): Judgement {
  return { verdict: 'Stalled', reason, detail, waysOut }
}

function ownWaysOut(holds: Hold[], otherwise?: string): string[] {
  return [...new Set(holds.flatMap((hold) => hold.wayOut ?? otherwise ?? []))].slice(0, 3)
}

function describe(holds: Hold[]): string {
  return holds.length > 0 ? `${listSome(holds, describeHolder, '; ')}.` : ''
}

function names(seats: Seat[]): string {
  const members = seats.map((seat) => seat.member).sort((a, b) => compareIds(a.id, b.id))
  return listSome(members, ({ id, detail }) => (detail ? `${id} (${detail})` : id))
}
