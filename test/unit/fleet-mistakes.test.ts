/** Releases that go wrong and specs that are wrong: a fleet must stop for each, and say why. */
import { describe, expect, test } from 'vitest'
import { explainRollout } from '../../src/cli/output/explanation.ts'
import { formatStatusTable } from '../../src/cli/output/status-table.ts'
import { UNDO } from '../../src/fleet/schema.ts'
import { formatMetrics } from '../../src/worker/api/prometheus.ts'
import { judgeStage } from '../../src/worker/dashboard/browser/model/rollouts.ts'
import { Fleet, release, settledFleet } from '../fake/fleet.ts'
import { configMap, deployment, onClusters } from '../rig/fleet.ts'

const DAY = 86_400
const KINDS = [
  { group: 'apps', version: 'v1', kind: 'Deployment', plural: 'deployments', namespaced: true },
  { group: 'batch', version: 'v1', kind: 'Job', plural: 'jobs', namespaced: true },
  { group: 'example.com', version: 'v1', kind: 'Gear', plural: 'gears', namespaced: true },
]

/** Its members serve and accept {@link KINDS}, whose status each test writes. */
function createFleet(names, spec) {
  const world = new Fleet(Object.fromEntries([...names].map((name) => [name, {}])), spec)
  for (const { store, site } of Object.values(world.members)) {
    store.resources.push(...KINDS)
    site.cluster.fleet = { kinds: ['default', 'gears.v1.example.com:Gear'] }
  }
  return world
}

const stage = (name, clusters, extra = {}) => ({
  name,
  clusterSelector: onClusters(...clusters),
  ...extra,
})
const app = (image) => ({ manifests: [deployment('default', image, { replicas: 2 })] })
const holding = (type, status, extra = {}) => ({ type, status, ...extra })

const SERVING = { replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2 }
const CRASHING = { ...SERVING, readyReplicas: 0, availableReplicas: 0 }
const HALF = { ...SERVING, readyReplicas: 1, availableReplicas: 1 }
const OVERDUE = {
  ...HALF,
  conditions: [holding('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' })],
}

/** Plays the Deployment controller in some clusters, and lets the fleet come to rest. */
async function reportPods(world, clusters, status) {
  for (const name of clusters) {
    const member = world.members[name]
    const observedGeneration = member.get('Deployment', 'app').metadata.generation
    member.replaceStatus('Deployment', 'app', { observedGeneration, ...status })
  }
  await world.settle()
}

async function waitAndSettle(world, seconds) {
  world.hub.wait(seconds)
  await world.settle()
}

describe('a revision that has been complete', () => {
  const stages = [
    stage('canary', 'a', { soakSeconds: 600 }),
    stage('prod', 'bc', { approval: true }),
  ]

  /** `held` is what the clusters run until both gates have opened. */
  async function expectBothGates(world, held) {
    await world.settle()
    expect([world.values(), (await world.ledger()).reason]).toEqual([held, 'StageSoaking'])
    await waitAndSettle(world, DAY)
    expect([world.values(), (await world.ledger()).reason]).toEqual([held, 'AwaitingApproval'])
    world.approve()
    await world.settle()
    expect([world.values(), (await world.ledger()).verdict]).toEqual(['v1 v1 v1', 'Complete'])
  }

  test.each([
    ['a wider selector', { clusterSelector: onClusters('a') }, { clusterSelector: null }],
    [
      'a higher numberOfClusters',
      { numberOfClusters: 1, strategy: { stages: [stage('canary', 'a')] } },
      { numberOfClusters: 3 },
    ],
  ])('waits for soak and approval in the clusters that %s adds', async (_, narrow, wide) => {
    const world = await settledFleet(3, narrow)
    expect(world.rollout.status.lastGoodRevision).toBe(world.rollout.status.revision)
    world.edit({ ...wide, strategy: { stages } })
    await expectBothGates(world, 'v1 - -')
  })

  test('waits for both before it adopts what runs in the added clusters', async () => {
    const world = await settledFleet(3, { clusterSelector: onClusters('a'), adopt: true })
    for (const name of 'bc') world.members[name].add(release('theirs').manifests[0])
    world.edit({ clusterSelector: null, strategy: { stages } })
    await expectBothGates(world, 'v1 theirs theirs')
  })

  test('waits for both on an undo, in the clusters that never ran it', async () => {
    const world = await settledFleet(3, { clusterSelector: onClusters('a') })
    const good = world.rollout.status.revision
    world.edit({ ...release('v2'), clusterSelector: null })
    await world.settle()
    expect(world.values()).toBe('v2 v2 v2')
    world.edit({ ...release('v1'), strategy: { stages } })
    world.annotate({ [UNDO]: good })
    await expectBothGates(world, 'v1 v2 v2')
  })

  test('returns to a cluster that ran it, while another of the same stage waits', async () => {
    const world = await settledFleet(3, { clusterSelector: onClusters('a', 'b') })
    const good = world.rollout.status.revision
    world.edit({ ...release('v2'), clusterSelector: null })
    await world.settle()
    world.edit({ ...release('v1'), strategy: { stages } })
    world.annotate({ [UNDO]: good })
    await expectBothGates(world, 'v1 v1 v2')
  })
})

