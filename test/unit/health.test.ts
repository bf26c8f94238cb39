/** The built-in health rules, kind by kind. */
import { describe, expect, test } from 'vitest'
import {
  awaitsConsumer,
  claimsToBeReady,
  findTrouble,
  HEALTH_FIELDS,
  isWorkload,
  needsStatus,
} from '../../src/workloads/health.ts'

const CREATED = '2026-03-01T12:00:00Z'
const METADATA = { name: 'web', namespace: 'shop', generation: 2, creationTimestamp: CREATED }
const HEALTHY = 'Healthy'

function resourceOf(type) {
  const [group, kind] = type.split('/')
  return { group, kind }
}

/** The object as a list gives it, with only the fields that health asks for. */
function trim({ spec = {}, ...rest }) {
  const kept = Object.entries(spec).filter(([key]) => HEALTH_FIELDS.includes(`spec.${key}`))
  return { ...rest, spec: Object.fromEntries(kept) }
}

/** The verdict as one line, such as "Progressing, down: has no ready pod". */
function judge(type, { metadata = {}, age = 0, ...fields }) {
  const object = trim({ metadata: { ...METADATA, ...metadata }, ...fields })
  const trouble = findTrouble(resourceOf(type), object, { now: Date.parse(CREATED) + age })
  return trouble ? `${trouble.state}${trouble.isDown ? ', down' : ''}: ${trouble.message}` : HEALTHY
}

const is = (type, status, reason, message) => ({ type, status, reason, message })
const saying = (...conditions) => ({ conditions })
const pods = (replicas, updatedReplicas, availableReplicas) => ({
  observedGeneration: 2,
  replicas,
  updatedReplicas,
  availableReplicas,
  readyReplicas: availableReplicas,
})
const overQuota = (pod) =>
  is('ReplicaFailure', 'True', 'FailedCreate', `pods "${pod}" is forbidden: exceeded quota: cpu`)
const QUOTA = 'FailedCreate: pods "web-6d5f-*" is forbidden: exceeded quota: cpu'
const UNSEEN = 'Progressing: has not been seen by its controller yet'
const DOWN = 'Progressing, down: has no ready pod'
const INCOMPLETE = 'Progressing: does not report its rollout as complete'

