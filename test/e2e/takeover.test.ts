/** Observing and taking over the CloneSets that Kruise has been running. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { cloneSetIn, templateOf } from '../rig/clonesets.ts'
import {
  borrowControlPlane,
  headroom,
  install,
  startHeadroom,
  startKubelet,
  until,
} from '../rig/index.ts'

let plane
let kubelet

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane, ['cloneset'], { cloneset: 'kruise-v1beta1' })
  kubelet = await startKubelet(plane)
})

afterAll(async () => {
  kubelet?.stop()
  await plane?.stop()
})

const beta = (name, options = {}) => cloneSetIn(plane, name, { version: 'v1beta1', ...options })
const rolling = (fields) => ({ updateStrategy: { type: 'RollingUpdate', rollingUpdate: fields } })
const uids = async (set) => (await set.pods()).map(({ metadata }) => metadata.uid).sort()

/** Leaves a set as Kruise would: `revisions` maps each hash to its image and its number of pods. */
async function runByKruise(set, spec, revisions, extra = {}) {
  const [hash, { image }] = Object.entries(revisions).at(-1)
  const { metadata, apiVersion } = await set.create({ image, ...spec })
  const ownerReferences = [
    { apiVersion, kind: 'CloneSet', name: set.name, uid: metadata.uid, controller: true },
  ]
  const readinessGates = [
    { conditionType: 'InPlaceUpdateReady' },
    { conditionType: 'KruisePodReady' },
  ]
  for (const [index, [own, { image, pods }]] of Object.entries(revisions).entries()) {
    const {
      spec: podSpec,
      metadata: { labels },
    } = templateOf(set.name, image)
    const containers = [{ ...podSpec.containers[0], imagePullPolicy: 'Always', resources: {} }]
    await plane.api.create(`/apis/apps/v1/namespaces/${set.namespace}/controllerrevisions`, {
      metadata: { name: `${set.name}-${own}`, labels, ownerReferences },
      revision: index + 1,
      data: {
        spec: {
          template: {
            $patch: 'replace',
            metadata: { creationTimestamp: null, labels },
            spec: { containers, dnsPolicy: 'ClusterFirst', ...extra.defaults },
          },
        },
      },
    })
    for (let pod = 0; pod < pods; pod++) {
      const marks = {
        'controller-revision-hash': `${set.name}-${own}`,
        'apps.kruise.io/cloneset-instance-id': `${own}${pod}`,
        'lifecycle.apps.kruise.io/state': 'PreparingNormal',
      }
      await plane.api.create(`/api/v1/namespaces/${set.namespace}/pods`, {
        metadata: {
          name: `${set.name}-${own}${pod}`,
          labels: { ...labels, ...marks },
          ownerReferences,
        },
        spec: { containers, readinessGates: extra.gates ? readinessGates : undefined },
      })
    }
  }
  const counts = {
    replicas: 0,
    readyReplicas: 0,
    availableReplicas: 0,
    updatedReplicas: 0,
    updatedReadyReplicas: 0,
  }
  const currentRevision = `${set.name}-${Object.keys(revisions)[0]}`
  await plane.api.patch(`${set.path}/status`, {
    status: {
      ...counts,
      observedGeneration: extra.observedGeneration ?? 1,
      updateRevision: `${set.name}-${hash}`,
      currentRevision,
    },
  })
}

describe('where Kruise is stuck after maxSurge was raised', () => {
  const set = () => beta('stuck')
  const direct = (...args) => headroom([...args, '--kubeconfig', plane.kubeconfig])

  beforeAll(async () => {
    const spec = {
      replicas: 4,
      minReadySeconds: 99_999,
      ...rolling({ maxUnavailable: 0, maxSurge: '100%' }),
    }
    await runByKruise(set(), spec, {
      old: { image: 'app:v1', pods: 4 },
      new: { image: 'app:v2', pods: 2 },
    })
    await until(async () => (await set().pods()).every(({ status }) => status.phase === 'Running'))
  })

  test('observe mode explains the move that nobody is making, and writes nothing', async () => {
    const everything = async () =>
      Promise.all([
        set().get(),
        set().pods(),
        set().events(),
        plane.api.list('/apis/coordination.k8s.io/v1/namespaces/headroom-system/leases'),
      ])
    const before = await everything()
    const worker = await startHeadroom(plane, ['--observe', '--manage', 'cloneset'])
    await worker.sweeps(1)
    const { stdout } = await headroom(['explain', 'cloneset/stuck', '--url', worker.url], {
      env: { HEADROOM_API_TOKEN: worker.token },
    })
    await worker.stop()
    expect(stdout).toMatch(
      /The budget allows 2 moves that nobody is making: create stuck-\w{5}, create/,
    )
    expect(stdout).toContain('only observes it, because Headroom runs in observe mode')
    expect(await everything()).toEqual(before)
  })

  test('status from a kubeconfig and plan from a dump agree on the ledger', async () => {
    const dump = await plane.kubectl([
      'get',
      'clonesets,pods,controllerrevisions',
      '-n',
      'stuck',
      '-o',
      'yaml',
    ])
    const planned = await headroom(['plan', '-f', '-', '-o', 'json'], { input: dump })
    const [fromCluster] = JSON.parse((await direct('status', '-n', 'stuck', '-o', 'json')).stdout)
    expect(fromCluster).toMatchObject({
      cluster: 'rig',
      kind: 'CloneSet',
      floor: 4,
      ceiling: 8,
      moves: [{ action: 'create' }, { action: 'create' }],
    })
    expect(JSON.parse(planned.stdout)).toEqual([
      { ...fromCluster, cluster: 'local', observed: null },
    ])
  })

  test('status --wait times out with the explanation, and an unknown name is an error', async () => {
    expect(await direct('status', 'clone/stuck', '--wait', '--timeout', '1s')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('is soaking until'),
    })
    expect(await direct('explain', 'cloneset/typo')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('cloneset/typo was not found'),
    })
  })
})

