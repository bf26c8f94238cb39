import { bareLedger, describeHolder, type Ledger, listSome, plural } from '../../budget/index.ts'
import { findCondition } from '../../kube/conditions.ts'
import type { Target } from './classify.ts'
import { nameOf, type Op, type Settings } from './op.ts'

export interface Counters {
  replicas: number
  updatedReplicas: number
  updatingReplicas: number
  failedReplicas: number
}

/** The closing message names this many failed sandboxes. The label on each finds the rest. */
const NAMED_FAILURES = 100
const NAMED_MEANWHILE = 5

const UNSTICK = ['repair or delete the sandbox', 'set a progress deadline', 'raise maxUnavailable']
const RETRY = 'fix the cause and create the op again, which leaves out the updated sandboxes'

export function countersOf({ target, tally }: Ledger): Counters {
  const current = (state: string): number =>
    tally.find((row) => row.standing === 'current' && row.state === state)?.count ?? 0
  return {
    replicas: target,
    updatedReplicas: current('available'),
    updatingReplicas: current('starting'),
    failedReplicas: current('failed'),
  }
}

/** Nothing is in flight, and nothing more will start. */
export function isOver(ledger: Ledger): boolean {
  const hasEnded = ledger.verdict === 'Complete' || ledger.verdict === 'Failed'
  return hasEnded && countersOf(ledger).updatingReplicas === 0
}

/** The core's ledger in an op's terms: an op cannot be released again, and any failure fails it. */
export function explain(ledger: Ledger, targets: Target[], settings: Settings): Ledger {
  if (ledger.verdict === 'Complete' || ledger.verdict === 'Failed')
    return explainEnd(ledger, targets, settings)
  const [story = ''] = ledger.message.split(' Way out: ')
  const sentences = [story, describeFailures(targets, NAMED_MEANWHILE), describeSkips(targets)]
  // The core does not know that a pause also holds back a resumed sandbox's second step.
  if (settings.paused && targets.some(({ stage }) => stage === 'resumed'))
    return told({ ...ledger, verdict: 'Paused', reason: 'Paused' }, sentences, ['resume the op'])
  return told(ledger, sentences, ledger.reason === 'NotStarting' ? UNSTICK : ledger.waysOut)
}

function explainEnd(ledger: Ledger, targets: Target[], settings: Settings): Ledger {
  const { replicas, updatedReplicas, updatingReplicas, failedReplicas } = countersOf(ledger)
  const updated = `${updatedReplicas} of ${plural(replicas, 'sandbox')} updated.`
  const details = [describeFailures(targets, NAMED_FAILURES), describeSkips(targets)]
  if (failedReplicas === 0) return told(ledger, [updated, ...details], [])
  if (ledger.verdict === 'Complete') {
    const failed = { ...ledger, verdict: 'Failed', reason: 'SandboxesFailed' } as const
    return told(failed, [updated, ...details], [RETRY])
  }
  const untouched = replicas - updatedReplicas - updatingReplicas - failedReplicas
  const limit = settings.aborts
    ? 'failurePolicy is Abort'
    : `maxFailures is ${settings.maxFailures}`
  const inFlight = ledger.holders.filter(({ state }) => state === 'starting')
  const sentences = [
    updated,
    `Stopped with ${untouched} untouched, because ${limit}.`,
    inFlight.length > 0 ? `Still in flight: ${listSome(inFlight, describeHolder, '; ')}.` : '',
    ...details,
  ]
  const reason = settings.aborts ? 'Aborted' : ledger.reason
  const waysOut = inFlight.length > 0 ? ['let those end', 'set a progress deadline'] : [RETRY]
  return told({ ...ledger, reason }, sentences, waysOut)
}

/** A finished op is history: its ledger is what its status recorded, by us or by upstream. */
export function finishedLedger({ status }: Op): Ledger {
  const { replicas = 0, updatedReplicas = 0, failedReplicas = 0 } = status
  const verdict = status.phase === 'Failed' ? 'Failed' : 'Complete'
  const summary = `${updatedReplicas} of ${plural(replicas, 'sandbox')} updated, ${failedReplicas} failed.`
  const ready = findCondition(status.conditions, 'Ready')
  const isClosing = ready && !findCondition(status.conditions, 'Reconciling')
  const { reason = verdict, message = summary } = isClosing ? ready : {}
  const available = replicas - failedReplicas
  const tally: Ledger['tally'] = [
    { standing: 'current', state: 'available', count: updatedReplicas },
    { standing: 'current', state: 'failed', count: failedReplicas },
    { standing: 'outdated', state: 'available', count: available - updatedReplicas },
  ]
  return {
    ...bareLedger(verdict, reason, message),
    target: replicas,
    ceiling: replicas,
    total: replicas,
    available,
    tally: tally.filter(({ count }) => count > 0),
    waysOut: verdict === 'Failed' ? [RETRY] : [],
  }
}

export function queuedLedger(ahead: Op): Ledger {
  const sentence = `Waits for ${nameOf(ahead)}, since one op runs at a time in a namespace.`
  return told(bareLedger('Waiting', 'Queued', ''), [sentence], ['let that op finish', 'delete it'])
}

export function stalledLedger(reason: string, problem: string, wayOut: string): Ledger {
  return told(bareLedger('Stalled', reason, ''), [`${problem}.`], [wayOut])
}

function told(ledger: Ledger, sentences: string[], waysOut: string[]): Ledger {
  const wayOut = waysOut.length > 0 ? `Way out: ${waysOut.join(', or ')}.` : ''
  return { ...ledger, waysOut, message: [...sentences, wayOut].filter(Boolean).join(' ') }
}

function describeFailures(targets: Target[], most: number): string {
  const failed = targets.filter((target) => target.stage === 'failed')
  const named = failed.slice(0, most).map(({ sandbox, why }) => `${sandbox.metadata.name} (${why})`)
  const more = failed.length > most ? `, and ${failed.length - most} more` : ''
  return failed.length > 0 ? `Failed: ${named.join(', ')}${more}.` : ''
}

function describeSkips(targets: Target[]): string {
  const skipped = targets.filter((one) => one.stage === 'skipped' || one.stage === 'unchanged')
  const groups = [...Map.groupBy(skipped, ({ why }) => why)]
  const describe = ([why, group]: [string, Target[]]): string =>
    `${listSome(group, ({ sandbox }) => sandbox.metadata.name)} (${why})`
  return groups.length > 0 ? `Skipped: ${listSome(groups, describe, '; ')}.` : ''
}
