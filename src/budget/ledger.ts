/** Writes a decision's ledger: its figures, its verdict, and who holds the budget. */
import { type Counts, count } from './counts.ts'
import { listHolds, toHolder } from './holders.ts'
import type { Reckoning } from './moves.ts'
import { compareIds } from './order.ts'
import { composeMessage, describeBudgetCause, describeRemedy } from './prose.ts'
import type { BudgetCause, Figures, Ledger, State } from './types.ts'
import { judge } from './verdict.ts'

const STATES: State[] = ['available', 'soaking', 'starting', 'unknown', 'down', 'failed']

export function writeLedger(reckoning: Reckoning): Ledger {
  const { counts, goal } = reckoning
  const { policy, floor, ceiling, available, total, notes, noun } = counts
  const { target, outcome = 'updated' } = policy
  const holds = listHolds(counts, goal)
  const { verdict, reason, causes: details, remedies } = judge(reckoning, holds)
  const abandoned = counts.abandoned.map(({ member }) => member.id).sort(compareIds)
  const updated = count(
    counts.current,
    ({ state, member }) => state !== 'failed' && member.health !== 'unreachable',
  )
  const causes: BudgetCause[] = [
    { type: 'Progress', updated, target, noun, outcome, available, floor, ceiling },
    ...details,
    ...(verdict === 'Complete' ? [] : notes),
    ...(abandoned.length > 0 ? [{ type: 'Abandoned', members: abandoned } as const] : []),
  ]
  const waysOut = remedies.map(describeRemedy)
  return {
    verdict,
    reason,
    causes,
    remedies,
    message: composeMessage(causes.map(describeBudgetCause), waysOut),
    revision: policy.revision,
    target,
    maxUnavailable: counts.maxUnavailable,
    maxSurge: counts.maxSurge,
    partition: counts.partition,
    floor,
    ceiling,
    available,
    total,
    room: { down: Math.max(0, available - floor), up: Math.max(0, ceiling - total) },
    tally: tally(counts),
    holders: holds.map(toHolder),
    abandoned,
    notes: notes.map(describeBudgetCause),
    waysOut,
    nextDeadline: earliest([
      ...holds.map((hold) => hold.until),
      ...counts.refused.map(({ retryAt }) => retryAt),
    ]),
  }
}

/** What stands in for figures that are not known. */
export function blankFigures(): Figures {
  return {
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
  }
}

/** A ledger with a message and nothing else, for a rollout that the budget has no say in. */
export function bareLedger(verdict: Ledger['verdict'], reason: string, message: string): Ledger {
  return {
    verdict,
    reason,
    causes: [],
    remedies: [],
    message,
    ...blankFigures(),
    holders: [],
    abandoned: [],
    notes: [],
    waysOut: [],
  }
}

function tally(counts: Counts): Ledger['tally'] {
  const rows: Ledger['tally'] = []
  for (const standing of ['current', 'outdated', 'unwanted'] as const) {
    const members = Object.groupBy(counts[standing], (one) => one.state)
    for (const state of STATES) rows.push({ standing, state, count: members[state]?.length ?? 0 })
  }
  rows.push({ standing: 'unwanted', state: 'leaving', count: counts.leaving.length })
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
