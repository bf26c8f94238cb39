/** Reconciles every object in a message's scope, for as long as the request quota lasts. */
import type { Verdict } from '../../budget/index.ts'
import { Failure, toFailure } from '../../kube/errors.ts'
import { inParallel } from '../../kube/pool.ts'
import type { Cursor, Message } from '../../protocol/message.ts'
import { type Controller, isRolloutController } from '../contract/controller.ts'
import type { StatusTarget } from '../status/publish.ts'
import type { PassContext } from './context.ts'
import { finishUnread, type Result } from './finish.ts'
import { quotaSpent } from './quota.ts'
import { reconcile } from './reconcile.ts'
import { type RequeueRequest, requestRequeue } from './requeue.ts'
import { type FailedRead, readSnapshots, type Stop } from './snapshots.ts'
import type { Witness } from './witness.ts'

const TOO_COSTLY =
  'needs more subrequests than one pass has; raise `subrequests`, or on queues lower max_batch_size'

export interface Swept {
  verdicts: Partial<Record<Verdict, number>>
  observed: number
  requeues: RequeueRequest[]
  /** Where to go on, if the quota ended the sweep early. */
  cursor?: Cursor
}

export async function sweep(
  pass: PassContext,
  controllers: readonly Controller[],
  message: Message,
  witness?: Witness,
): Promise<Swept> {
  const { quota, runtime, sources } = pass
  const swept: Swept = { verdicts: {}, observed: 0, requeues: [] }
  const visits: { position: Cursor; isDone: boolean }[] = []
  let objects = 0

  try {
    await inParallel(
      readSnapshots(controllers, sources, message, message.cursor),
      quota.lanes,
      async (stop) => {
        const visit = { position: stop.position, isDone: false }
        visits.push(visit)
        // To stop at the first object, or within a group for its bytes, would only repeat the lists.
        const now = runtime.now()
        const isSpent = stop.sharesLists ? quota.isOverdue(now) : quota.isOverdrawn(now)
        if (stop.snapshot && ++objects > 1 && isSpent) throw quotaSpent()
        await visitStop(pass, stop, swept, visits.length === 1, witness)
        visit.isDone = true
      },
    )
    return swept
  } catch (error) {
    if (toFailure(error).code !== 'QuotaSpent') throw error
    const reached = visits[visits.findIndex(({ isDone }) => !isDone) - 1]
    return { ...swept, cursor: reached?.position ?? message.cursor ?? { controller: 0 } }
  }
}

/** Throws only if the quota is spent, so one object's trouble never stops the others. */
async function visitStop(
  pass: PassContext,
  { snapshot, failedRead }: Stop,
  swept: Swept,
  isFirst: boolean,
  witness: Witness | undefined,
): Promise<void> {
  const fail = async ({ where, failure: met, targets }: FailedRead): Promise<void> => {
    const failure = met.code === 'QuotaSpent' ? failAsTooCostly(pass, met, isFirst) : met
    pass.log(where, failure.message)
    // Where even this cannot be read, the log and the heartbeat are all that is left to tell.
    for (const target of await targets().catch(() => []))
      recordResult(pass, swept, target, await finishUnread(pass, target, failure))
  }
  if (failedRead) return fail(failedRead)
  if (!snapshot) return
  try {
    const result = await reconcile(pass, snapshot)
    witness?.see(snapshot, result)
    if (result) recordResult(pass, swept, snapshot, result)
  } catch (error) {
    const { kind, namespace, name } = snapshot.object
    const where = `${kind} ${[namespace, name].filter(Boolean).join('/')}`
    const { controller } = snapshot
    await fail({ controller, where, failure: toFailure(error), targets: async () => [snapshot] })
  }
}

/** If the first object spends a fresh quota, it would in every pass. It is reported and skipped, and the rest go on. */
function failAsTooCostly({ quota }: PassContext, spent: Failure, isFirst: boolean): Failure {
  if (!isFirst) throw spent
  quota.useHeldBack()
  return new Failure('rejected', TOO_COSTLY, { code: 'TooCostly' })
}

function recordResult(
  pass: PassContext,
  swept: Swept,
  { controller, object }: StatusTarget,
  result: Result,
): void {
  const { status, isObserved } = result
  if (status && isRolloutController(controller)) {
    swept.verdicts[status.verdict] = (swept.verdicts[status.verdict] ?? 0) + 1
    pass.onStatus?.(object, status)
    if (!isObserved) pass.recorder?.see(controller, object, result)
  }
  const scope = { controller: controller.name, namespace: object.namespace }
  if (isObserved) swept.observed++
  else swept.requeues.push(requestRequeue(result, scope, pass.runtime.now()))
}
