/** The rules for stock objects that test/e2e/stock.test.ts cannot reach: those of time, and of programs that do not run there. */
import { describe, expect, test } from 'vitest'
import {
  daemonSetLimits,
  deploymentLimits,
  disruptionLimits,
  jobLimits,
  statefulSetLimits,
} from '../../src/budget/index.ts'
import { DumpReader } from '../../src/kube/dump.ts'
import { findStockKind, reportStock } from '../../src/stock/index.ts'
import { runProcess } from '../rig/processes.ts'

const NOW = Date.parse('2026-01-31T09:00:00Z')
const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString()
const labels = { app: 'web' }
const object = (apiVersion, kind, name, { metadata, ...fields } = {}) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: 'shop', creationTimestamp: ago(9000), ...metadata },
  ...fields,
})
const ownedBy = (kind, name) => ({
  ownerReferences: [{ apiVersion: 'v1', kind, name, uid: name, controller: true }],
})
const app = { name: 'app', image: 'app:v1', readinessProbe: {} }

const set = (status = {}, metadata = {}) =>
  object('apps/v1', 'StatefulSet', 'web', {
    metadata: { generation: 1, ...metadata },
    spec: { replicas: 2, template: { spec: { containers: [app] } } },
    status: {
      observedGeneration: 1,
      replicas: 2,
      updatedReplicas: 2,
      availableReplicas: 1,
      updateRevision: 'web-a',
      ...status,
    },
  })

/** A pod that was created `age` seconds ago. With `readyAfter` it is ready. */
function pod(
  index,
  { age = 5000, readyAfter = undefined, container = {}, spec = {}, status = {}, metadata = {} },
) {
  const ready = readyAfter !== undefined
  return object('v1', 'Pod', `web-${index}`, {
    metadata: {
      creationTimestamp: ago(age),
      labels: { ...labels, 'controller-revision-hash': 'web-a' },
      ...ownedBy('StatefulSet', 'web'),
      ...metadata,
    },
    spec: { nodeName: 'a', containers: [app], ...spec },
    status: {
      phase: 'Running',
      startTime: ago(age),
      conditions: [
        {
          type: 'Ready',
          status: ready ? 'True' : 'False',
          lastTransitionTime: ago(age - (readyAfter ?? 0)),
        },
      ],
      containerStatuses: [
        { name: 'app', ready, state: { running: { startedAt: ago(age) } }, ...container },
      ],
      ...status,
    },
  })
}
const healthy = pod(0, { readyAfter: 1 })
const unscheduled = (age, message, spec = {}) =>
  pod(1, {
    age,
    spec: { nodeName: undefined, ...spec },
    status: {
      phase: 'Pending',
      containerStatuses: [],
      conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }],
    },
  })
const creating = (age) =>
  pod(1, {
    age,
    status: { phase: 'Pending' },
    container: { state: { waiting: { reason: 'ContainerCreating' } } },
  })
const event = (kind, name, reason, message, age = 1) =>
  object('v1', 'Event', reason, {
    involvedObject: { kind, name },
    type: 'Warning',
    reason,
    message,
    lastTimestamp: ago(age),
  })

async function report(objects, kubectlFlags = []) {
  const dump = new DumpReader(objects.map((value) => ({ origin: 'dump', value })))
  return reportStock(dump, {}, { cluster: 'prod', kubectlFlags }, NOW)
}
const explain = async (...objects) => (await report(objects)).rollouts[0]

