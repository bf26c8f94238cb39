/**
 * Rolls add-ons, unedited, through three control planes, under the RBAC that `headroom manifests`
 * prints. A fourth gets the same files from kubectl, and shows what should arrive.
 *
 * Pods run no container and Services have no endpoints, and nothing here pretends otherwise. So an
 * add-on's webhook refuses all that it covers, and its APIService is never Available. The add-ons
 * must install in spite of that, as they must in a real cluster before their pods have started.
 */
import { join } from 'node:path'
import { afterAll, beforeAll, expect, test, vi } from 'vitest'
import { findAddons } from '../rig/addon-samples.ts'
import {
  ANY_ADDON,
  applyWithKubectl,
  describeObject,
  readCopy,
  recordRuns,
  release,
  toComparable,
} from '../rig/addons.ts'
import { rolloutOn } from '../rig/fleet.ts'
import { borrowControlPlane, headroom, startHeadroom, until } from '../rig/index.ts'
import { addNode, startKubelet } from '../rig/kubelet.ts'
import { underPrintedRbac } from '../rig/proxy.ts'

const FOLDER = findAddons()
/** An API server works for many seconds on the real CRDs, and here four share a machine. */
const PATIENCE = 300_000
vi.setConfig({ testTimeout: 2 * PATIENCE })
const HOOK = 'helm.sh/hook'
const INVENTORY = 'kube-headroom.dev/inventory'

let planes = []
let reference
let worker
const runs = new Map()
const kubelets = []

beforeAll(async () => {
  ;[reference, ...planes] = await Promise.all([
    borrowControlPlane({ name: 'reference', controllers: false }),
    ...['hub', 'eu', 'us'].map((name) => borrowControlPlane({ name, allWorkloads: true })),
  ])
  const accounts = await Promise.all(planes.map((plane) => underPrintedRbac(plane, ANY_ADDON)))
  for (const plane of planes) {
    await addNode(plane)
    kubelets.push(await startKubelet(plane))
    runs.set(plane, await recordRuns(plane))
  }
  worker = await startHeadroom(accounts, ['--hub', 'hub', ...ANY_ADDON], {
    interval: 5,
    connect: true,
  })
})

afterAll(async () => {
  for (const running of [...kubelets, ...runs.values()]) running.stop()
  await worker?.stop()
  await Promise.all([reference, ...planes].map((plane) => plane?.stop()))
})

const listJobs = (plane, namespace) => runs.get(plane).list('Job', namespace)
const listNames = (objects) => objects.map(({ metadata }) => metadata.name)

/** Releases a file or a folder, and expects every cluster to get what kubectl makes of it. */
async function roll(name, file, namespace = undefined) {
  const path = join(FOLDER, file)
  const flags = namespace ? ['-n', namespace, '--create-namespace'] : []
  const warnings = await release(planes[0], name, ['-f', path, ...flags])
  const expected = await applyWithKubectl(reference, path, namespace)
  await rolloutOn(planes, name).reaches('Complete', /./, PATIENCE)
  await expectEverywhere(expected)
  return { expected, warnings }
}

/** Every hook here is left out or asks to be deleted. A Job that has gone is compared as it last was. */
async function expectEverywhere(objects) {
  expect(objects.length).toBeGreaterThan(2)
  for (const plane of planes) {
    for (const object of objects) {
      const { namespace, name, annotations } = object.metadata
      const where = `${describeObject(object)} in ${plane.name}`
      const isHook = annotations?.[HOOK] !== undefined
      if (isHook || object.spec?.ttlSecondsAfterFinished === 0)
        await until(async () => expect(await readCopy(plane, object), where).toBeUndefined())
      if (isHook) continue
      const copy =
        (await readCopy(plane, object)) ??
        listJobs(plane, namespace).findLast(({ metadata }) => metadata.name === name)
      expect(copy && toComparable(copy), where).toEqual(toComparable(object))
    }
  }
}

/** Ticks now, and resolves to the log line of a sweep of each cluster. */
async function sweep() {
  const from = worker.passes.length
  const find = ({ name }) =>
    worker.passes.slice(from).find(({ cause, cluster }) => cause === 'tick' && cluster === name)
  await worker.fetch('/cdn-cgi/local/scheduled')
  await until(() => planes.every(find))
  return planes.map(find)
}

/** The sweeps that follow the last write, once there is none. */
function sweepAtRest() {
  return until(async () => {
    const sweeps = await sweep()
    expect(sweeps.map(({ writes, problems }) => ({ writes, problems }))).toEqual(
      sweeps.map(() => ({ writes: 0, problems: [] })),
    )
    return sweeps
  })
}

/**
 * Two writes follow the clock and not the cluster. An inventory stops listing Jobs two minutes after
 * its rollout is healthy, which this waits for. The heartbeat is renewed here, so that none falls due.
 */