describe('a Deployment', () => {
  const AVAILABLE = is('Available', 'True')
  const DONE = saying(AVAILABLE, is('Progressing', 'True', 'NewReplicaSetAvailable'))
  const OVERDUE = saying(is('Progressing', 'False', 'ProgressDeadlineExceeded'))
  const PAUSED = saying(AVAILABLE, is('Progressing', 'Unknown', 'DeploymentPaused'))
  const LATE = 'and is past its progress deadline (ProgressDeadlineExceeded)'
  const RESUME = 'and is paused; kubectl rollout resume deployment/web -n shop lets it go on'

  // biome-ignore format: one case a line
  test.each([
    ['that has rolled out', {}, { ...pods(3, 3, 3), ...DONE }, HEALTHY],
    ['scaled to zero', { replicas: 0 }, { observedGeneration: 2, ...DONE }, HEALTHY],
    ['without a status', {}, undefined, UNSEEN],
    ['with the status of the last generation', {}, { ...pods(3, 3, 3), ...DONE, observedGeneration: 1 }, UNSEEN],
    ['half updated', {}, pods(4, 1, 3), 'Progressing: has 1 of 3 pods updated'],
    ['whose old pods make up the count', {}, pods(6, 3, 3), 'Progressing: has new pods that are not available, and still serves from old ones'],
    ['with an old pod left', {}, pods(4, 3, 4), 'Progressing: still has old pods'],
    ['short of a pod', {}, pods(3, 3, 2), 'Progressing: has 2 of 3 pods available'],
    ['whose pods are ready, but not for long enough', {}, { ...pods(3, 3, 0), readyReplicas: 3 }, 'Progressing: has 0 of 3 pods available'],
    ['with no ready pod', {}, pods(3, 3, 0), DOWN],
    ['whose conditions lag its counts', {}, { ...pods(3, 3, 3), ...saying(AVAILABLE, is('Progressing', 'True', 'ReplicaSetUpdated')) }, INCOMPLETE],
    ['that denies being available', {}, { ...pods(3, 3, 3), ...saying(is('Available', 'False'), DONE.conditions[1]) }, 'Progressing: does not report itself as available'],
    ['with a deadline and no conditions', {}, pods(3, 3, 3), INCOMPLETE],
    ['with neither', { progressDeadlineSeconds: undefined }, pods(3, 3, 3), HEALTHY],
    ['with an endless deadline', { progressDeadlineSeconds: 2147483647 }, { ...pods(3, 3, 3), ...saying(AVAILABLE) }, HEALTHY],
    ['with an endless deadline and a leftover condition', { progressDeadlineSeconds: 2147483647 }, { ...pods(3, 3, 3), ...PAUSED }, HEALTHY],
    ['that says it is overdue, whatever its counts and deadline', { progressDeadlineSeconds: 2147483647 }, { ...pods(3, 3, 3), ...saying(AVAILABLE, ...OVERDUE.conditions) }, `Failed: does not report its rollout as complete, ${LATE}`],
    ['that is overdue', {}, { ...pods(4, 1, 3), ...OVERDUE }, `Failed: has 1 of 3 pods updated, ${LATE}`],
    ['that is overdue and serves nothing', {}, { ...pods(3, 3, 0), ...OVERDUE }, `Failed, down: has no ready pod, ${LATE}`],
    ['that was overdue on the last generation', {}, { ...pods(4, 1, 3), ...OVERDUE, observedGeneration: 1 }, UNSEEN],
    ['paused before a release', { paused: true }, { ...pods(3, 0, 3), ...PAUSED }, `Progressing: has 0 of 3 pods updated, ${RESUME}`],
    ['paused with all its pods updated', { paused: true }, { ...pods(3, 3, 3), ...PAUSED }, `${INCOMPLETE}, ${RESUME}`],
    ['over its quota', {}, { ...pods(2, 2, 2), ...saying(overQuota('web-6d5f-x7k2p')) }, `Progressing: has 2 of 3 pods updated: ${QUOTA}`],
    ['over its quota at the next attempt', {}, { ...pods(2, 2, 2), ...saying(overQuota('web-6d5f-b9zzq')) }, `Progressing: has 2 of 3 pods updated: ${QUOTA}`],
  ])('%s', (_, changes, status, verdict) => {
    const spec = { replicas: 3, progressDeadlineSeconds: 600, ...changes }
    expect(judge('apps/Deployment', { spec, status })).toBe(verdict)
  })
})

