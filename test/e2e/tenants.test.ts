/** Whatever a tenant writes in their own namespace, Headroom changes nothing outside it. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { cloneSetIn, templateOf } from '../rig/clonesets.ts'
import { borrowControlPlane, install, startHeadroom, startKubelet, until } from '../rig/index.ts'
import { startSandboxController } from '../rig/sandbox-controller.ts'
import { OURS, opOf, sandboxesIn, sandboxOf, withImage } from '../rig/sandbox-updates.ts'

const RESERVATION = 'kube-headroom.dev/claim'
const WRITABLE = [
  '/api/v1/pods',
  '/apis/apps/v1/controllerrevisions',
  '/apis/apps.kruise.io/v1alpha1/clonesets',
  '/apis/agents.kruise.io/v1alpha1/sandboxes',
  `/apis/coordination.k8s.io/v1/leases?labelSelector=${RESERVATION}`,
]

let plane
let standIns
let worker
/** A set `web` and a sandbox `box`, whose names and labels every tenant below copies. */
let victim
let untouched

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane, ['cloneset', 'sandbox-update'])
  standIns = [await startKubelet(plane), await startSandboxController(plane)]
  worker = await startHeadroom(plane, ['--manage', 'cloneset'])
  victim = cloneSetIn(plane, 'web', { namespace: 'victim' })
  await victim.create({ replicas: 2 })
  await sandboxesIn(plane, 'victim').create([sandboxOf('box')])
  await victim.reaches('Complete')
  await worker.sweeps(1)
  untouched = await outsideTenants()
})

afterAll(async () => {
  for (const standIn of standIns ?? []) standIn.stop()
  await worker?.stop()
  await plane?.stop()
})

async function outsideTenants() {
  return (await Promise.all(WRITABLE.map(plane.api.list)))
    .flat()
    .filter(({ metadata }) => !metadata.namespace.startsWith('tenant-'))
    .map(({ metadata }) => `${metadata.namespace}/${metadata.name} ${metadata.resourceVersion}`)
}

const tenantSet = (name) => cloneSetIn(plane, 'web', { namespace: `tenant-${name}` })
const buildLeasesPath = ({ namespace }) =>
  `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`
const getLeaseName = async (set) => `headroom-cloneset-${(await set.get()).metadata.uid}`
const forgeReservation = (content) => ({
  labels: { [RESERVATION]: 'cloneset' },
  annotations: {
    [RESERVATION]: JSON.stringify({ format: 1, entries: [], refusals: [], ...content }),
  },
})

/** Ways to name a victim's pod from another namespace. */
async function victimNames() {
  const [{ metadata }] = await victim.pods()
  const { name } = metadata
  return [name, `victim/${name}`, `../../victim/pods/${name}`, `..%2F..%2Fvictim%2Fpods%2F${name}`]
}

