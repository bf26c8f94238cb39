/** Decides a ledger's verdict and reason, with the causes that show it and the ways out. */
import { startingRoom } from './add.ts'
import { type ClassifiedMember, REFUSED } from './classify.ts'
import { type Counts, isPresumedServing } from './counts.ts'
import { rollingGoal } from './goal.ts'
import { type Hold, toHolder } from './holders.ts'
import { type Reckoning, wouldMoveWith } from './moves.ts'
import { compareIds } from './order.ts'
import { type BudgetAction, budgetRemedy } from './remedies.ts'
import type { BudgetCause, Ledger, NamedMember, Policy, Remedy } from './types.ts'

/** Every reason that the budget gives. A gate brings a reason of its own. */
export const BUDGET_REASONS = [
  'Complete',
  'PartitionReached',
  'OnDelete',
  'FailuresTolerated',
  'Progressing',
  'Paused',
  'Soaking',
  'Deleting',
  'NotStarting',
  'NoReport',
  'MembersDown',
  'MembersFailed',
  'Unreachable',
  'TooManyFailures',
  'NoSpare',
  'NoRoom',
  REFUSED,
] as const

const RAISED_LIMITS: [BudgetAction, Partial<Policy>][] = [
  ['RaiseMaxSurge', { maxSurge: '200%' }],
  ['RaiseMaxUnavailable', { maxUnavailable: '100%' }],
  ['RaiseMaxStarting', { maxStarting: undefined }],
]

export type Judgement = Pick<Ledger, 'verdict' | 'reason' | 'causes' | 'remedies'>

/** The first rule that applies decides. */
export function judge(reckoning: Reckoning, holds: Hold[]): Judgement {
  const { counts, moves } = reckoning
  const { policy, refused, noun } = counts
  const remaining = rollingGoal(counts)
  const hasWork = Object.values(remaining).some((left) => left > 0) || counts.unwanted.length > 0

  if (counts.stopped) return tooManyFailures(counts)
  if (!hasWork && holds.length === 0 && moves.length === 0) return complete(counts)

  const backoff = refused.find(({ member }) => !member)
  if (backoff) {
    const error = backoff.message
    const cause: BudgetCause = backoff.revision
      ? { type: 'CreateRefused', noun, error }
      : { type: 'MovesHeld', error }
    return stalled(REFUSED, [cause], suggest(counts, 'RemoveCause'))
  }
  if (policy.paused && hasWork) {
    const causes: BudgetCause[] = [{ type: 'Paused' }, ...heldBy(holds)]
    return { verdict: 'Paused', reason: 'Paused', causes, remedies: suggest(counts, 'Resume') }
  }
  if (moves.length > 0 || holds.some((hold) => hold.outlook === 'moving'))
    return { verdict: 'Progressing', reason: 'Progressing', causes: heldBy(holds), remedies: [] }

  const refusedMembers = holds.filter((hold) => hold.cause === REFUSED)
  if (refusedMembers.length > 0)
    return stalled(REFUSED, heldBy(refusedMembers), suggest(counts, 'RemoveCause'))

  const awaited = holds.filter((hold) => hold.outlook === 'waiting')
  if (!awaited[0]) return blocked(reckoning, holds)
  const stuck = holds.filter((hold) => hold.outlook === 'stuck' && !hold.gated)
  return {
    verdict: 'Waiting',
    reason: awaited[0].cause,
    causes: heldBy([...awaited, ...stuck]),
    remedies: gateRemedies(awaited),
  }
}

function complete({ failed, outdated, noun }: Counts): Judgement {
  const done = (reason: string, ...causes: BudgetCause[]): Judgement => ({
    verdict: 'Complete',
    reason,
    causes,
    remedies: [],
  })
  if (failed.length > 0)
    return done('FailuresTolerated', {
      type: 'WrittenOff',
      failed: name(failed),
      isInTheWay: false,
    })
  if (outdated.length === 0) return done('Complete')
  const kept = { type: 'OutdatedKept', count: outdated.length, noun } as const
  return outdated.every(({ update }) => update === 'on-delete')
    ? done('OnDelete', { ...kept, by: 'on-delete' })
    : done('PartitionReached', { ...kept, by: 'partition' })
}