describe('the other kinds that keep pods running', () => {
  const labelled = (available) => ({ ...pods(3, undefined, available), fullyLabeledReplicas: 3 })
  const revisions = (currentRevision) => ({ currentRevision, updateRevision: 'b' })
  const daemons = (updatedNumberScheduled, numberAvailable) => ({
    observedGeneration: 2,
    desiredNumberScheduled: 3,
    currentNumberScheduled: 3,
    updatedNumberScheduled,
    numberAvailable,
    numberReady: numberAvailable,
  })
  const HOLD_TWO = { updateStrategy: { rollingUpdate: { partition: 2 } } }
  const ON_DELETE = { updateStrategy: { type: 'OnDelete' } }

  // biome-ignore format: one case a line
  test.each([
    ['apps/ReplicaSet', 'in full', {}, labelled(3), HEALTHY],
    ['apps/ReplicaSet', 'with no ready pod', {}, labelled(0), DOWN],
    ['apps/ReplicaSet', 'with a pod that lacks a label', {}, { ...labelled(3), fullyLabeledReplicas: 2 }, 'Progressing: has 2 of 3 pods fully labelled'],
    ['apps/ReplicaSet', 'over its quota', {}, { ...labelled(0), ...saying(overQuota('web-6d5f-x7k2p')) }, `${DOWN}: ${QUOTA}`],
    ['apps/ReplicaSet', 'in full, with a refusal', {}, { ...labelled(3), ...saying(overQuota('web-6d5f-')) }, `Progressing: cannot create or delete a pod: ${QUOTA}`],
    ['apps/StatefulSet', 'on one revision', {}, { ...pods(3, 3, 3), ...revisions('b') }, HEALTHY],
    ['apps/StatefulSet', 'between revisions', {}, { ...pods(3, 3, 3), ...revisions('a') }, INCOMPLETE],
    ['apps/StatefulSet', 'half updated', {}, { ...pods(3, 1, 3), ...revisions('a') }, 'Progressing: has 1 of 3 pods updated'],
    ['apps/StatefulSet', 'within minReadySeconds', {}, { ...pods(3, 3, 2), readyReplicas: 3 }, 'Progressing: has 2 of 3 pods available'],
    ['apps/StatefulSet', 'updated up to its partition', HOLD_TWO, { ...pods(3, 1, 3), ...revisions('a') }, HEALTHY],
    ['apps/StatefulSet', 'short of its partition', HOLD_TWO, { ...pods(3, 0, 3), ...revisions('a') }, 'Progressing: has 0 of 1 pods updated'],
    ['apps/StatefulSet', 'OnDelete, with old pods', ON_DELETE, { ...pods(3, 0, 3), ...revisions('a') }, HEALTHY],
    ['apps/StatefulSet', 'OnDelete, with no ready pod', ON_DELETE, pods(3, 0, 0), DOWN],
    ['apps/DaemonSet', 'on every node', {}, daemons(3, 3), HEALTHY],
    ['apps/DaemonSet', 'that no node matches', {}, { observedGeneration: 2, desiredNumberScheduled: 0 }, HEALTHY],
    ['apps/DaemonSet', 'without counts', {}, { observedGeneration: 2 }, 'Progressing: does not say how many pods it wants'],
    ['apps/DaemonSet', 'half updated', {}, daemons(1, 3), 'Progressing: has 1 of 3 pods updated'],
    ['apps/DaemonSet', 'with no ready pod', {}, daemons(3, 0), DOWN],
    ['apps/DaemonSet', 'OnDelete, with old pods', ON_DELETE, daemons(0, 3), 'Progressing: has 0 of 3 pods updated, and updates a pod only when it is deleted'],
    ['apps.kruise.io/CloneSet', 'half updated', {}, pods(3, 1, 3), 'Progressing: has 1 of 3 pods updated'],
    ['apps.kruise.io/CloneSet', 'updated up to its partition', {}, { ...pods(3, 1, 3), expectedUpdatedReplicas: 1 }, HEALTHY],
    ['apps.kruise.io/CloneSet', 'OnDelete, with old pods', ON_DELETE, pods(3, 0, 3), HEALTHY],
  ])('%s %s', (type, _, spec, status, verdict) => {
    expect(judge(type, { spec: { replicas: 3, ...spec }, status })).toBe(verdict)
  })
})

describe('a Pod', () => {
  const NO_NODE = { phase: 'Pending', ...saying(is('PodScheduled', 'False', 'Unschedulable')) }
  const waiting = (phase, reason) => ({
    phase,
    containerStatuses: [{ name: 'app', image: 'app:2', state: { waiting: { reason } } }],
  })

  // biome-ignore format: one case a line
  test.each([
    ['that is ready', { phase: 'Running', ...saying(is('Ready', 'True')) }, 0, HEALTHY],
    ['that has succeeded', { phase: 'Succeeded', ...saying(is('Ready', 'False')) }, 0, HEALTHY],
    ['that has failed', { phase: 'Failed' }, 0, 'Failed, down: has failed'],
    ['that is pending', { phase: 'Pending' }, 60_000, 'Progressing, down: has not started'],
    ['that is not ready', { phase: 'Running' }, 0, 'Progressing, down: is running but not ready'],
    ['without a node, just inside the grace', NO_NODE, 14_999, 'Progressing, down: cannot be scheduled (Unschedulable)'],
    ['without a node, after the grace', NO_NODE, 15_000, 'Failed, down: cannot be scheduled (Unschedulable)'],
    ['in a crash loop', waiting('Running', 'CrashLoopBackOff'), 0, 'Failed, down: keeps crashing (container app)'],
    ['without its image', waiting('Pending', 'ErrImagePull'), 0, 'Progressing, down: cannot pull its image (ImagePullBackOff: app:2)'],
    ['on a lost node', { phase: 'Unknown' }, 0, 'Progressing: is in the phase Unknown'],
    ['without a status', undefined, 0, 'Progressing: has no phase yet'],
  ])('%s', (_, status, age, verdict) => {
    expect(judge('/Pod', { status, age })).toBe(verdict)
  })
})

