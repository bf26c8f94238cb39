import * as z from 'zod'
import { type Ledger, listSome } from '../../budget/index.ts'
import { type Condition, conditionSchema, findCondition } from '../../kube/conditions.ts'
import { type JsonObject, wouldChange } from '../../kube/json.ts'
import type { KubeObject, Resource } from '../../kube/object.ts'
import { describeWrite, patchStatus } from '../../kube/write.ts'
import type { Action, Notice, Rejection, Subject } from '../contract/controller.ts'

/** The condition types that {@link conditionsOf} owns. */
export const LEDGER_CONDITIONS = ['Ready', 'Reconciling', 'Stalled']

export function isStuck({ verdict }: Pick<Ledger, 'verdict'>): boolean {
  return verdict === 'Stalled' || verdict === 'Failed'
}

/**
 * A ledger as kstatus reads it: `Ready` always, and until it is true, `Reconciling` or `Stalled`.
 * Pass `observedGeneration` only if the CRD keeps it: a pruned field would be written for ever.
 */
export function conditionsOf(ledger: Ledger, observedGeneration?: number): Condition[] {
  const common = { reason: ledger.reason, message: ledger.message, observedGeneration }
  if (ledger.verdict === 'Complete') return [{ type: 'Ready', status: 'True', ...common }]
  return [
    { type: 'Ready', status: 'False', ...common },
    { type: isStuck(ledger) ? 'Stalled' : 'Reconciling', status: 'True', ...common },
  ]
}

/** A healthy rollout passes through these with every wave. */
const ROUTINE = new Set<string | undefined>(['Progressing', 'Soaking', 'Deleting'])

/** The events for what a ledger says that the recorded conditions do not say yet. */
export function newsOf(
  ledger: Ledger,
  recorded: readonly Condition[] | undefined,
  about: Notice['about'],
): Notice[] {
  const before = findCondition(recorded, 'Ready')
  const news: Notice[] = []
  const isRoutine = ROUTINE.has(before?.reason) && ROUTINE.has(ledger.reason)
  const wasStuck = findCondition(recorded, 'Stalled') !== undefined
  if ((before?.reason !== ledger.reason && !isRoutine) || wasStuck !== isStuck(ledger)) {
    news.push({
      about,
      type: isStuck(ledger) ? 'Warning' : 'Normal',
      reason: ledger.reason,
      message: ledger.message,
    })
  }
  const announced =
    /being deleted: (.*?)\.(?: |$)/.exec(before?.message ?? '')?.[1]?.split(', ') ?? []
  const abandoned = listSome(ledger.abandoned, String)
  if (abandoned !== '' && abandoned.split(', ').some((name) => !announced.includes(name))) {
    const message = `Still being deleted after the deletion timeout, and now treated as gone: ${abandoned}. Something may be left behind.`
    news.push({ about, type: 'Warning', reason: 'Abandoned', message })
  }
  return news
}

/** Makes a ledger say that an unbudgeted write was turned down, since nothing else would. */
export function withRejections(ledger: Ledger, rejected: readonly Rejection[]): Ledger {
  const [first] = rejected.map(({ write, message }) => `${describeWrite(write)}: ${message}`).sort()
  return first === undefined
    ? ledger
    : writeRefused(ledger, `Could not ${first}. Way out: ${RETRIED}.`)
}

/** For a reader that writes nothing: the rejection that the last pass met, and recorded in the status. */
export function withRecordedRejection(ledger: Ledger, owner: Subject['owner']): Ledger {
  const { observedGeneration, conditions } = recordedSchema.safeParse(owner?.status).data ?? {}
  const { reason, message = '' } = findCondition(conditions, 'Ready') ?? {}
  const isCurrent = observedGeneration === owner?.metadata.generation
  return isCurrent && reason === WRITE_REFUSED ? writeRefused(ledger, message) : ledger
}

const WRITE_REFUSED = 'WriteRefused'
const RETRIED = 'remove the cause, and the write is tried again by itself'
const recordedSchema = z.object({
  observedGeneration: z.number(),
  conditions: z.array(conditionSchema),
})

function writeRefused(ledger: Ledger, message: string): Ledger {
  return { ...ledger, verdict: 'Stalled', reason: WRITE_REFUSED, message, waysOut: [RETRIED] }
}

/** A status patch with its events, or undefined if it would change nothing. `null` removes a field. */
export function statusChange(
  resource: Resource,
  object: KubeObject,
  status: JsonObject,
  events: Notice[] = [],
): Action | undefined {
  if (!wouldChange(object.status, status)) return undefined
  return { ...patchStatus(resource, object.metadata, status), events }
}
