/** Decides whether an op may run now, and describes its sandboxes to the budget. */
import {
  Blocked,
  classifyState,
  Failure,
  invalidSpec,
  kubectl,
  type Member,
  type Observation,
  type ObserveContext,
  type Observed,
  type Policy,
  remedy,
  scaleAmount,
} from '../../engine/contract/index.ts'
import { classifySandboxes, DEADLINE_EXCEEDED, type OpTarget, toMember } from './classify.ts'
import { recallEnd } from './history.ts'
import { type LostSandbox, listLost } from './latch.ts'
import { isFinished, type OpSpec, qualifiedName } from './op.ts'
import type { LoadedOp } from './read.ts'
import { UPSTREAM } from './schema.ts'
import { MOST_IN_FLIGHT, nothingTried, type Tried } from './tried.ts'

/** Further back in a queue, an op names the one before it, so that a turn rewrites only a few statuses. */
const NAMING_THE_HEAD = 3

export type RunnableOp = OpSpec & { tried: Tried }

export interface OpObservation extends Observation {
  /** Every sandbox that the op selects or has started, skipped ones included. */
  targets: OpTarget[]
  lost: LostSandbox[]
}

export type ObservedOp = Observed<LoadedOp, RunnableOp, OpObservation>

export function parse({ op, queue, sandboxes }: LoadedOp): RunnableOp | Blocked {
  const [first = op] = queue
  if (isFinished(op)) return new Blocked(recallEnd(op), { isHistory: true })
  const { spec, tried = nothingTried(op.metadata) } = op
  if (spec instanceof Failure) {
    const invalid = invalidSpec(op, spec, { noun: 'sandboxes' })
    const remedies = [remedy('ReplaceOp', { command: kubectl('delete', op) })]
    return op.isBeyondRepair ? new Blocked({ ...invalid.status, remedies }) : invalid
  }
  if (tried instanceof Failure) return invalidSpec(op, tried, { noun: 'sandboxes' })
  if (first !== op) {
    const place = queue.indexOf(op)
    const ahead = place > NAMING_THE_HEAD ? (queue[place - 1] ?? first) : first
    return new Blocked({
      verdict: 'Waiting',
      reason: 'Queued',
      causes: [{ type: 'Queued', ahead: qualifiedName(ahead) }],
      remedies: [remedy('AwaitOp'), remedy('DeleteOp', { command: kubectl('delete', ahead) })],
    })
  }
  if (sandboxes) return { ...spec, tried }
  return new Blocked({
    verdict: 'Stalled',
    reason: 'NoSandboxKind',
    causes: [{ type: 'NoSandboxKind', group: UPSTREAM }],
    remedies: [remedy('InstallAgents')],
  })
}

export function observe(
  { op, queue, sandboxes = [] }: LoadedOp,
  spec: RunnableOp,
  { now }: ObserveContext,
): OpObservation {
  const seen = classifySandboxes(op, spec, sandboxes, queue.slice(1))
  const present = seen.flatMap((target) => toMember(target, op, now) ?? [])
  const { maxUnavailable, maxFailures, progressDeadline, paused } = spec
  const policy: Policy = {
    target: present.length,
    maxUnavailable: Math.min(scaleAmount(maxUnavailable, present.length || 1), MOST_IN_FLIGHT),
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
    present.filter((member) => classifyState(member, policy, now) === 'failed').map(({ id }) => id),
  )
  const targets = seen.map((target): OpTarget => {
    const isOverdue = target.stage === 'updating' && failed.has(target.sandbox.metadata.name)
    return isOverdue ? { ...target, stage: 'failed', why: DEADLINE_EXCEEDED } : target
  })
  const lost = listLost(spec.tried, targets)
  const members = [...present, ...lost.map(toFailedMember)]
  return { members, policy: { ...policy, target: members.length }, targets, lost }
}

function toFailedMember({ id, detail }: LostSandbox): Member {
  return { id, detail, standing: 'current', health: 'failed', since: 0, changedAt: 0 }
}