describe('a canary that turns healthy and then breaks', () => {
  async function soakingCanary() {
    const stages = [
      stage('canary', 'a', { soakSeconds: 3600 }),
      stage('prod', 'b', { approval: true }),
    ]
    const world = createFleet('ab', { ...app('v1'), strategy: { stages } })
    await world.settle()
    await reportPods(world, 'a', SERVING)
    await waitAndSettle(world, 60)
    expect((await world.ledger()).reason).toBe('StageSoaking')
    return world
  }

  async function expectFailure(world) {
    expect(await world.ledger()).toMatchObject({
      verdict: 'Failed',
      reason: 'TooManyFailures',
      holders: expect.arrayContaining([expect.objectContaining({ member: 'a', state: 'failed' })]),
    })
    expect([world.bound(), world.rollout.status.pendingApprovals]).toEqual([['a'], undefined])
  }

  test.each([
    ['loses every pod', CRASHING],
    ["passes its Deployment's own deadline", OVERDUE],
  ])('has failed at once if it %s in its soak', async (_, status) => {
    const world = await soakingCanary()
    await reportPods(world, 'a', status)
    await expectFailure(world)
    await waitAndSettle(world, DAY)
    await expectFailure(world)
  })

  test('has the progress deadline, from when it broke, to get a lost pod back', async () => {
    const world = await soakingCanary()
    await reportPods(world, 'a', HALF)
    await waitAndSettle(world, 599)
    expect((await world.ledger()).verdict).toBe('Progressing')
    await waitAndSettle(world, 1)
    await expectFailure(world)
  })

  test('has failed after its soak too, and the request for approval is taken back', async () => {
    const world = await soakingCanary()
    await waitAndSettle(world, 3600)
    expect(world.rollout.status.pendingApprovals).toHaveLength(1)
    await reportPods(world, 'a', CRASHING)
    await expectFailure(world)
  })

  test('soaks from the start if it recovers', async () => {
    const world = await soakingCanary()
    await reportPods(world, 'a', CRASHING)
    await reportPods(world, 'a', SERVING)
    await waitAndSettle(world, 3599)
    expect((await world.ledger()).reason).toBe('StageSoaking')
    await waitAndSettle(world, 1)
    expect((await world.ledger()).reason).toBe('AwaitingApproval')
  })
})