describe('floor and ceiling', () => {
  test.each([
    [deploymentLimits(10, {}), 8, 13],
    [deploymentLimits(2, { maxUnavailable: '1%', maxSurge: '0%' }), 1, 2],
    [deploymentLimits(2, { maxUnavailable: '25%', maxSurge: '1%' }), 2, 3],
    [deploymentLimits(2, { maxUnavailable: 5, maxSurge: 0 }), 0, 2],
    [deploymentLimits(0, {}), 0, 0],
    [deploymentLimits(10, 'Recreate'), 0, 10],
    [statefulSetLimits(10, {}), 9, 10],
    [statefulSetLimits(10, { maxUnavailable: '5%' }), 9, 10],
    [statefulSetLimits(10, { maxUnavailable: '29%' }), 8, 10],
    [daemonSetLimits(10, { maxUnavailable: '25%' }), 7, 10],
    [daemonSetLimits(10, { maxUnavailable: 0, maxSurge: '11%' }), 10, 12],
    [daemonSetLimits(10, 'OnDelete'), 10, 10],
    [jobLimits({ completions: 10, parallelism: 4, succeeded: 8, active: 2 }), undefined, 2],
    [jobLimits({ parallelism: 4, succeeded: 1, active: 3 }), undefined, 3],
    [disruptionLimits(10, { maxUnavailable: '25%' }), 7, undefined],
    [disruptionLimits(7, { minAvailable: '50%' }), 4, undefined],
  ])('are rounded as that controller does it (%#)', (limits, floor, ceiling) => {
    expect([limits.floor, limits.ceiling]).toEqual([floor, ceiling])
  })
})

test("a kind goes by each of kubectl's names, and another group's kind is not taken for it", () => {
  const words =
    'deploy Deployments deployment.v1.apps sts ds jobs.batch pdb poddisruptionbudgets.policy no'
  expect(words.split(' ').filter((word) => !findStockKind(word))).toEqual([])
  expect(['statefulsets.apps.kruise.io', 'cronjob', 'constructor'].filter(findStockKind)).toEqual(
    [],
  )
})

