/** FleetRollouts across three real control planes. It kills API servers, so it has its own. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { clientFor } from '../../src/cli/connect/direct.ts'
import { openContexts } from '../../src/cli/connect/kubeconfig.ts'
import { fleetMember } from '../../src/controllers/fleet-member/index.ts'
import { Writer } from '../../src/engine/index.ts'
import { systemRuntime } from '../../src/kube/transport.ts'
import { configSchema } from '../../src/protocol/config.ts'
import {
  across,
  BINDINGS,
  configMap,
  deployment,
  imagesOf,
  namespace,
  onClusters,
  rolloutOn,
} from '../rig/fleet.ts'
import {
  headroom,
  install,
  startControlPlane,
  startHeadroom,
  startKubelet,
  until,
} from '../rig/index.ts'

const CLUSTERS = [
  { name: 'hub', labels: { tier: 'canary' } },
  { name: 'eu', labels: { tier: 'prod' } },
  { name: 'us', labels: { tier: 'prod' } },
]
const LONG = 300_000

let planes = []
let kubelets = []
let hub
let eu
let us
let worker

const startFleet = () =>
  startHeadroom(planes, ['--hub', 'hub'], { config: { clusters: CLUSTERS }, interval: 2 })

// Only the hub has our CRDs and our namespace.
beforeAll(async () => {
  planes = await Promise.all(CLUSTERS.map(({ name }) => startControlPlane({ name })))
  ;[hub, eu, us] = planes
  await install(hub)
  kubelets = await Promise.all(planes.map((plane) => startKubelet(plane)))
  worker = await startFleet()
}, LONG)

afterAll(async () => {
  for (const kubelet of kubelets) kubelet.stop()
  await worker?.stop()
  await Promise.all(planes.map((plane) => plane.stop()))
})

const everywhere = (value) => ({ hub: value, eu: value, us: value })
const mapPath = (namespace, name) => `/api/v1/namespaces/${namespace}/configmaps/${name}`
const readValues = (name, where = planes) =>
  across(where, mapPath('default', name), ({ data }) => data.value)
const holding = (name, value) => [configMap('default', name, { value })]
const eventually = (read, expected) =>
  until(async () => expect(await read()).toEqual(expected), { timeout: 90_000 })
const isGone = (path) => eventually(async () => (await hub.api.request('GET', path)).status, 404)

async function command(plane, ...args) {
  const { code, stdout, stderr } = await headroom([...args, '--kubeconfig', plane.kubeconfig])
  expect(code, stderr).toBe(0)
  return stdout
}

async function warningsAbout(name) {
  const query = `fieldSelector=involvedObject.name=${name},type=Warning`
  const events = await hub.api.list(`/api/v1/namespaces/default/events?${query}`)
  return events.map(({ reason, message }) => `${reason}: ${message}`).join('\n')
}

describe.concurrent('a FleetRollout', { timeout: LONG }, () => {
  test('goes through canary, soak and approval, stops a bad release at the canary, and is undone', async () => {
    const web = rolloutOn(planes, 'web')
    const images = () => imagesOf(planes, 'shop', 'web')
    const release = (value) =>
      hub.api.patch(
        web.path,
        [{ op: 'replace', path: '/spec/manifests/0/spec/template/spec/containers/0/image', value }],
        'application/json-patch+json',
      )
    await hub.kubectl(['apply', '-f', `${import.meta.dirname}/../../examples/fleet/web.yaml`])
    const waiting = await web.reaches('AwaitingApproval')
    const [canary] = await web.bindings()
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(canary.status.since) + 3000)
    expect(waiting).toMatchObject({ stage: 'prod', pendingApprovals: [{ stage: 'prod' }] })
    expect(await images()).toEqual({ hub: 'nginx:1.27', eu: null, us: null })

    await command(hub, 'approve', 'web')
    await hub.kubectl(['wait', '--for=condition=Ready', 'fleetrollout/web', '--timeout=90s'])
    expect(await hub.kubectl(['get', 'fleetrollout', 'web'])).toMatch(
      /CLUSTERS +UPDATED +AVAILABLE.*\nweb +3 +3 +3 +True +Complete +web-[0-9a-f]{10}/,
    )
    const path = '/apis/apps/v1/namespaces/shop/deployments/web'
    expect(await across(planes, path, ({ status }) => status.availableReplicas)).toEqual({
      hub: 1,
      eu: 3,
      us: 3,
    })
    expect(await across(planes, '/api/v1/namespaces/shop/services/web')).toEqual(everywhere(true))
    expect(await across(planes, mapPath('shop', 'web'))).toEqual(everywhere(true))

    await release('nginx:crash')
    await web.reaches(
      'TooManyFailures',
      /hub \(Deployment shop\/web has new pods that are not available/,
    )
    expect(await images()).toEqual({ ...everywhere('nginx:1.27'), hub: 'nginx:crash' })
    await eventually(async () => /TooManyFailures/.test(await warningsAbout('web')), true)

    await command(hub, 'undo', 'web')
    expect((await web.reaches('Complete')).revision).toBe(waiting.revision)
    expect(await images()).toEqual(everywhere('nginx:1.27'))
  })

  test('corrects drift, leaves alone what the manifest omits, and prunes once healthy', async () => {
    const rollout = rolloutOn(planes, 'drift')
    const path = '/apis/apps/v1/namespaces/drift/deployments/app'
    const settings = configMap('drift', 'settings', { a: '1', b: '2' })
    await rollout.create({
      clusterSelector: onClusters('eu'),
      manifests: [deployment('drift', 'app:v1'), settings, namespace('drift')],
    })
    await rollout.reaches('Complete')
    const containers = [{ name: 'app', image: 'app:meddled' }]
    await eu.api.patch(
      path,
      { spec: { replicas: 2, template: { spec: { containers } } } },
      'application/strategic-merge-patch+json',
    )
    await eu.api.patch(mapPath('drift', 'settings'), { data: { a: null, theirs: '3' } })
    await eventually(() => imagesOf([eu], 'drift'), { eu: 'app:v1' })
    await eventually(async () => (await eu.api.get(mapPath('drift', 'settings'))).data, {
      a: '1',
      b: '2',
      theirs: '3',
    })
    expect((await eu.api.get(path)).spec.replicas).toBe(2)

    await rollout.edit({ manifests: [deployment('drift', 'app:hang')] })
    await rollout.reaches('Progressing', /has 1 of 2 pods updated/)
    expect(await across([eu], mapPath('drift', 'settings'))).toEqual({ eu: true })
    await rollout.edit({ manifests: [deployment('drift', 'app:v2')] })
    await eventually(() => across([eu], mapPath('drift', 'settings')), { eu: null })
    await eventually(async () => (await eu.api.get('/api/v1/namespaces/drift')).metadata.labels, {
      'kubernetes.io/metadata.name': 'drift',
    })
  })

  test('refuses an object that is not its own until told to adopt, and orphans it when deleted', async () => {
    const rollout = rolloutOn(planes, 'adopt')
    await eu.api.create('/api/v1/namespaces/default/configmaps', holding('adopt', 'theirs')[0])
    await rollout.create({ manifests: holding('adopt', 'ours') })
    await rollout.reaches('TooManyFailures', /eu \(.*not ours: ConfigMap default\/adopt/)
    expect(await readValues('adopt', [eu])).toEqual({ eu: 'theirs' })
    await rollout.edit({ adopt: true })
    await rollout.reaches('Complete')

    await hub.api.delete(rollout.path)
    await isGone(rollout.path)
    const marks = () => across(planes, mapPath('default', 'adopt'), (map) => map.metadata.labels)
    await eventually(marks, everywhere(undefined))
    expect(await readValues('adopt')).toEqual(everywhere('ours'))
    expect(await rollout.bindings()).toEqual([])
  })

  test('asks before a selector removes it from most clusters, and deletes its objects if told to', async () => {
    const rollout = rolloutOn(planes, 'typo')
    await rollout.create({ manifests: holding('typo', 'v1'), deletionPolicy: 'Delete' })
    await rollout.reaches('Complete')
    await rollout.edit({ clusterSelector: { matchLabel: { tier: 'canary' } } })
    await rollout.reaches('InvalidSpec', /spec.clusterSelector: .*"matchLabel"/)
    await rollout.edit({ clusterSelector: { matchLabel: null, matchLabels: { tier: 'canary' } } })
    await rollout.reaches('AwaitingRemovalApproval')
    await worker.sweeps(1)
    expect(await readValues('typo')).toEqual(everywhere('v1'))

    await command(hub, 'approve', 'typo')
    await eventually(() => readValues('typo'), { hub: 'v1', eu: null, us: null })
    await hub.api.delete(rollout.path)
    await isGone(rollout.path)
    expect(await readValues('typo')).toEqual(everywhere(null))
  })

  test('applies nothing of a release with a kind or a namespace that the cluster does not allow', async () => {
    const rollout = rolloutOn(planes, 'denied')
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key' } }
    await rollout.create({ manifests: [...holding('denied', 'v1'), secret] })
    await rollout.reaches('TooManyFailures', /Secret key: .*--fleet-kinds/)
    await rollout.edit({ manifests: [configMap('kube-system', 'denied', {})] })
    await rollout.reaches('TooManyFailures', /namespace kube-system .*--fleet-namespaces/)
    await rollout.edit({ manifests: [configMap('nowhere', 'denied', {})] })
    await rollout.reaches('TooManyFailures', /namespaces "nowhere" not found/)
    expect(await readValues('denied')).toEqual(everywhere(null))
  })

  test('counts a binding that a finalizer holds as unavailable, until the deletion timeout', async () => {
    const rollout = rolloutOn(planes, 'held')
    await rollout.create({ manifests: holding('held', 'v1') })
    await rollout.reaches('Complete')
    await hub.api.patch(`${BINDINGS}/held.us`, { metadata: { finalizers: ['example.com/hold'] } })
    await hub.api.delete(`${BINDINGS}/held.us`)
    await rollout.edit({ manifests: holding('held', 'v2') })
    await rollout.reaches('Deleting', /2 available \(floor 2.*us is being deleted until/)
    expect(await readValues('held')).toEqual(everywhere('v1'))

    await rollout.edit({ strategy: { deletionTimeoutSeconds: 1 } })
    await rollout.reaches('Complete', /Abandoned while still being deleted: us/)
    expect(await readValues('held')).toEqual({ hub: 'v2', eu: 'v2', us: 'v1' })
    await eventually(async () => /Abandoned: .*us/.test(await warningsAbout('held')), true)
    await hub.api.patch(`${BINDINGS}/held.us`, { metadata: { finalizers: null } })
    await eventually(() => readValues('held'), everywhere('v2'))
  })
})

describe('a fleet', { timeout: LONG }, () => {
  test('gets no write once it is at rest', async () => {
    await until(async () => {
      const passes = await worker.sweeps(1)
      expect(passes.map(({ writes }) => writes)).toEqual(passes.map(() => 0))
    })
    expect(worker.lastSweep('us').requests).toBeLessThan(50)
  })

  test('goes on without a dead cluster, which catches up and is cleaned when it returns', async () => {
    const [late, left] = [rolloutOn(planes, 'late'), rolloutOn(planes, 'left')]
    await late.create({ manifests: holding('late', 'v1') })
    await left.create({ manifests: holding('left', 'v1'), strategy: { deletionTimeoutSeconds: 2 } })
    await Promise.all([late.reaches('Complete'), left.reaches('Complete')])
    await us.killApiServer()
    await Promise.all([late.reaches('Unreachable'), left.reaches('Unreachable')])

    await late.edit({ manifests: holding('late', 'v2') })
    await late.reaches('Unreachable', /^0 of 3 .* us is unreachable .*until/)
    expect(await readValues('late', [hub, eu])).toEqual({ hub: 'v1', eu: 'v1' })
    await late.edit({ strategy: { unreachableTimeoutSeconds: 1 } })
    await late.reaches('Unreachable', /^2 of 3 .* us is unreachable and set aside/)
    expect(await readValues('late', [hub, eu])).toEqual({ hub: 'v2', eu: 'v2' })

    await left.edit({ manifests: holding('left', 'v2'), clusterSelector: onClusters('hub', 'eu') })
    await left.reaches('Complete', /left behind on: us/)
    await isGone(`${BINDINGS}/left.us`)
    await eventually(async () => /Abandoned: .*us/.test(await warningsAbout('left')), true)
    await hub.api.delete(left.path)
    await isGone(left.path)

    await us.startApiServer()
    await late.reaches('Complete')
    expect(await readValues('late')).toEqual(everywhere('v2'))
    await eventually(() => readValues('left'), { hub: 'v2', eu: 'v2', us: null })
  })

  test('keeps its workloads while the hub is down', async () => {
    await hub.killApiServer()
    await worker.sweeps(1)
    expect(await readValues('late', [eu, us])).toEqual({ eu: 'v2', us: 'v2' })
    await hub.startApiServer()
  })

  test('lets no delayed pass put an older revision over a newer one', async () => {
    const rollout = rolloutOn(planes, 'race')
    const both = (value) => [...holding('race-a', value), ...holding('race-b', value)]
    await rollout.create({ clusterSelector: onClusters('eu'), manifests: both('v1') })
    await rollout.reaches('Complete')
    await worker.stop()

    // One write of this pass would correct a change, and the other would create a missing object.
    await eu.api.patch(mapPath('default', 'race-a'), { data: { value: 'meddled' } })
    await eu.api.delete(mapPath('default', 'race-b'))
    const [onHub, cluster] = [hub, eu].map(({ kubeconfig }) =>
      clientFor(openContexts({ kubeconfig })[0]),
    )
    const config = configSchema.parse({
      clusters: CLUSTERS.map((listed) => ({ ...listed, hub: 'hub', url: hub.url })),
    })
    const now = Date.now()
    const sources = { site: { cluster: config.clusters[1], config }, cluster, hub: onHub, now }
    const [group] = await fleetMember.read(sources, { name: 'race' })
    const { prerequisites = [], housekeeping = [] } = fleetMember.plan((await group.load())[0], now)

    await rollout.edit({ manifests: both('v2') })
    worker = await startFleet()
    await rollout.reaches('Complete')
    await worker.stop()
    const writer = new Writer('delayed', { cluster }, systemRuntime)
    const outcomes = await Promise.all(
      [...prerequisites, ...housekeeping].map((write) => writer.send(write)),
    )
    expect(outcomes.map(({ result }) => result)).toEqual(['conflict', 'conflict'])
    for (const name of ['race-a', 'race-b'])
      expect(await readValues(name, [eu])).toEqual({ eu: 'v2' })
  })

  test('keeps its workloads after an uninstall', async () => {
    await command(eu, 'uninstall')
    const kept = await eu.api.get('/apis/apps/v1/namespaces/shop/deployments/web')
    expect(kept.metadata.labels).toBeUndefined()
    expect(await eu.api.list('/apis/coordination.k8s.io/v1/namespaces/default/leases')).toEqual([])
    expect(await readValues('late', [eu])).toEqual({ eu: 'v2' })
  })
})