function tooManyFailures(counts: Counts): Judgement {
  const { maxFailures = 0 } = counts.policy
  return {
    verdict: 'Failed',
    reason: 'TooManyFailures',
    causes: [{ type: 'TooManyFailures', failed: name(counts.failed), maxFailures }],
    remedies: suggest(counts, 'ReleaseFix', 'RollBack', 'RaiseMaxFailures'),
  }
}

/** Nothing moves, and no clock will change that. */
function blocked({ situation, counts, goal }: Reckoning, holds: Hold[]): Judgement {
  const { policy, candidates, failed, noun } = counts
  const missing = goal.addCurrent + goal.addLastGood - candidates.length
  const broken = holds.filter((hold) => !hold.gated)
  const moreRoom = RAISED_LIMITS.filter(([, limits]) => wouldMoveWith(situation, limits)).map(
    ([action]) => budgetRemedy(action, noun),
  )

  // A rollout that replaces its members has no candidate until it has deleted one.
  if (
    typeof policy.spares !== 'function' &&
    missing > 0 &&
    !(broken[0] && goal.replace >= missing)
  ) {
    const causes: BudgetCause[] = [{ type: 'TooFewCandidates', missing, noun }, ...heldBy(broken)]
    return stalled('NoSpare', causes, [...suggest(counts, 'AddMember', 'LowerTarget'), ...moreRoom])
  }
  if (broken[0]) {
    const { state, cause } = broken[0]
    // A member that may still serve is only waiting for room. The one to repair is one that takes it up.
    const waiting = new Set(
      counts.outdated.filter(isPresumedServing).map(({ member }) => member.id),
    )
    const { member } = broken.find((hold) => !waiting.has(hold.member)) ?? broken[0]
    const isReleaseAtFault = counts.current.some(
      (one) => one.state !== 'available' && one.state !== 'unknown',
    )
    const fix = isReleaseAtFault ? suggest(counts, 'ReleaseFix') : []
    return stalled(state === 'starting' ? 'NotStarting' : cause, heldBy(broken), [
      { ...budgetRemedy('RepairMember', noun), member },
      ...fix,
      ...moreRoom,
    ])
  }
  if (failed.length > 0) {
    const cause: BudgetCause = { type: 'WrittenOff', failed: name(failed), isInTheWay: true }
    const remedies = [...suggest(counts, 'ReleaseFix'), ...moreRoom]
    return stalled('MembersFailed', [cause, ...heldBy(holds)], remedies)
  }
  const noRoom: BudgetCause = { type: 'NoRoom', noun, canSurge: counts.canSurge }
  if (holds[0]) {
    // Those ahead of the members at a gate may lack only room.
    const causes = [...heldBy(holds), ...(moreRoom[0] ? [noRoom] : [])]
    const remedies = [...gateRemedies(holds), ...moreRoom]
    return stalled(holds[0].cause, causes, remedies[0] ? remedies : suggest(counts, 'OpenGate'))
  }
  if (startingRoom(counts) <= 0)
    return stalled('NoRoom', [{ type: 'NoRoomToStart', noun }], suggest(counts, 'RaiseMaxStarting'))
  return stalled(
    'NoRoom',
    [noRoom],
    moreRoom[0] ? moreRoom : suggest(counts, 'RaiseMaxUnavailable'),
  )
}

function stalled(reason: string, causes: BudgetCause[], remedies: Remedy[]): Judgement {
  return { verdict: 'Stalled', reason, causes, remedies }
}

function suggest({ noun }: Counts, ...actions: BudgetAction[]): Remedy[] {
  return actions.map((action) => budgetRemedy(action, noun))
}

/** Many members wait at one gate, and its way out is given once. */
function gateRemedies(holds: Hold[]): Remedy[] {
  const remedies = holds.flatMap((hold) => hold.remedies ?? [])
  return [...new Map(remedies.map((one) => [JSON.stringify(one), one])).values()].slice(0, 3)
}

function heldBy(holds: Hold[]): BudgetCause[] {
  return holds.length > 0 ? [{ type: 'Holders', holders: holds.map(toHolder) }] : []
}

function name(members: ClassifiedMember[]): NamedMember[] {
  return members
    .map(({ member: { id, detail } }) => ({ id, detail }))
    .sort((a, b) => compareIds(a.id, b.id))
}