async function settleTimedWrites({ api }) {
  const leases = '/apis/coordination.k8s.io/v1'
  await until(
    async () => {
      const inventories = await api.list(`${leases}/leases?labelSelector=${INVENTORY}`)
      const scopes = inventories.flatMap(
        ({ metadata }) => JSON.parse(metadata.annotations[INVENTORY]).scopes,
      )
      const kinds = scopes.map(({ resource }) => resource.kind)
      expect(kinds).toContain('Deployment')
      expect(kinds).not.toContain('Job')
    },
    { timeout: PATIENCE, every: 1000 },
  )
  await api.patch(`${leases}/namespaces/headroom-system/leases/headroom-heartbeat`, {
    spec: { renewTime: new Date().toISOString().replace('Z', '000Z') },
  })
}

test('prometheus-operator installs from its folder, and then costs a sweep under 100 KiB', async () => {
  await roll('prometheus-operator', 'prometheus-operator')
  // A pass's bytes are those from its own cluster and from the hub together.
  for (const { cluster } of await sweepAtRest())
    expect(worker.lastSweep(cluster).bytes, cluster).toBeLessThan(100 * 1024)
})

test('ingress-nginx installs, upgrades and is undone, and its Jobs run once each time', async () => {
  const namespace = 'ingress-nginx'
  const expectRuns = async (times) => {
    await sweepAtRest()
    for (const plane of planes) {
      const byName = Map.groupBy(listJobs(plane, namespace), ({ metadata }) => metadata.name)
      const successes = [...byName.values()].map((jobs) =>
        jobs.map(({ status }) => status.succeeded),
      )
      expect(successes, plane.name).toEqual(Array(2).fill(Array(times).fill(1)))
    }
  }
  const { expected: first } = await roll('ingress-nginx', 'ingress-nginx-1.13.2.yaml')
  await expectRuns(1)

  // kubectl cannot change a Job. The TTL controller, which the reference lacks, would have taken these.
  await reference.kubectl(['delete', 'jobs', '--all', '-n', namespace])
  await roll('ingress-nginx', 'ingress-nginx-1.15.1.yaml')
  await expectRuns(2)

  const env = { KUBECONFIG: planes[0].kubeconfig }
  const undone = await headroom(['undo', 'ingress-nginx'], { env })
  expect(undone.code, undone.stderr).toBe(0)
  await rolloutOn(planes, 'ingress-nginx').reaches('Complete', /./, PATIENCE)
  await expectEverywhere(first)
  await expectRuns(3)
})

test('its webhook is in force, and the API server finds nowhere to send it', async () => {
  const spec = { defaultBackend: { service: { name: 'web', port: { number: 80 } } } }
  const path = '/apis/networking.k8s.io/v1/namespaces/default/ingresses?dryRun=All'
  await expect(planes[1].api.create(path, { metadata: { name: 'web' }, spec })).rejects.toThrow(
    /failed calling webhook.*no endpoints available/,
  )
})

test('podinfo runs its install hooks in order, and never those for a test, rollback or deletion', async () => {
  const { warnings } = await roll('podinfo', 'podinfo-hooks.yaml', 'podinfo')
  expect(warnings).toMatch(/podinfo-pre-delete/)
  for (const plane of planes) {
    expect(listNames(listJobs(plane, 'podinfo'))).toEqual([
      'podinfo-pre-install',
      'podinfo-post-install',
    ])
    const pods = runs.get(plane).list('Pod', 'podinfo')
    const owners = pods.map(({ metadata }) => metadata.ownerReferences?.[0].kind)
    expect(owners).toEqual(['Job', 'ReplicaSet', 'Job'])
  }
})

test('cert-manager installs, and its check runs once and is cleared away', async () => {
  await roll('cert-manager', 'cert-manager.yaml', 'cert-manager')
  for (const plane of planes)
    expect(listJobs(plane, 'cert-manager').map(({ status }) => status.succeeded)).toEqual([1])
})

test('Argo CD, whose objects name no namespace, installs in the one that it is given', async () => {
  const { expected } = await roll('argo-cd', 'argo-cd.yaml', 'argocd')
  expect(expected.find(({ kind }) => kind === 'StatefulSet').metadata.namespace).toBe('argocd')
})

test('metrics-server installs in kube-system, though its APIService is not Available', async () => {
  const { expected } = await roll('metrics-server', 'metrics-server.yaml')
  const apiService = expected.find(({ kind }) => kind === 'APIService')
  const { status } = await readCopy(planes[1], apiService)
  expect(status.conditions).toMatchObject([{ type: 'Available', status: 'False' }])
})

test('with them all in place, nothing is written and no Job runs again', async () => {
  const count = () =>
    planes.map((plane) =>
      ['ingress-nginx', 'podinfo', 'cert-manager'].map(
        (namespace) => listJobs(plane, namespace).length,
      ),
    )
  await Promise.all(planes.map(settleTimedWrites))
  await sweepAtRest()
  const sweeps = [...(await sweep()), ...(await sweep())]
  expect(sweeps.filter(({ writes, problems }) => writes > 0 || problems.length > 0)).toEqual([])
  expect(count()).toEqual(planes.map(() => [6, 2, 1]))
})
