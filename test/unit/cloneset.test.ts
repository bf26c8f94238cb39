import { describe, expect, test } from 'vitest'
import { cloneSet } from '../../src/controllers/cloneset/index.ts'
import { revisionHash } from '../../src/controllers/cloneset/revisions.ts'
import { normalize } from '../../src/controllers/cloneset/template.ts'
import { report } from '../../src/engine/pass/report.ts'
import { DumpReader } from '../../src/kube/dump.ts'
import { mergePatch } from '../../src/kube/json.ts'
import { templateOf } from '../rig/clonesets.ts'

const NOW = Date.parse('2026-01-01T12:00:00Z')

const setOf = (spec = {}, version = 'v1alpha1') => ({
  apiVersion: `apps.kruise.io/${version}`,
  kind: 'CloneSet',
  metadata: { name: 'web', uid: 'set', generation: 1 },
  spec: {
    replicas: 3,
    selector: { matchLabels: { app: 'web' } },
    template: templateOf('web', 'app:v1'),
    ...spec,
  },
})

async function planFor(objects, now = NOW) {
  const cluster = new DumpReader(objects.map((value) => ({ origin: 'test', value })))
  const [group] = await cloneSet.read({ cluster, site: { cluster: { manage: [] } }, now }, {})
  const [subject] = await group.load()
  return cloneSet.step(subject, { now, granted: [], refused: [], rejected: [], seed: 'seed' })
}

test("a revision's hash is the one that Kruise computes", () => {
  const template = {
    $patch: 'replace',
    metadata: { creationTimestamp: null, labels: { app: 'a' } },
    spec: { containers: [{ image: 'nginx:1', name: 'c', resources: {} }] },
  }
  expect(revisionHash({ spec: { template } }, 0)).toBe('6cc4766b4')
})

describe('a template', () => {
  const withContainer = (fields, spec = {}) =>
    normalize({ spec: { containers: [{ name: 'a', image: 'app:1', ...fields }], ...spec } })

  test('means the same with and without its defaults, empty fields and other spellings', () => {
    const plain = withContainer({
      ports: [{ containerPort: 80 }],
      resources: { limits: { cpu: 0.5 } },
      readinessProbe: { httpGet: { port: 80 } },
    })
    const spelt = withContainer(
      {
        imagePullPolicy: 'Always',
        env: [],
        tty: false,
        ports: [{ containerPort: 80, protocol: 'TCP' }],
        resources: { limits: { cpu: '500m' }, requests: {} },
        readinessProbe: {
          httpGet: { port: 80, path: '/', scheme: 'HTTP' },
          periodSeconds: 10,
          initialDelaySeconds: 0,
        },
      },
      { dnsPolicy: 'ClusterFirst', hostNetwork: false },
    )
    expect(spelt).toEqual(plain)
    expect(normalize(plain)).toEqual(plain)
  })

  test('keeps a zero or a false that has a meaning', () => {
    const spec = {
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 0,
      nodeSelector: { edge: '' },
      volumes: [{ name: 'v', emptyDir: {} }],
    }
    const container = {
      securityContext: { runAsUser: 0, allowPrivilegeEscalation: false },
      args: [''],
    }
    expect(withContainer(container, spec).spec).toMatchObject({ ...spec, containers: [container] })
  })
})

test.each([
  [{ selector: {} }, 'spec.selector: must not be empty'],
  [{ selector: { matchLabels: { app: 'other' } } }, 'spec.selector: does not match'],
  [{ selector: { matchLabels: { 'pod-template-hash': 'x' } } }, 'must not use pod-template-hash'],
  [{ replicas: -1 }, 'spec.replicas'],
  [{ replicas: 50_001 }, 'spec.replicas'],
  [
    { updateStrategy: { partition: '5' } },
    'spec.updateStrategy.partition: must be a whole number or a whole percentage',
  ],
  [{ updateStrategy: { maxUnavailable: '0%' } }, 'cannot both be 0'],
  [
    { updateStrategy: { maxSurge: 1, rollingUpdate: {} } },
    'spec.updateStrategy.maxSurge: belongs under rollingUpdate',
  ],
  [{ minReadySeconds: 10, progressDeadlineSeconds: 10 }, 'spec.progressDeadlineSeconds'],
  [
    { template: { spec: { containers: [{ name: 'a' }] } } },
    'spec.template.spec.containers[0].image',
  ],
  [
    { template: mergePatch(templateOf('web', 'a'), { spec: { restartPolicy: 'Never' } }) },
    'restartPolicy',
  ],
  [{ scaleStrategy: { podsToDelete: ['a', 'a'] } }, 'podsToDelete'],
  [{ lifecycle: { preDelete: {} } }, 'does not support spec.lifecycle'],
  [{ volumeClaimTemplates: [{}] }, 'does not support spec.volumeClaimTemplates'],
  [
    { updateStrategy: { rollingUpdate: { podUpdatePolicy: 'InPlaceOnly' } } },
    'podUpdatePolicy: InPlaceOnly',
  ],
  [
    { updateStrategy: { priorityStrategy: { orderPriority: [] } } },
    'spec.updateStrategy.priorityStrategy',
  ],
  [{ updateStrategy: { scatterStrategy: [{ key: 'a' }] } }, 'spec.updateStrategy.scatterStrategy'],
])('%j is refused, and nothing but its status is written', async (spec, message) => {
  const { ledger, status, ...writes } = await planFor([setOf(spec)])
  expect(ledger).toMatchObject({ verdict: 'Stalled', message: expect.stringContaining(message) })
  expect(status.subresource).toBe('status')
  expect(writes).toEqual({})
})