describe('a stage of three canaries', () => {
  async function canaries(maxFailures) {
    const stages = [stage('canary', 'abc'), stage('prod', 'd', { approval: true })]
    const world = createFleet('abcd', {
      ...app('v1'),
      strategy: { stages, maxFailures, maxUnavailable: 3 },
    })
    await world.settle()
    await reportPods(world, 'abc', SERVING)
    return world
  }

  test.each([
    ['one fails and none may', 0, 'b', OVERDUE, 0],
    ['one runs past the progress deadline', 0, 'b', HALF, 600],
    ['two fail and one may', 1, 'bc', CRASHING, 0],
  ])('has failed, and no approval is asked for, when %s', async (_, most, broken, status, wait) => {
    const world = await canaries(most)
    await reportPods(world, broken, status)
    await waitAndSettle(world, wait)
    expect(world.rollout.status.stages).toEqual([
      { name: 'canary', state: 'rolling', failed: true, updated: 3 - broken.length, total: 3 },
      { name: 'prod', state: 'pending', updated: 0, total: 1 },
    ])
    expect(world.rollout.status.pendingApprovals).toBeUndefined()
    expect((await world.ledger()).verdict).toBe('Failed')
  })

  test('passes when one fails and one may', async () => {
    const world = await canaries(1)
    await reportPods(world, 'b', OVERDUE)
    expect(world.rollout.status.stages).toEqual([
      { name: 'canary', state: 'passed', updated: 2, total: 3 },
      { name: 'prod', state: 'awaiting-approval', updated: 0, total: 1 },
    ])
  })

  test('holds the next stage after a failure, even if that was approved beforehand', async () => {
    const world = await canaries(0)
    await reportPods(world, 'b', OVERDUE)
    world.annotate({ 'approval.kube-headroom.dev/prod': world.rollout.status.revision })
    expect([await world.settle(), world.bound()]).toEqual([[], ['a', 'b', 'c']])
  })

  async function reportFailure() {
    const world = await canaries(0)
    await reportPods(world, 'b', OVERDUE)
    return world.ledger()
  }

  test('is shown as failed by the command', async () => {
    expect(explainRollout(await reportFailure(), 0)).toContain(
      'Stages: canary failed (2/3), prod pending (0/1).',
    )
  })

  test('is shown as failed on the dashboard', async () => {
    const { stages } = await reportFailure()
    expect(stages.map((stage) => judgeStage(stage).label)).toEqual(['Failed', 'Pending'])
  })
})