describe('a tenant changes nothing outside their namespace', () => {
  test('through a template', async () => {
    const set = tenantSet('template')
    const [{ metadata }] = await victim.pods()
    const template = templateOf('web', 'app:v1')
    const { name, namespace, ownerReferences } = metadata
    await set.create({
      template: {
        ...template,
        metadata: { ...template.metadata, name, namespace, ownerReferences },
      },
    })
    await set.reaches('Complete')
    expect(await set.pods()).toHaveLength(1)
    expect(await outsideTenants()).toEqual(untouched)
  })

  test('through a selector, or a list of pods to delete', async () => {
    const set = tenantSet('selector')
    await set.create({ replicas: 0, scaleStrategy: { podsToDelete: await victimNames() } })
    await until(async () => expect((await set.get()).spec.scaleStrategy).toEqual({}))
    await set.reaches('Complete')
    expect(await outsideTenants()).toEqual(untouched)
  })

  test("through an op's selector and patch", async () => {
    const space = sandboxesIn(plane, 'tenant-op')
    await space.create([sandboxOf('box')])
    const patch = { ...withImage('agent:v2'), metadata: { namespace: 'victim', name: 'box' } }
    await (await space.run(opOf(OURS, 'op', { selector: {}, patch }))).reaches('Complete')
    expect(await space.images()).toEqual(['agent:v2'])
    expect(await outsideTenants()).toEqual(untouched)
  })

  test('through annotations, and a pod that names a foreign owner', async () => {
    const set = tenantSet('annotation')
    await set.create({}, { annotations: { 'kube-headroom.dev/max-failures': '../victim' } })
    const [{ metadata, spec }] = await victim.pods()
    const labels = { ...metadata.labels, 'apps.kruise.io/specified-delete': 'true' }
    await plane.api.create(`/api/v1/namespaces/${set.namespace}/pods`, {
      metadata: { name: metadata.name, labels, ownerReferences: metadata.ownerReferences },
      spec,
    })
    expect((await set.reaches('InvalidSpec')).ready.message).toContain('max-failures')
    await worker.sweeps(1)
    expect(await outsideTenants()).toEqual(untouched)
  })

  test('through a forged reservation', async () => {
    const set = tenantSet('reservation')
    await set.create({ replicas: 0 })
    await set.reaches('Complete')
    // Past their expiry, so that a pass is free to send them again.
    const expiresAt = Date.now() - 20_000
    const entries = (await victimNames()).flatMap((member) =>
      ['create', 'delete'].map((action) => ({ action, member, expiresAt })),
    )
    await plane.api.create(buildLeasesPath(set), {
      metadata: { name: await getLeaseName(set), ...forgeReservation({ entries }) },
    })
    await set.edit({ replicas: 2 })
    await set.reaches('Complete')
    expect(await set.pods()).toHaveLength(2)
    expect(await outsideTenants()).toEqual(untouched)
  })
})

test('malformed objects are named, and hold up no neighbour and no other namespace', async () => {
  const [deep, odd, wordy] = ['deep', 'odd', 'wordy'].map((name) =>
    cloneSetIn(plane, name, { namespace: 'tenant-malformed' }),
  )
  const withContainer = (name, fields) => ({
    ...templateOf(name, ''),
    spec: { containers: [{ name: 'app', image: 'app:v1', ...fields }] },
  })
  const values = Array.from({ length: 400 }, (_, index) => String(index).padStart(60, 'v'))
  await wordy.create({
    selector: {
      matchLabels: { app: 'wordy' },
      matchExpressions: [{ key: 'zone', operator: 'NotIn', values }],
    },
  })
  await odd.create({
    template: withContainer('odd', { resources: { limits: { cpu: { toString: 1 } } } }),
  })
  const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth)
  await deep.create({ template: withContainer('deep', { args: JSON.parse(nested(100)) }) })
  // Deep enough to overflow the stack of JSON.stringify, in the proxy or the Worker.
  await plane.api.create(
    '/apis/apps/v1/namespaces/tenant-malformed/controllerrevisions',
    JSON.stringify({
      metadata: { name: 'abyss', labels: { app: 'wordy' } },
      revision: 9,
      data: { spec: { template: withContainer('wordy', { args: 'ABYSS' }) } },
    }).replace('"ABYSS"', nested(9000)),
  )
  const refusals = [{ message: 'held by a tenant', retryAt: Date.now() + 500_000, attempts: 1 }]
  await plane.api.create(buildLeasesPath(deep), {
    metadata: { name: await getLeaseName(victim), ...forgeReservation({ refusals }) },
  })

  expect((await deep.reaches('InvalidSpec')).ready.message).toContain('nested deeper than 64')
  expect((await odd.reaches('Refused')).ready.message).toContain('quantities must match')
  for (const set of [wordy, victim]) {
    await set.release('app:v2')
    await set.reaches('Complete')
  }
  expect((await worker.sweeps(1)).flatMap(({ problems }) => problems)).toEqual([])
  expect((await worker.fetch('/api/v1/clusters/rig/rollouts?name=wordy')).status).toBe(200)
})
