/** Decides whether an op may run now, and describes its sandboxes to the budget. */
import {
  Blocked,
  classifyState,
  Failure,
  invalidSpec,
  kubectl,
  type Observation,
  type ObserveContext,
  type Observed,
  type Policy,
  remedy,
} from '../../engine/contract/index.ts'
import { classifySandboxes, DEADLINE_EXCEEDED, type OpTarget, toMember } from './classify.ts'
import { recallEnd } from './history.ts'
import { isFinished, type OpSpec, qualifiedName } from './op.ts'
import type { LoadedOp } from './read.ts'
import { UPSTREAM } from './schema.ts'

export interface OpObservation extends Observation {
  /** Every sandbox that the op selects or has started, skipped ones included. */
  targets: OpTarget[]
}

export type ObservedOp = Observed<LoadedOp, OpSpec, OpObservation>

export function parse({ op, queue, sandboxes }: LoadedOp): OpSpec | Blocked {
  const [first = op] = queue
  if (isFinished(op)) return new Blocked(recallEnd(op), { isHistory: true })
  if (op.spec instanceof Failure) return invalidSpec(op, op.spec, { noun: 'sandboxes' })
  if (first !== op) {
    return new Blocked({
      verdict: 'Waiting',
      reason: 'Queued',
      causes: [{ type: 'Queued', ahead: qualifiedName(first) }],
      remedies: [remedy('AwaitOp'), remedy('DeleteOp', { command: kubectl('delete', first) })],
    })
  }
  if (sandboxes) return op.spec
  return new Blocked({
    verdict: 'Stalled',
    reason: 'NoSandboxKind',
    causes: [{ type: 'NoSandboxKind', group: UPSTREAM }],
    remedies: [remedy('InstallAgents')],
  })
}

export function observe(
  { op, queue, sandboxes = [] }: LoadedOp,
  spec: OpSpec,
  { now }: ObserveContext,
): OpObservation {
  const seen = classifySandboxes(op, spec, sandboxes, queue.slice(1))
  const members = seen.flatMap((target) => toMember(target, op, now) ?? [])
  const { maxUnavailable, maxFailures, progressDeadline, paused } = spec
  const policy: Policy = {
    target: members.length,
    maxUnavailable,
    maxFailures,
    progressDeadline,
    paused,
    rounding: 'up',
    update: 'in-place',
    spares: [],
    revision: op.metadata.name,
    noun: 'sandbox',
    outcome: 'updated or in flight',
  }
  const failed = new Set(
    members.filter((member) => classifyState(member, policy, now) === 'failed').map(({ id }) => id),
  )
  const targets = seen.map((target): OpTarget => {
    const isOverdue = target.stage === 'updating' && failed.has(target.sandbox.metadata.name)
    return isOverdue ? { ...target, stage: 'failed', why: DEADLINE_EXCEEDED } : target
  })
  return { members, policy, targets }
}