describe('a StatefulSet', () => {
  const FULL = '0/3 nodes are available: 3 Insufficient cpu.'
  const crashed = (ranFor, since) => ({
    restartCount: 3,
    state: { running: { startedAt: ago(since) } },
    lastState: {
      terminated: { exitCode: 2, startedAt: ago(since + ranFor + 40), finishedAt: ago(since + 40) },
    },
  })
  const lostReadiness = {
    conditions: [{ type: 'Ready', status: 'False', lastTransitionTime: ago(1) }],
  }
  const short = set({ replicas: 1, updatedReplicas: 1 })
  const refusal = (age) =>
    event('StatefulSet', 'web', 'FailedCreate', 'admission webhook "a" denied the request', age)
  const evicted = (index) =>
    pod(index, {
      age: index,
      status: { phase: 'Failed', reason: 'Evicted', message: 'low on memory' },
    })
  const unseen = (age) => set({ observedGeneration: undefined }, { creationTimestamp: ago(age) })

  test.each([
    [
      'a probe within its own allowance',
      [healthy, pod(1, { age: 29 })],
      'Progressing',
      'Progressing',
    ],
    ['a probe past it', [healthy, pod(1, { age: 31 })], 'Stalled', 'ProbeFailing'],
    [
      'a start no slower than its sibling had',
      [pod(0, { readyAfter: 90 }), pod(1, { age: 170 })],
      'Progressing',
      'Progressing',
    ],
    [
      'a pod that was ready',
      [healthy, pod(1, { age: 20, status: lostReadiness })],
      'Stalled',
      'ProbeFailing',
    ],
    [
      'a pod that is ready between two crashes',
      [healthy, pod(1, { readyAfter: 4995, container: crashed(20, 5) })],
      'Stalled',
      'CrashLoop',
    ],
    [
      'a pod that has outlived its crashes',
      [
        set({ availableReplicas: 2 }),
        healthy,
        pod(1, { readyAfter: 4900, container: crashed(20, 100) }),
      ],
      'Complete',
      'Complete',
    ],
    [
      'a first exit',
      [
        healthy,
        pod(1, {
          age: 3,
          container: { state: { terminated: { exitCode: 1, finishedAt: ago(1) } } },
        }),
      ],
      'Waiting',
      'CrashLoop',
    ],
    ['no node for a moment', [healthy, unscheduled(5, FULL)], 'Waiting', 'Unschedulable'],
    ['no node for longer', [healthy, unscheduled(20, FULL)], 'Stalled', 'Unschedulable'],
    [
      'a node on its way',
      [healthy, unscheduled(200, FULL), event('Pod', 'web-1', 'TriggeredScaleUp', '')],
      'Waiting',
      'Unschedulable',
    ],
    [
      'a node that never came',
      [healthy, unscheduled(700, FULL), event('Pod', 'web-1', 'TriggeredScaleUp', '')],
      'Stalled',
      'Unschedulable',
    ],
    ['a slow pull', [healthy, creating(500)], 'Progressing', 'Progressing'],
    ['a start that never ends', [healthy, creating(700)], 'Stalled', 'NotStarting'],
    [
      'a volume in use',
      [
        healthy,
        creating(200),
        event('Pod', 'web-1', 'FailedAttachVolume', 'Multi-Attach error for volume "a"'),
      ],
      'Stalled',
      'VolumeNotMounted',
    ],
    [
      'no network',
      [healthy, creating(200), event('Pod', 'web-1', 'FailedCreatePodSandBox', 'no IP addresses')],
      'Stalled',
      'SandboxNotCreated',
    ],
    [
      'a Secret that only an event tells of',
      [healthy, creating(5), event('Pod', 'web-1', 'FailedMount', 'secret "tls" not found')],
      'Stalled',
      'MissingSecret',
    ],
    [
      'pods that are evicted as they come',
      [healthy, evicted(1), evicted(2), evicted(3)],
      'Stalled',
      'PodsFailing',
    ],
    ['a refusal', [short, healthy, refusal(1)], 'Stalled', 'AdmissionRefused'],
    [
      'a refusal from before its newest pod',
      [short, pod(0, { age: 10, readyAfter: 9 }), refusal(60)],
      'Progressing',
      'Progressing',
    ],
    ['a missing pod and no word of why', [short, healthy], 'Stalled', 'Unexplained'],
    [
      'a spec that its controller has yet to see',
      [unseen(5), healthy, pod(1, {})],
      'Progressing',
      'Progressing',
    ],
    ['a controller that never looks', [unseen(200), healthy], 'Stalled', 'NotObserved'],
    [
      'a finalizer of its own',
      [set({}, { deletionTimestamp: ago(60), finalizers: ['example.com/a'] })],
      'Stalled',
      'StuckTerminating',
    ],
  ])('with %s is judged so', async (_, objects, verdict, reason) => {
    const ledger = await explain(...(objects[0].kind === 'Pod' ? [set()] : []), ...objects)
    expect(ledger, ledger.message).toMatchObject({ verdict, reason })
    // Whatever is not done says until when, or what to do.
    if (verdict === 'Stalled') expect(ledger.remedies).not.toEqual([])
    else if (verdict !== 'Complete')
      expect(Date.parse(ledger.holders[0].until)).toBeGreaterThan(NOW)
  })

  test('whose claim names no class that exists is offered a copy of the default', async () => {
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }]
    const { remedies } = await explain(
      set(),
      healthy,
      unscheduled(60, 'pod has unbound immediate PersistentVolumeClaims', { volumes }),
      object('v1', 'PersistentVolumeClaim', 'data', { spec: { storageClassName: 'fast' } }),
      object('storage.k8s.io/v1', 'StorageClass', 'standard', {
        provisioner: 'disk.example.com',
        parameters: { tag: "it's $HOME" },
      }),
    )
    const { stdout } = await runProcess('sh', [
      '-c',
      remedies[0].command.replace('kubectl create -f -', 'cat'),
    ])
    expect(JSON.parse(stdout)).toEqual({
      apiVersion: 'storage.k8s.io/v1',
      kind: 'StorageClass',
      metadata: { name: 'fast' },
      provisioner: 'disk.example.com',
      parameters: { tag: "it's $HOME" },
    })
  })
})