describe('the remaining kinds', () => {
  const CRD = 'apiextensions.k8s.io/CustomResourceDefinition'
  const GEAR = 'example.com/Gear'
  const UNFINISHED = 'Progressing: has not completed'
  const JAMMED = 'Progressing: is not ready: Jammed'
  const [READY, UNREADY] = [is('Ready', 'True'), is('Ready', 'False', 'Jammed')]

  // biome-ignore format: one case a line
  test.each([
    ['batch/Job', 'that runs', {}, { startTime: CREATED, active: 1 }, UNFINISHED],
    ['batch/Job', 'that is complete', {}, saying(is('Complete', 'True')), HEALTHY],
    ['batch/Job', 'that has failed', {}, saying(is('Failed', 'True', 'DeadlineExceeded')), 'Failed: has failed: DeadlineExceeded'],
    ['batch/Job', 'that is suspended', { suspend: true }, saying(is('Suspended', 'True')), HEALTHY],
    ['batch/Job', 'about to be suspended', { suspend: true }, {}, UNFINISHED],
    ['batch/Job', 'about to be resumed', { suspend: false }, saying(is('Suspended', 'True')), UNFINISHED],
    ['batch/CronJob', 'that never ran', {}, undefined, HEALTHY],
    ['/ConfigMap', 'that exists', {}, undefined, HEALTHY],
    ['/Service', 'that is an alias', { type: 'ExternalName' }, {}, HEALTHY],
    ['/Service', 'that waits for a load balancer', { type: 'LoadBalancer', clusterIP: '10.0.0.9' }, { loadBalancer: {} }, HEALTHY],
    ['/Service', 'that waits for a cluster IP', { type: 'LoadBalancer' }, {}, 'Progressing: has no cluster IP yet'],
    ['/PersistentVolumeClaim', 'that is bound', {}, { phase: 'Bound' }, HEALTHY],
    ['/PersistentVolumeClaim', 'that is lost', {}, { phase: 'Lost' }, 'Progressing: is not bound'],
    ['policy/PodDisruptionBudget', 'that allows nothing', {}, { observedGeneration: 2, ...saying(is('DisruptionAllowed', 'False')) }, HEALTHY],
    ['policy/PodDisruptionBudget', 'that is out of date', {}, { observedGeneration: 1 }, UNSEEN],
    [CRD, 'that is established', {}, saying(is('Established', 'True')), HEALTHY],
    [CRD, 'being installed', {}, saying(is('Established', 'False', 'Installing')), 'Progressing: is not established'],
    [CRD, 'whose name is taken', {}, saying(is('NamesAccepted', 'False', 'KindConflict')), 'Failed: has failed: KindConflict'],
    [GEAR, 'without a status', {}, undefined, HEALTHY],
    [GEAR, 'that is ready', {}, saying(READY), HEALTHY],
    [GEAR, 'with fields of its own under familiar names', { replicas: 'many' }, { phase: 3 }, HEALTHY],
    [GEAR, 'that is not ready', {}, saying(UNREADY), JAMMED],
    [GEAR, 'that does not know', {}, saying(is('Ready', 'Unknown', 'Jammed')), JAMMED],
    [GEAR, 'that says both', {}, saying(READY, UNREADY), JAMMED],
    [GEAR, 'that writes a boolean', {}, saying(is('Ready', false, 'Jammed')), JAMMED],
    [GEAR, 'with a null message elsewhere', {}, saying(UNREADY, is('Synced', 'True', null, null)), JAMMED],
    [GEAR, 'that is reconciling', {}, saying(READY, is('Reconciling', 'True', 'Jammed')), JAMMED],
    [GEAR, 'that is stalled', {}, saying(is('Stalled', 'True', 'Jammed', 'a tooth broke')), 'Failed: has failed: Jammed: a tooth broke'],
    [GEAR, 'with a stale status', {}, { observedGeneration: '1', ...saying(READY) }, UNSEEN],
    [GEAR, 'with a stale condition', {}, saying({ ...READY, observedGeneration: 1 }), UNSEEN],
  ])('%s %s', (type, _, spec, status, verdict) => {
    expect(judge(type, { spec, status })).toBe(verdict)
  })
})

