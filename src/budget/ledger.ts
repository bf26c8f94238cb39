import { type Census, count } from './counts.ts'
import type { Goal } from './goal.ts'
import { listHolds } from './holders.ts'
import { compareIds } from './order.ts'
import type { Ledger, Move, State } from './types.ts'
import { judge } from './verdict.ts'
import { listSome, plural } from './words.ts'

const STATES: State[] = ['available', 'soaking', 'starting', 'unknown', 'down', 'failed']

export function writeLedger(census: Census, goal: Goal, moves: Move[]): Ledger {
  const { policy, floor, ceiling, available, total, notes } = census
  const holds = listHolds(census, goal)
  const { verdict, reason, detail, waysOut } = judge(census, goal, holds, moves)
  const abandoned = census.abandoned.map((seat) => seat.member.id).sort(compareIds)
  const updated = count(
    census.current,
    ({ state, member }) => state !== 'failed' && member.health !== 'unreachable',
  )

  const sentences = [
    `${updated} of ${plural(policy.target, policy.noun ?? 'member')} ${policy.outcome ?? 'updated'}, ${available} available (floor ${floor}, ceiling ${ceiling}).`,
    detail.trim(),
    ...(verdict === 'Complete' ? [] : notes),
    abandoned.length > 0 && `Abandoned while still being deleted: ${listSome(abandoned, String)}.`,
    waysOut.length > 0 && `Way out: ${waysOut.join(', or ')}.`,
  ]
  return {
    verdict,
    reason,
    message: sentences.filter(Boolean).join(' '),
    revision: policy.revision,
    target: policy.target,
    maxUnavailable: census.maxUnavailable,
    maxSurge: census.maxSurge,
    partition: census.partition,
    floor,
    ceiling,
    available,
    total,
    room: { down: Math.max(0, available - floor), up: Math.max(0, ceiling - total) },
    tally: tally(census),
    holders: holds.map(({ member, state, reason, until }) => ({ member, state, reason, until })),
    abandoned,
    notes,
    waysOut,
    nextDeadline: earliest([
      ...holds.map((hold) => hold.until),
      ...census.refused.map((r) => r.retryAt),
    ]),
  }
}

/** The ledger of a rollout that the budget has no say in: it is invalid, queued or over. */
export function bareLedger(verdict: Ledger['verdict'], reason: string, message: string): Ledger {
  return {
    verdict,
    reason,
    message,
    revision: '',
    target: 0,
    maxUnavailable: 0,
    maxSurge: 0,
    partition: 0,
    floor: 0,
    ceiling: 0,
    available: 0,
    total: 0,
    room: { down: 0, up: 0 },
    tally: [],
    holders: [],
    abandoned: [],
    notes: [],
    waysOut: [],
  }
}

function tally(census: Census): Ledger['tally'] {
  const rows: Ledger['tally'] = []
  for (const standing of ['current', 'outdated', 'unwanted'] as const) {
    const seats = Object.groupBy(census[standing], (seat) => seat.state)
    for (const state of STATES) rows.push({ standing, state, count: seats[state]?.length ?? 0 })
  }
  rows.push({ standing: 'unwanted', state: 'leaving', count: census.leaving.length })
  return rows.filter((row) => row.count > 0)
}

/** The first of some deadlines, any of which may be absent. */
export function earliest(times: readonly (number | undefined)[]): number | undefined {
  const first = times.reduce<number>(
    (soonest, time) => Math.min(soonest, time ?? Infinity),
    Infinity,
  )
  return first < Infinity ? first : undefined
}
