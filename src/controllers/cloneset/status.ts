/** A CloneSet's own status fields, and the fields and commands behind its ways out. */
import {
  type Cause,
  commandLine,
  kubectl,
  type Remedies,
  type Status,
  type StatusFields,
  type StatusFormat,
  settingField,
  updateQuota,
} from '../../engine/contract/index.ts'
import { type Condition, findCondition } from '../../kube/conditions.ts'
import { isRecord } from '../../kube/json.ts'
import { timestamp } from '../../kube/object.ts'
import { PODS } from '../../kube/resources.ts'
import { formatSelector } from '../../kube/selector.ts'
import { isAvailable } from './members.ts'
import { revisionHashIn } from './names.ts'
import type { ObservedSet } from './observe.ts'
import type { SetPod } from './pods.ts'
import type { StoredStatus } from './schema.ts'

/** Kruise's CRD refuses a status without these. */
const REQUIRED = [
  'replicas',
  'readyReplicas',
  'availableReplicas',
  'updatedReplicas',
  'updatedReadyReplicas',
]

export const STATUS_FORMAT: StatusFormat = {
  baseFields: ({ status }) =>
    Object.fromEntries(REQUIRED.map((field) => [field, (isRecord(status) && status[field]) || 0])),
  prunesConditionGeneration: true,
  // Kruise never clears its two failure conditions, so they go when we take over.
  replacedConditions: ['Progressing', 'FailedScale', 'FailedUpdate'],
}

export function statusFields(set: ObservedSet, status: Status): StatusFields & StoredStatus {
  const { spec, before, active, update, lastGood, now } = set
  const { replicas, selector, limits } = spec
  const updateHash = revisionHashIn(update.name)
  const ready = active.filter((pod) => pod.ready)
  const available = ready.filter((pod) => isAvailable(pod, spec, now))
  const updated = (pods: SetPod[]): number => pods.filter((pod) => pod.hash === updateHash).length
  // Stricter than upstream, which ignores readiness: capacity comes back on this revision.
  const hasProvedItself =
    replicas > 0 && active.length === replicas && updated(available) === replicas
  // A first revision has none to fall back on, and is recorded once a pod of it is available.
  const isKnown =
    lastGood !== update || before.currentRevision === update.name || updated(available) > 0
  return {
    replicas: active.length,
    readyReplicas: ready.length,
    availableReplicas: available.length,
    updatedReplicas: updated(active),
    updatedReadyReplicas: updated(ready),
    updatedAvailableReplicas: updated(available),
    expectedUpdatedReplicas: updateQuota(replicas, limits.partition),
    updateRevision: update.name,
    currentRevision: hasProvedItself ? update.name : isKnown ? lastGood.name : undefined,
    collisionCount: update.collisionCount,
    labelSelector: formatSelector(selector),
    conditions: limits.progressDeadline === undefined ? [] : [progressing(status, before, now)],
  }
}

export function explain(set: ObservedSet, status: Status): Status {
  return withTerminating(set, withUpdatedReplicas(set, status))
}

/** The budget leaves failed pods out of "2 of 3 pods updated". kubectl counts them, and so do we. */
function withUpdatedReplicas({ active, update }: ObservedSet, status: Status): Status {
  const updateHash = revisionHashIn(update.name)
  const updated = active.filter(({ hash }) => hash === updateHash).length
  const causes = status.causes.map((one) => (one.type === 'Progress' ? { ...one, updated } : one))
  return { ...status, causes }
}

/** Terminating pods use a node's resources although the ceiling does not count them, so show them. */
function withTerminating({ terminating: count }: ObservedSet, status: Status): Status {
  if (count === 0) return status
  const { verdict, causes, notes, figures } = status
  const cause: Cause = { type: 'Terminating', count }
  return {
    ...status,
    // A finished rollout's message holds still, and is not written again as each pod ends.
    causes: verdict === 'Complete' ? causes : [...causes, cause],
    notes: [...notes, [cause]],
    figures: {
      ...figures,
      tally: [...(figures.tally ?? []), { standing: 'unwanted', state: 'leaving', count }],
    },
  }
}

export function remedies(set: ObservedSet, pod?: string): Remedies {
  const { object, spec, update, lastGood } = set
  const { name, namespace = 'default' } = object
  const rolling = (field: string): { field: string } => ({ field: `${spec.rollingPath}.${field}` })
  const undo = commandLine('headroom', 'undo', `cloneset/${name}`, '-n', namespace)
  return {
    Resume: rolling('paused'),
    ReleaseFix: isKeptAsItIs(set) ? undefined : { field: 'spec.template' },
    RollBack: lastGood.name === update.name ? undefined : { command: undo },
    RepairMember:
      pod === undefined || wouldFailAgain(set, pod)
        ? undefined
        : { command: kubectl('delete', { resource: PODS, metadata: { name: pod, namespace } }) },
    RaiseMaxUnavailable: rolling('maxUnavailable'),
    RaiseMaxSurge: spec.podUpdatePolicy === 'InPlaceOnly' ? undefined : rolling('maxSurge'),
    RaiseMaxStarting: { field: 'spec.scaleStrategy.maxUnavailable' },
    RaiseMaxFailures: spec.aborts ? undefined : { field: settingField('max-failures') },
  }
}

/** Whether the partition keeps every pod on an earlier revision, so that a release reaches none. */
function isKeptAsItIs({ active, update, spec: { replicas, limits } }: ObservedSet): boolean {
  const hasUpdatedPod = active.some(({ hash }) => hash === revisionHashIn(update.name))
  return updateQuota(replicas, limits.partition) === 0 && !hasUpdatedPod
}

/** Whether a pod has a fault that its replacement would have too, since no pod of its template works. */
function wouldFailAgain({ active, update }: ObservedSet, name: string): boolean {
  const updated = active.filter(({ hash }) => hash === revisionHashIn(update.name))
  const hasFault = updated.some((pod) => pod.name === name && pod.fault !== undefined)
  return hasFault && !updated.some(({ hasServed }) => hasServed)
}

/** Upstream's own condition, with its reasons, for tools that read it. */
function progressing(
  { verdict, reason: cause }: Status,
  before: StoredStatus,
  now: number,
): Condition {
  const reasons: Partial<Record<Status['verdict'], string>> = {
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
