import type { Verdict } from '../../budget/index.ts'
import { errorMessage } from '../../kube/errors.ts'
import { inParallel } from '../../kube/pool.ts'
import type { Cursor, Message } from '../../protocol/message.ts'
import type { Controller } from '../contract/controller.ts'
import type { PassContext } from './context.ts'
import { QuotaSpent } from './quota.ts'
import { reconcile } from './reconcile.ts'
import { type Wish, wishOf } from './requeue.ts'
import { type Finding, survey } from './snapshots.ts'

const TOO_COSTLY =
  'needs more subrequests than one pass has; raise `subrequests` or lower max_batch_size'

export interface Swept {
  verdicts: Partial<Record<Verdict, number>>
  observed: number
  wishes: Wish[]
  /** Where to go on, if the allowance ended the sweep early. */
  cursor?: Cursor
}

/** Reconciles every subject in a message's scope, for as long as the allowance lasts. */
export async function sweep(
  context: PassContext,
  controllers: readonly Controller[],
  message: Message,
): Promise<Swept> {
  const { allowance, runtime, sources } = context
  const swept: Swept = { verdicts: {}, observed: 0, wishes: [] }
  const stops: { position: Cursor; done: boolean }[] = []
  let subjects = 0

  try {
    await inParallel(
      survey(controllers, sources, message, message.cursor),
      allowance.lanes,
      async (finding) => {
        const stop = { position: finding.position, done: false }
        stops.push(stop)
        // To stop at the first subject, or within a group for its bytes, would only repeat the lists.
        const now = runtime.now()
        const isSpent = finding.sharesLists ? allowance.isOverdue(now) : allowance.isOverdrawn(now)
        if (finding.reading && ++subjects > 1 && isSpent) throw new QuotaSpent()
        await visit(context, finding, swept, stops.length === 1)
        stop.done = true
      },
    )
    return swept
  } catch (error) {
    if (!(error instanceof QuotaSpent)) throw error
    const reached = stops[stops.findIndex(({ done }) => !done) - 1]
    return { ...swept, cursor: reached?.position ?? message.cursor ?? { controller: 0 } }
  }
}

/** What the first stop cannot afford, no pass can. It is reported and passed, so the rest go on. */
async function visit(
  context: PassContext,
  finding: Finding,
  swept: Swept,
  isFirst: boolean,
): Promise<void> {
  const fail = (where: string, error: unknown): void => {
    const isSpent = error instanceof QuotaSpent
    if (isSpent && !isFirst) throw error
    context.report(where, isSpent ? TOO_COSTLY : errorMessage(error))
  }
  if (finding.failure) {
    const { controller, group, error } = finding.failure
    return fail([controller, group].filter(Boolean).join(' '), error)
  }
  if (!finding.reading) return

  const { controller, subject } = finding.reading
  try {
    const result = await reconcile(context, finding.reading)
    const verdict = result?.plan.ledger?.verdict
    if (verdict) swept.verdicts[verdict] = (swept.verdicts[verdict] ?? 0) + 1
    if (result?.observed) swept.observed++
    else if (result) {
      swept.wishes.push(
        wishOf(
          result,
          { controller: controller.name, namespace: subject.namespace },
          context.runtime.now(),
        ),
      )
    }
  } catch (error) {
    fail(`${subject.kind} ${[subject.namespace, subject.name].filter(Boolean).join('/')}`, error)
  }
}
