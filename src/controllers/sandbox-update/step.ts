import { bareLedger, decide, type Policy, plural, stateOf } from '../../budget/index.ts'
import type { Action, Plan, Turn } from '../../engine/contract/controller.ts'
import { withRejections } from '../../engine/status/conditions.ts'
import { DEADLINE_EXCEEDED, memberOf, type Target, targetsOf } from './classify.ts'
import {
  countersOf,
  explain,
  finishedLedger,
  isOver,
  queuedLedger,
  stalledLedger,
} from './ledger.ts'
import { hasFinalizer, isFinished, type Op, type Settings } from './op.ts'
import type { OpSubject } from './read.ts'
import { isStartedBy } from './sandbox.ts'
import { SANDBOXES, UPSTREAM } from './schema.ts'
import { heldStatus, runningStatus } from './status.ts'
import { noteResult, patchResumed, release, setFinalizer, start } from './writes.ts'

export function step(subject: OpSubject, turn: Turn): Plan {
  const { op, queue, sandboxes } = subject
  const { settings } = op
  const [first = op, ...behind] = queue
  const hold = (ledger: NonNullable<Plan['ledger']>): Plan => ({
    ledger,
    status: heldStatus(op, ledger, turn.now),
  })

  if (op.metadata.deletionTimestamp) return cleanUp(subject, turn)
  if (isFinished(op)) return { ledger: finishedLedger(op) }
  if ('problem' in settings)
    return hold(stalledLedger('InvalidSpec', settings.problem, 'correct the op, or replace it'))
  if (first !== op) return hold(queuedLedger(first))
  if (!sandboxes) {
    const problem = `This cluster does not serve Sandboxes of ${UPSTREAM}`
    return hold(stalledLedger('NoSandboxKind', problem, 'install OpenKruise Agents'))
  }
  return run(op, settings, targetsOf(op, settings, sandboxes, behind), turn)
}

function run(op: Op, settings: Settings, seen: Target[], turn: Turn): Plan {
  const { now, granted, refused, rejected } = turn
  const members = seen.flatMap((target) => memberOf(target, op, now) ?? [])
  const policy = policyOf(op, settings, members.length)
  const decision = decide({ members, policy, granted, refused, now })

  const failed = new Set(
    members.filter((member) => stateOf(member, policy, now) === 'failed').map(({ id }) => id),
  )
  const targets = seen.map((target): Target => {
    const isOverdue = target.stage === 'updating' && failed.has(target.sandbox.metadata.name)
    return isOverdue ? { ...target, stage: 'failed', why: DEADLINE_EXCEEDED } : target
  })
  const byName = new Map(targets.map((target) => [target.sandbox.metadata.name, target]))
  const upkeep = targets.flatMap((target) =>
    target.stage === 'resumed' && !settings.paused
      ? [patchResumed(target, op, settings, now)]
      : noteResult(target, op, now),
  )

  const explained = explain(decision.ledger, targets, settings)
  const ledger = isOver(explained) ? explained : withRejections(explained, rejected)
  const isOwed = ({ name }: Action): boolean =>
    !rejected.some(({ write }) => write.resource === SANDBOXES && write.name === name)
  return {
    ledger,
    prepare: setFinalizer(op, true),
    moves: decision.moves.map((move) => ({
      move,
      get write(): Action {
        return start(byName.get(move.member) as Target, op, settings, now)
      },
    })),
    upkeep,
    // A finished op is never looked at again, so its last labels and events come first.
    status: isOver(ledger) && upkeep.some(isOwed) ? undefined : runningStatus(op, ledger, now),
    poll: ledger.verdict === 'Failed' && countersOf(ledger).updatingReplicas > 0,
  }
}

function policyOf(op: Op, settings: Settings, target: number): Policy {
  const { maxUnavailable, maxFailures, progressDeadline, paused } = settings
  return {
    target,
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
}

/** Nothing is rolled back. The finalizer stays while a mark is left, or a start may yet land. */
function cleanUp({ op, sandboxes = [] }: OpSubject, { granted, rejected, now }: Turn): Plan {
  if (!hasFinalizer(op)) return {}
  const marked = sandboxes.filter((sandbox) => isStartedBy(sandbox, op))
  const left = marked.length + granted.length
  const message = `Being deleted, with ${plural(left, 'sandbox')} left to release.`
  const ledger = withRejections(bareLedger('Progressing', 'Deleting', message), rejected)
  return {
    ledger,
    upkeep: left > 0 ? marked.map(release) : setFinalizer(op, false),
    status: rejected.length > 0 ? heldStatus(op, ledger, now) : undefined,
  }
}