describe('an object with an odd status', () => {
  const metadata = { name: 'app' }
  const MANIFESTS = {
    Gear: { apiVersion: 'example.com/v1', kind: 'Gear', metadata, spec: {} },
    Job: { apiVersion: 'batch/v1', kind: 'Job', metadata, spec: {} },
    Service: { apiVersion: 'v1', kind: 'Service', metadata, spec: { type: 'LoadBalancer' } },
    Deployment: app('v1').manifests[0],
  }
  const listing = (...conditions) => ({ conditions })
  const READY = holding('Ready', 'True')
  const UNREADY = holding('Ready', 'False', { reason: 'Jammed' })
  const SEEN = { observedGeneration: 1 }

  /** What the first cluster reports, and which clusters the release reaches. */
  async function releaseWith(kind, status) {
    const world = createFleet('ab', {
      manifests: [MANIFESTS[kind]],
      strategy: { stages: [stage('canary', 'a')] },
    })
    await world.wave()
    world.members.a.edit(kind, 'app', { status })
    await world.members.a.drain()
    await world.settle()
    const { state, message } = world.hub.get('FleetBinding', 'web.a').status
    return { state, message, reached: world.bound() }
  }

  test.each([
    ['Gear', listing(UNREADY, holding('Synced', 'True', { message: null })), 'Jammed'],
    ['Gear', listing(UNREADY, holding('Synced', 'True', { reason: null })), 'Jammed'],
    ['Gear', listing({ ...UNREADY, observedGeneration: null, lastTransitionTime: null }), 'Jammed'],
    ['Gear', listing({ ...UNREADY, status: false }), 'Jammed'],
    ['Gear', listing(READY, UNREADY), 'Jammed'],
    ['Gear', listing(holding('Stalled', true, { reason: 'Jammed', message: null })), 'Jammed'],
    ['Gear', listing(UNREADY, holding('Synced', null)), 'status.conditions[1].status'],
    ['Gear', listing(UNREADY, holding(null, 'True')), 'status.conditions[1].type'],
    ['Gear', listing(UNREADY, null), 'status.conditions[1]'],
    ['Gear', { conditions: { Ready: 'False' } }, 'status.conditions'],
    ['Gear', { conditions: 'broken' }, 'status.conditions'],
    ['Gear', 'broken', 'cannot be judged: status'],
    ['Gear', ['broken'], 'cannot be judged: status'],
    ['Job', listing(holding('Failed', 'True', { reason: 'Jammed', message: null })), 'Jammed'],
    ['Job', 'broken', 'cannot be judged: status'],
    ['Service', { conditions: 'pending' }, 'status.conditions'],
    [
      'Deployment',
      { ...SEEN, ...CRASHING, ...listing({ ...READY, message: null }) },
      'no ready pod',
    ],
    ['Deployment', { ...SEEN, ...SERVING, conditions: {} }, 'status.conditions'],
    ['Deployment', { ...SEEN, ...SERVING, availableReplicas: 'all' }, 'status.availableReplicas'],
    ['Deployment', 'broken', 'cannot be judged: status'],
  ])('holds the release, and is named: a %s with %j', async (kind, status, cause) => {
    const { state, message, reached } = await releaseWith(kind, status)
    expect([state === 'Healthy', reached]).toEqual([false, ['a']])
    expect(message).toContain(`${kind} default/app`)
    expect(message).toContain(cause)
  })

  test.each([
    ['Gear', listing({ ...READY, reason: null, message: null })],
    ['Gear', listing({ ...READY, status: true })],
    ['Gear', { ...listing(READY), observedGeneration: '1', replicas: 'many', phase: 3 }],
    ['Deployment', { ...SEEN, ...SERVING, ...listing({ ...READY, message: null }) }],
  ])('lets it go on if it is plainly healthy: a %s with %j', async (kind, status) => {
    expect(await releaseWith(kind, status)).toMatchObject({ state: 'Healthy', reached: ['a', 'b'] })
  })
})

test('a cluster whose workload is down is not free while a custom resource there is ready', async () => {
  const gear = { apiVersion: 'example.com/v1', kind: 'Gear', metadata: { name: 'app' }, spec: {} }
  const world = createFleet('a', { manifests: [...app('v1').manifests, gear] })
  const readServing = () =>
    world.hub.get('FleetBinding', 'web.a').status.conditions.find(({ type }) => type === 'Serving')
  await world.settle()
  await reportPods(world, 'a', CRASHING)
  expect(readServing().reason).toBe('NothingServes')

  world.members.a.edit('Gear', 'app', { status: { conditions: [holding('Ready', 'True')] } })
  await world.settle()
  expect(readServing().reason).toBe('Degraded')
})

test('a dropped object is handed over only where the rollout that lists it is bound', async () => {
  const own = configMap('default', 'own', {})
  const world = await settledFleet(2)
  world.create({ ...release('v1'), numberOfClusters: 1 }, 'heir')
  await world.settle()
  world.edit({ manifests: [own] })
  await world.settle()
  const holders = Object.keys(world.members).filter((name) =>
    world.members[name].get('ConfigMap', 'app'),
  )
  const bound = world.hub.all('FleetBinding').filter(({ spec }) => spec.rollout === 'heir')
  expect([holders.length, holders]).toEqual([1, bound.map(({ spec }) => spec.cluster)])
})