describe('any object', () => {
  const deleted = { deletionTimestamp: CREATED }

  test.each([
    ['example.com/Gear', 'fine', 'status'],
    ['example.com/Gear', { conditions: { Ready: 'True' } }, 'status.conditions'],
    ['example.com/Gear', saying({ type: 'Ready' }), 'status.conditions[0].status'],
    ['apps/Deployment', { ...pods(1, 1, 1), replicas: 'one' }, 'status.replicas'],
  ])('cannot be judged as %s with the status %j', (type, status, field) => {
    expect(judge(type, { status })).toContain(`Progressing: cannot be judged: ${field}`)
  })

  test('is not healthy while it is being deleted', () => {
    expect(judge('/ConfigMap', { metadata: deleted })).toBe('Progressing: is being deleted')
  })

  test.each([
    ['ignore', HEALTHY],
    ['true', DOWN],
  ])('with the health annotation "%s" is %s', (value, verdict) => {
    const metadata = { annotations: { 'kube-headroom.dev/health': value } }
    expect(judge('apps/Deployment', { metadata, status: pods(1, 1, 0) })).toBe(verdict)
  })

  test.each([
    ['apps/DaemonSet', { isWorkload: true, needsStatus: true }],
    ['/Pod', { isWorkload: true, needsStatus: true }],
    ['batch/Job', { isWorkload: false, needsStatus: true }],
    ['/Secret', { isWorkload: false, needsStatus: false }],
    ['example.com/Secret', { isWorkload: false, needsStatus: true }],
  ])('of the kind %s has %j', (type, expected) => {
    const resource = resourceOf(type)
    expect({ isWorkload: isWorkload(resource), needsStatus: needsStatus(resource) }).toEqual(
      expected,
    )
  })

  test('claims to be ready only by a true Ready condition', () => {
    const statuses = [saying(is('Ready', 'True')), saying(is('Ready', 'False')), {}, 'fine']
    expect(statuses.map((status) => claimsToBeReady({ status }))).toEqual([
      true,
      false,
      false,
      false,
    ])
  })
})

describe('a volume claim', () => {
  const CLASSES = [
    { metadata: { name: 'lazy' }, volumeBindingMode: 'WaitForFirstConsumer' },
    { metadata: { name: 'eager' }, volumeBindingMode: 'Immediate' },
  ]
  const annotated = (key, value) => ({ metadata: { annotations: { [key]: value } } })

  // biome-ignore format: one case a line
  test.each([
    ['whose class binds on first use', {}, true],
    ['read without its status', { status: undefined }, true],
    ['that names its class the old way', { spec: {}, ...annotated('volume.beta.kubernetes.io/storage-class', 'lazy') }, true],
    ['whose class binds at once', { spec: { storageClassName: 'eager' } }, false],
    ['whose class is missing', { spec: { storageClassName: 'gone' } }, false],
    ['that asks for one volume', { spec: { storageClassName: 'lazy', volumeName: 'disk' } }, false],
    ['whose consumer has come', annotated('volume.kubernetes.io/selected-node', 'node-1'), false],
    ['that was bound once', annotated('pv.kubernetes.io/bind-completed', 'yes'), false],
    ['that is lost', { status: { phase: 'Lost' } }, false],
    ['that is being deleted', { metadata: { deletionTimestamp: CREATED } }, false],
  ])('%s: awaits a consumer or not', (_, changes, expected) => {
    const claim = { metadata: {}, spec: { storageClassName: 'lazy' }, status: { phase: 'Pending' } }
    expect(awaitsConsumer(trim({ ...claim, ...changes }), CLASSES)).toBe(expected)
  })
})