test('resync with no Worker runs a pass itself, for what the configuration manages', async () => {
  const config = join(plane.folder, 'headroom.yaml')
  const resync = (...args) =>
    headroom(['resync', '-n', 'stuck', '--kubeconfig', plane.kubeconfig, ...args])
  writeFileSync(config, 'clusters: [{name: rig, manage: [cloneset]}]')
  expect((await resync()).stdout).toBe('rig: made 0 moves\n')
  expect((await resync('--config', config)).stdout).toBe('rig: made 2 moves\n')
  expect(await beta('stuck').images()).toEqual({ 'app:v1': 4, 'app:v2': 4 })
})

describe("by polling alone, within the Free plan's 50 subrequests", () => {
  let worker
  beforeAll(async () => {
    worker = await startHeadroom(plane, ['--manage', 'cloneset', '--no-notify'], {
      config: { subrequests: 50 },
    })
  })
  afterAll(() => worker?.stop())
  const cli = (...args) =>
    headroom(args, { env: { HEADROOM_API_TOKEN: worker.token, HEADROOM_URL: worker.url } })

  test.concurrent("Kruise's set is taken over without a restart, gates and unknown defaults included", async () => {
    const set = beta('inherited')
    await runByKruise(
      set,
      { replicas: 2 },
      { abc: { image: 'app:v1', pods: 2 } },
      { gates: true, defaults: { enableServiceLinks: true } },
    )
    const before = await uids(set)
    expect(await set.reaches('Complete')).toMatchObject({
      updateRevision: 'inherited-abc',
      updatedAvailableReplicas: 2,
    })
    await set.edit({ replicas: 3 })
    expect(await set.reaches('Complete')).toMatchObject({
      updateRevision: 'inherited-abc',
      updatedReplicas: 3,
    })
    expect(await uids(set)).toEqual(expect.arrayContaining(before))
    expect(
      (await set.pods()).map(({ metadata }) => metadata.labels['lifecycle.apps.kruise.io/state']),
    ).toEqual(['Normal', 'Normal', 'Normal'])
  })

  test.concurrent('a v1beta1 set of 60 pods rolls, and status --wait follows the new generation', async () => {
    const set = beta('sixty')
    await set.create({ replicas: 60, ...rolling({ maxUnavailable: '50%', maxSurge: '50%' }) })
    await set.reaches('Complete')
    const audit = await set.audit(30, 90)
    await set.release('app:v2')
    expect((await cli('status', 'cloneset/sixty', '--wait', '--timeout', '150s')).code).toBe(0)
    expect(await set.images()).toEqual({ 'app:v2': 60 })
    expect((await audit.finish()).violations).toEqual([])
  })

  test.concurrent('status --wait fails for a rollout that has failed', async () => {
    await beta('doomed').create({ image: 'crash:v1', progressDeadlineSeconds: 1 })
    expect(await cli('status', 'cloneset/doomed', '--wait')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('CrashLoopBackOff'),
    })
  })

  test('a sweep too large for one invocation goes on in the next, and none goes over', async () => {
    const sets = Array.from({ length: 30 }, (_, index) => beta(`many-${index}`))
    await Promise.all(sets.map((set) => set.create()))
    await Promise.all(sets.map((set) => set.reaches('Complete', { timeout: 150_000, every: 1000 })))
    expect(Math.max(...worker.passes.map(({ requests }) => requests))).toBeLessThan(50)
    expect(worker.passes.flatMap(({ problems }) => problems)).toEqual([])
    await Promise.all(sets.map((set) => plane.api.delete(set.path)))
  })

  test('while Kruise holds its Lease, only an annotated set is touched', async () => {
    await plane.api.create('/api/v1/namespaces', { metadata: { name: 'kruise-system' } })
    const renewTime = new Date().toISOString().replace('Z', '000Z')
    await plane.api.create('/apis/coordination.k8s.io/v1/namespaces/kruise-system/leases', {
      metadata: { name: 'kruise-manager' },
      spec: { renewTime, leaseDurationSeconds: 15 },
    })
    await worker.sweeps(1)
    const [theirs, ours] = [beta('theirs'), beta('ours')]
    await theirs.create()
    await ours.create({}, { annotations: { 'kube-headroom.dev/managed': 'true' } })
    await ours.reaches('Complete')
    await worker.sweeps(1)
    expect([await theirs.pods(), (await theirs.get()).status]).toEqual([[], undefined])
    expect((await cli('explain', 'cloneset/theirs')).stdout).toContain(
      'because Kruise holds its Lease',
    )
    expect((await cli('resync', '-n', 'ours')).stdout).toBe('Queued: rig\n')
  })
})