describe('a spec that is refused', () => {
  async function scrape(world) {
    const rollouts = await world.hub.ledgers()
    const text = formatMetrics([
      { name: 'hub', reachable: true, heartbeat: null, problems: [], rollouts },
    ])
    const series = text.matchAll(/^headroom_rollout_(target|floor|ceiling|available)\{.* (\d+)$/gm)
    return Object.fromEntries(Array.from(series, ([, name, value]) => [name, Number(value)]))
  }

  test.each([
    ['an unknown field', { replicas: 3 }],
    ['a limit that is no number', { strategy: { maxUnavailable: 'some' } }],
    ['a selector that cannot be read', { clusterSelector: { matchLabel: { tier: 'prod' } } }],
    ['no manifests', { manifests: [] }],
    ['an override of nothing', { overrides: [{ target: { kind: 'Job', name: 'x' }, patch: [] }] }],
  ])('for %s keeps its true figures, and gives no others', async (_, spec) => {
    const world = await settledFleet(3)
    world.edit(spec)
    await world.settle()
    expect(world.rollout.status).toMatchObject({ clusters: 3, availableClusters: 3 })
    expect(await world.ledger()).toMatchObject({ reason: 'InvalidSpec', available: 3, target: 3 })
    expect(await scrape(world)).toEqual({ target: 3, available: 3 })
  })

  test('still counts a cluster that goes down meanwhile, in its status and its metrics', async () => {
    const world = createFleet('abc', { ...app('v1'), strategy: { maxUnavailable: 3 } })
    await world.settle()
    await reportPods(world, 'abc', SERVING)
    world.edit({ replicas: 3 })
    await reportPods(world, 'b', CRASHING)
    expect(await scrape(world)).toEqual({ target: 3, available: 2 })
    expect(world.rollout.status).toMatchObject({ clusters: 3, availableClusters: 2 })
  })

  test('does not count a cluster that has left the configuration by its last report', async () => {
    const world = await settledFleet(3)
    world.edit({ replicas: 3 })
    world.hub.site.config.clusters.pop()
    await world.hub.drain()
    expect([world.rollout.status.availableClusters, (await scrape(world)).available]).toEqual([
      2, 2,
    ])
  })

  test('from the start has no target, rather than one of 0', async () => {
    const world = await settledFleet(3, { replicas: 3 })
    expect(world.rollout.status.clusters).toBeUndefined()
    expect(await scrape(world)).toEqual({ available: 0 })
  })
})

test.each([
  ['managed', 'false', 'spec.paused'],
  ['managed', 'False', '"true"'],
  ['max-unavailable', '2', 'does not apply to this kind'],
  ['failure-policy', 'Abort', 'does not apply to this kind'],
  ['progress-deadline-seconds', '5', 'does not apply to this kind'],
  ['disruption-control', 'true', 'does not apply to this kind'],
])('the annotation %s: %s is refused by name, and holds a release', async (name, value, why) => {
  const key = `kube-headroom.dev/${name}`
  const world = await settledFleet(2)
  world.annotate({ [key]: value })
  world.edit(release('v2'))
  await world.settle()
  const ready = world.rollout.status.conditions.find(({ type }) => type === 'Ready')
  expect([world.values(), ready.status, ready.reason]).toEqual(['v1 v1', 'False', 'InvalidSpec'])
  expect(ready.message).toContain(key)
  expect(ready.message).toContain(why)

  world.annotate({ [key]: null })
  await world.settle()
  expect(world.values()).toBe('v2 v2')
})

test('an object that cannot be pruned is named by status and explain, until it has gone', async () => {
  const manifests = [...release('v1').manifests, configMap('default', 'old', {})]
  const world = await settledFleet(2, { manifests })
  world.members.b.fail({ verb: 'delete', kind: 'ConfigMap' }, 403, 'a policy keeps it')
  world.edit(release('v2'))
  await world.settle()
  const rollout = await world.ledger()
  expect(formatStatusTable([rollout])).toMatch(/Complete +ObjectsLeft$/)
  const explanation = explainRollout(rollout, 0)
  expect(explanation).toContain('Complete (ObjectsLeft)')
  expect(explanation).toMatch(/left on: b .*default\/old.*a policy keeps it/)
  expect(explanation).toContain('Next: Headroom tries again by itself.')

  world.members.b.heal()
  await world.settle()
  expect([(await world.ledger()).reason, world.members.b.get('ConfigMap', 'old')]).toEqual([
    'Complete',
    undefined,
  ])
})