test("a CronJob's failed run is listed until a later one completes", async () => {
  const run = (name, age, type) =>
    object('batch/v1', 'Job', name, {
      metadata: { creationTimestamp: ago(age), ...ownedBy('CronJob', 'nightly') },
      spec: {},
      status: { conditions: [{ type, status: 'True', reason: 'PodFailurePolicy' }] },
    })
  const { rollouts } = await report([
    run('a', 300, 'Failed'),
    run('b', 200, 'Complete'),
    run('c', 100, 'Failed'),
  ])
  expect(rollouts.map(({ name, reason }) => `${name} ${reason}`)).toEqual([
    'b Complete',
    'c JobFailed',
  ])
})

test('a Job that backs off says when it tries again', async () => {
  const job = object('batch/v1', 'Job', 'web', {
    spec: {},
    status: { startTime: ago(60), failed: 3 },
  })
  const container = { state: { terminated: { exitCode: 1, finishedAt: ago(10) } } }
  const failed = pod(0, {
    age: 11,
    container,
    status: { phase: 'Failed' },
    metadata: ownedBy('Job', 'web'),
  })
  expect(await explain(job, failed)).toMatchObject({
    verdict: 'Waiting',
    reason: 'BackingOff',
    holders: [{ until: '2026-01-31T09:00:30Z' }],
  })
})

describe('a disruption budget', () => {
  const budget = (spec, status, metadata = {}) =>
    object('policy/v1', 'PodDisruptionBudget', 'web', {
      metadata,
      spec: { selector: { matchLabels: labels }, ...spec },
      status,
    })
  const judge = async (...objects) =>
    (await report(objects)).rollouts.map(
      ({ kind, verdict, reason }) => `${kind} ${verdict} ${reason}`,
    )
  const node = (unschedulable) =>
    object('v1', 'Node', 'a', { metadata: { namespace: undefined }, spec: { unschedulable } })

  test('is not called hopeless while a rollout has one of its pods away', async () => {
    const inRollout = [
      set({ replicas: 1, updatedReplicas: 1 }),
      pod(0, { age: 3, readyAfter: 1 }),
      node(true),
    ]
    expect(
      await judge(
        ...inRollout,
        budget({ minAvailable: 1 }, { expectedPods: 1, currentHealthy: 1 }),
      ),
    ).toEqual([
      'StatefulSet Progressing Progressing',
      'PodDisruptionBudget Waiting BudgetExhausted',
      'Node Waiting BudgetExhausted',
    ])
  })

  test('holds a node only once that is cordoned, and is named before', async () => {
    const { rollouts } = await report([
      healthy,
      node(false),
      budget({ minAvailable: 1 }, { expectedPods: 1, currentHealthy: 1 }),
    ])
    expect(rollouts[1]).toMatchObject({
      verdict: 'Complete',
      reason: 'NotCordoned',
      message: expect.stringContaining('can never allow an eviction'),
    })
  })

  test("that is Headroom's own, or selects nothing, is not stuck", async () => {
    const ours = { labels: { 'kube-headroom.dev/controller': 'sandbox-disruption' } }
    expect(
      await judge(healthy, budget({ minAvailable: 2 ** 31 - 1 }, { expectedPods: 1 }, ours)),
    ).toEqual(['PodDisruptionBudget Waiting SandboxProtected'])
    expect(await judge(healthy, budget({ minAvailable: 1, selector: null }, {}))).toEqual([
      'PodDisruptionBudget Complete Complete',
    ])
  })
})

test('a malformed object is named, and the others are still explained', async () => {
  const bad = object('apps/v1', 'Deployment', 'bad', {
    spec: { strategy: { rollingUpdate: { maxSurge: 'lots' } } },
  })
  expect(await report([bad, set(), healthy])).toMatchObject({
    rollouts: [{ name: 'web' }],
    problems: [
      expect.stringMatching(/^Deployment shop\/bad: spec.strategy.rollingUpdate.maxSurge/),
    ],
  })
})
