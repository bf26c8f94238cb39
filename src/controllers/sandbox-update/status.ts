import type { Ledger } from '../../budget/index.ts'
import type { Action, Notice } from '../../engine/contract/controller.ts'
import {
  conditionsOf,
  isStuck,
  LEDGER_CONDITIONS,
  newsOf,
  statusChange,
} from '../../engine/status/conditions.ts'
import { withTransitionTimes } from '../../kube/conditions.ts'
import { type Counters, countersOf, isOver } from './ledger.ts'
import type { Op } from './op.ts'
import { notice } from './writes.ts'

/** Upstream's CRD refuses a status without these. */
const NO_COUNTS = { replicas: 0, updatedReplicas: 0, updatingReplicas: 0, failedReplicas: 0 }

export function runningStatus(op: Op, ledger: Ledger, now: number): Action | undefined {
  const ending = isStuck(ledger) ? 'Failed' : 'Completed'
  return report(op, ledger, isOver(ledger) ? ending : 'Updating', countersOf(ledger), now)
}

/** Says why an op does not run, and keeps the phase and the counts that it has. */
export function heldStatus(op: Op, ledger: Ledger, now: number): Action | undefined {
  return report(op, ledger, op.status.phase || 'Pending', { ...NO_COUNTS, ...op.status }, now)
}

function report(
  op: Op,
  ledger: Ledger,
  phase: string,
  counters: Counters,
  now: number,
): Action | undefined {
  const { generation } = op.metadata
  const before = op.status.conditions ?? []
  const conditions = [
    ...withTransitionTimes(conditionsOf(ledger, generation), before, now),
    ...before.filter(({ type }) => !LEDGER_CONDITIONS.includes(type)),
  ]
  const status = { ...counters, phase, conditions, observedGeneration: generation }
  return statusChange(op.resource, op.object, status, eventsOf(op, ledger, phase))
}

/** With upstream's reasons where it has one, for tools that look for them. */
function eventsOf(op: Op, ledger: Ledger, phase: string): Notice[] {
  const about = { resource: op.resource, metadata: op.metadata }
  const news = newsOf(ledger, op.status.conditions, about).map((event) =>
    /Refused$/.test(event.reason) ? { ...event, reason: 'PatchFailed' } : event,
  )
  if (phase === op.status.phase || phase === 'Pending') return news
  const type = phase === 'Failed' ? 'Warning' : 'Normal'
  const change = notice(op, type, 'SandboxUpdateOpsPhaseChanged', `${phase}. ${ledger.message}`)
  return phase === 'Updating' && isStuck(ledger) ? [change, ...news] : [change]
}
