import { hasSoaked, type Ledger, updateQuota } from '../../budget/index.ts'
import type { Action } from '../../engine/contract/controller.ts'
import { milliseconds } from '../../engine/contract/settings.ts'
import {
  conditionsOf,
  LEDGER_CONDITIONS,
  newsOf,
  statusChange,
} from '../../engine/status/conditions.ts'
import { type Condition, findCondition, withTransitionTimes } from '../../kube/conditions.ts'
import { timestamp } from '../../kube/object.ts'
import { formatSelector } from '../../kube/selector.ts'
import type { SetPod } from './pods.ts'
import type { CloneSetSubject } from './read.ts'
import { hashOf } from './revisions.ts'
import type { Status } from './schema.ts'
import type { Valid } from './validate.ts'

/** Kruise never clears its two failure conditions, so they go when we take over. */
const OUR_CONDITIONS = new Set([...LEDGER_CONDITIONS, 'Progressing', 'FailedScale', 'FailedUpdate'])

/** Kruise's CRD refuses a status without these. */
const REQUIRED = {
  replicas: 0,
  readyReplicas: 0,
  availableReplicas: 0,
  updatedReplicas: 0,
  updatedReadyReplicas: 0,
}

interface Rollout {
  settings: Valid
  active: SetPod[]
  update: { name: string; collisionCount: number }
  lastGood: string
  ledger: Ledger
}

export function rolloutStatus(
  subject: CloneSetSubject,
  before: Status,
  rollout: Rollout,
  now: number,
): Action | undefined {
  const { settings, active, update, lastGood, ledger } = rollout
  const { replicas, selector, minReadySeconds } = settings.spec
  const updateHash = hashOf(update.name)
  const ready = active.filter((pod) => pod.ready)
  const available = ready.filter((pod) => hasSoaked(pod.since, milliseconds(minReadySeconds), now))
  const updated = (pods: SetPod[]): number => pods.filter((pod) => pod.hash === updateHash).length
  // Stricter than upstream, which ignores readiness: capacity comes back on this revision.
  const hasProvedItself = active.length === replicas && updated(available) === replicas
  const status: Status = {
    replicas: active.length,
    readyReplicas: ready.length,
    availableReplicas: available.length,
    updatedReplicas: updated(active),
    updatedReadyReplicas: updated(ready),
    updatedAvailableReplicas: updated(available),
    expectedUpdatedReplicas: updateQuota(replicas, settings.partition),
    updateRevision: update.name,
    currentRevision: hasProvedItself ? update.name : lastGood,
    collisionCount: update.collisionCount,
    labelSelector: formatSelector(selector),
    conditions: settings.progressDeadline === undefined ? [] : [progressing(ledger, before, now)],
  }
  return report(subject, before, status, ledger, now)
}

/** Says why a set is left alone, and changes nothing else. */
export function refusedStatus(
  subject: CloneSetSubject,
  before: Status,
  ledger: Ledger,
  now: number,
): Action | undefined {
  return report(subject, before, { ...REQUIRED, ...before, conditions: [] }, ledger, now)
}

function report(
  { resource, set }: CloneSetSubject,
  before: Status,
  status: Status,
  ledger: Ledger,
  now: number,
): Action | undefined {
  const conditions = [
    ...withTransitionTimes(
      [...conditionsOf(ledger), ...(status.conditions ?? [])],
      before.conditions,
      now,
    ),
    ...(before.conditions ?? []).filter(({ type }) => !OUR_CONDITIONS.has(type)),
  ]
  const events = newsOf(ledger, before.conditions, { resource, metadata: set.metadata })
  return statusChange(
    resource,
    set,
    { ...status, conditions, observedGeneration: set.metadata.generation },
    events,
  )
}

/** Upstream's own condition, with its reasons, for tools that read it. */
function progressing({ verdict, reason: cause }: Ledger, before: Status, now: number): Condition {
  const reasons: Partial<Record<Ledger['verdict'], string>> = {
    Complete: cause === 'PartitionReached' ? 'ProgressPartitionAvailable' : 'CloneSetAvailable',
    Paused: 'CloneSetPaused',
    Failed: 'ProgressDeadlineExceeded',
  }
  const reason = reasons[verdict] ?? 'CloneSetUpdated'
  const previous = findCondition(before.conditions, 'Progressing')
  const since = previous?.reason === reason ? previous.lastUpdateTime : undefined
  return {
    type: 'Progressing',
    status: verdict === 'Failed' ? 'False' : 'True',
    reason,
    lastUpdateTime: since ?? timestamp(now),
  }
}
