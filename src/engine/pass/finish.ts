/** The end of a pass over one object: its status is stored, with whatever failed on the way. */
import type { Failure } from '../../kube/errors.ts'
import { describeWrite } from '../../kube/write.ts'
import type { Publication } from '../notify/recorder.ts'
import {
  continuing,
  isWriteError,
  type RequestError,
  readError,
  stallsAt,
  withError,
  writeError,
} from '../status/errors.ts'
import { eventTarget, openStatusStore, type StatusTarget, statusWrite } from '../status/publish.ts'
import type { StatusUpdate } from '../status/record.ts'
import type { PassContext } from './context.ts'
import { whyObserved } from './mode.ts'
import type { ObjectPlan } from './plan.ts'
import type { Snapshot } from './snapshots.ts'
import type { FailedWrites } from './work.ts'

export interface Result extends Publication {
  isObserved?: boolean
  /** Something is under way that only reading again can follow. */
  poll?: boolean
  /** There is more to do at once. */
  isUnfinished?: boolean
}

interface Ending {
  isUnfinished: boolean
  failed: FailedWrites
  hasWritten: boolean
}

export async function finish(
  pass: PassContext,
  snapshot: Snapshot,
  plan: ObjectPlan,
  ending: Ending,
): Promise<Result> {
  const { isUnfinished } = ending
  const { status: own, fields, poll } = plan
  if (!own || plan.isHistory || (own.isFinal && isUnfinished))
    return { status: own, poll, isUnfinished, isOver: plan.isHistory, isUnstored: !plan.isHistory }

  const now = snapshot.at
  const error = own.isFinal ? undefined : findWriteError(snapshot, plan, ending, now)
  const status = error ? withError(own, error, now) : own
  const stored = await store(pass, snapshot, { status, fields, error }, now)
  return {
    ...stored,
    status,
    poll: poll || stored.poll,
    isUnfinished: isUnfinished || stored.isUnfinished,
    isOver: own.isFinal,
  }
}

/** Gives an object that could not be read, or planned for, that failure as its status. */
export async function finishUnread(
  pass: PassContext,
  target: StatusTarget,
  failure: Failure,
): Promise<Result> {
  if (whyObserved(target, pass.sources.site)) return { isObserved: true }
  const now = pass.runtime.now()
  const error = continuing(readError(failure, now), openStatusStore(target).record.error)
  const status = withError(undefined, error, now)
  const hasLasted = now >= stallsAt(error)
  return {
    status,
    ...(await store(pass, target, { status: hasLasted ? status : undefined, error }, now)),
  }
}

/** Rejected writes come first, and then by name, so that every pass reports the same one. */
function findWriteError(
  target: StatusTarget,
  { failedCheck }: ObjectPlan,
  { failed, isUnfinished, hasWritten }: Ending,
  now: number,
): RequestError | undefined {
  const stored = openStatusStore(target).record.error
  const rank = ([description, { failure }]: [string, { failure: Failure }]): string =>
    `${failure.kind} ${description}`
  const [, first = failedCheck] = [...failed].sort((a, b) => (rank(a) < rank(b) ? -1 : 1))[0] ?? []
  if (first) return continuing(writeError(first.write, first.failure, now), stored)
  // A pass that got no write through has not shown that the error is over.
  return stored && isWriteError(stored) && isUnfinished && !hasWritten ? stored : undefined
}

async function store(
  pass: PassContext,
  target: StatusTarget,
  update: StatusUpdate,
  now: number,
): Promise<Result> {
  const poll = update.error !== undefined && now < stallsAt(update.error)
  const write = statusWrite(target, update, now)
  const outcome = write && (await pass.writer.send(write))
  if (!write || !outcome) return { poll }
  if (outcome.result === 'landed') return { poll, reply: outcome.text }
  if (outcome.result !== 'refused') return { poll, isUnfinished: true, isUnstored: true }

  // The status cannot say what is wrong, so an event does, and also says why the status cannot.
  pass.log(describeWrite(write), outcome.message)
  const own = writeError(write, outcome.failure, now)
  const { reason } = update.error ?? own
  const message = [update.error?.message, own.message].filter(Boolean).join(' ')
  const isTransient = outcome.failure.kind === 'transient'
  // Nothing can record how long this has lasted, so even an error that may pass is told of.
  if (outcome.failure.code !== 'Unreachable')
    await pass.writer.emitOnce(
      { about: eventTarget(target.object), type: 'Warning', reason, message },
      write.on,
    )
  return { poll: poll || isTransient }
}