test('v1beta1 takes its budget from rollingUpdate', async () => {
  const { ledger } = await planFor([
    setOf(
      {
        updateStrategy: {
          type: 'RollingUpdate',
          rollingUpdate: { maxUnavailable: 0, maxSurge: 2 },
        },
      },
      'v1beta1',
    ),
  ])
  expect(ledger).toMatchObject({ floor: 3, ceiling: 5 })
})

test('a name that is too long for a label still gives valid pods', async () => {
  const set = setOf()
  set.metadata.name = 'w'.repeat(253)
  const { metadata } = (await planFor([set])).moves[0].write.body
  expect(metadata.name).toHaveLength(253)
  expect(Object.values(metadata.labels).filter((value) => value.length > 63)).toEqual([])
})

test('pods that fail in different ways cause one status write, in whatever order they are listed', async () => {
  const set = setOf({ replicas: 2 })
  const { prepare, moves } = await planFor([set])
  const pods = ['ImagePullBackOff', 'CrashLoopBackOff'].map((reason, index) =>
    mergePatch(moves[index].write.body, {
      metadata: { creationTimestamp: '2026-01-01T09:00:00Z' },
      status: { phase: 'Pending', containerStatuses: [{ state: { waiting: { reason } } }] },
    }),
  )
  const first = await planFor([set, prepare[0].body, ...pods])
  expect(first.ledger.message).toMatch(
    /ImagePullBackOff.*CrashLoopBackOff|CrashLoopBackOff.*ImagePullBackOff/,
  )
  const reported = { ...set, status: JSON.parse(JSON.stringify(first.status.body.status)) }
  for (let pass = 0; pass < 20; pass++) {
    const plan = await planFor([reported, prepare[0].body, ...pods.reverse()], NOW + pass * 1000)
    expect([plan.status, plan.ledger.nextDeadline, plan.moves, plan.upkeep]).toEqual([
      undefined,
      undefined,
      [],
      [],
    ])
  }
})

test('pods that their nodes keep turning down are replaced with a backoff, and the cause is named', async () => {
  const set = setOf()
  const { prepare, moves } = await planFor([set])
  const ended = {
    metadata: { creationTimestamp: new Date(NOW).toISOString() },
    status: { phase: 'Failed', reason: 'OutOfcpu' },
  }
  const pods = moves.map(({ write }) => mergePatch(write.body, ended))
  expect((await planFor([set, prepare[0].body, pods[0]])).moves).toHaveLength(3)
  expect(await planFor([set, prepare[0].body, ...pods])).toMatchObject({
    moves: [],
    ledger: {
      verdict: 'Stalled',
      message: expect.stringContaining('OutOfcpu'),
      nextDeadline: NOW + 2000,
    },
  })
  expect((await planFor([set, prepare[0].body, ...pods], NOW + 2000)).moves).toHaveLength(3)
})

test('a reader learns from the status of a write that was turned down, until the spec changes', async () => {
  const conditions = [
    { type: 'Ready', status: 'False', reason: 'WriteRefused', message: 'Could not create Lease' },
  ]
  const verdictAt = async (observedGeneration) => {
    const cluster = new DumpReader([
      { origin: 'test', value: { ...setOf(), status: { observedGeneration, conditions } } },
    ])
    const { rollouts } = await report([cloneSet], {
      cluster,
      site: { cluster: { manage: [] }, config: {} },
      now: NOW,
    })
    return rollouts[0].verdict
  }
  expect([await verdictAt(1), await verdictAt(0)]).toEqual(['Stalled', 'Progressing'])
})
