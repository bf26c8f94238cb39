/** A cluster that serves costs a slot to change, however the rollout came to want it changed. */
import { beforeAll, describe, expect, test } from 'vitest'
import { BINDINGS, deployment, namespace, onClusters, ROLLOUTS } from '../rig/fleet.ts'
import { until } from '../rig/index.ts'
import { appPath, eventually, everywhere, inTier, useThreeClusters } from '../rig/three-clusters.ts'

const REVISIONS = '/apis/apps/v1/namespaces/headroom-system/controllerrevisions'
const LEASES = '/apis/coordination.k8s.io/v1/namespaces/headroom-system/leases'
/** The clusters do not allow its kind. */
const SECRET = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key' } }

const fleet = useThreeClusters()
beforeAll(() => fleet.startWorker())

const app = (name, image) => [namespace(name), deployment(name, image)]

describe.concurrent('a release', () => {
  test('reaches new clusters one at a time, though it has no stages', async () => {
    const rollout = fleet.rollout('first')
    await rollout.create({ manifests: app('first', 'app:hang') })
    await fleet.expectOneAtATime('first', 'app:hang')
    await rollout.reaches('Complete')
  })

  test('adopts serving clusters one at a time after they have refused the one before', async () => {
    for (const plane of fleet.planes) {
      await plane.api.create('/api/v1/namespaces', namespace('adopted'))
      await plane.api.create(
        '/apis/apps/v1/namespaces/adopted/deployments',
        deployment('adopted', 'app:v1'),
      )
      await until(async () => (await plane.api.get(appPath('adopted'))).status.readyReplicas === 1)
    }
    const uids = await fleet.uids(appPath('adopted'))
    const rollout = fleet.rollout('adopted')
    const manifests = [deployment('adopted', 'app:hang')]
    await rollout.create({ adopt: true, manifests: [...manifests, SECRET] })
    await rollout.reaches('TooManyFailures', /--fleet-kinds/)
    await fleet.worker.sweeps(1)
    expect(await fleet.images('adopted')).toEqual(everywhere('app:v1'))

    await rollout.edit({ manifests })
    await fleet.expectOneAtATime('adopted', 'app:hang')
    await rollout.reaches('Complete')
    expect(await fleet.uids(appPath('adopted'))).toEqual(uids)
  })

  test('changes clusters one at a time after a refusal that maxFailures tolerated', async () => {
    const rollout = fleet.rollout('tolerant')
    await rollout.create({ manifests: app('tolerant', 'app:v1'), strategy: { maxFailures: 1 } })
    await rollout.reaches('Complete')
    await rollout.edit({ manifests: [...app('tolerant', 'app:hang'), SECRET] })
    await until(async () => (await rollout.bindings()).some((b) => b.status.state === 'Failed'))
    await fleet.worker.sweeps(2)
    expect(await fleet.images('tolerant')).toEqual(everywhere('app:v1'))

    await rollout.edit({ manifests: app('tolerant', 'app:hang') })
    await fleet.expectOneAtATime('tolerant', 'app:hang')
    await rollout.reaches('Complete')
  })

  test('takes no cluster under maxUnavailable 0 with none to surge into, until that is raised', async () => {
    const rollout = fleet.rollout('zero')
    await rollout.create({ manifests: app('zero', 'app:v1'), strategy: { maxUnavailable: 0 } })
    await rollout.reaches('Complete')
    await rollout.edit({ manifests: app('zero', 'app:hang') })
    await fleet.worker.sweeps(2)
    expect(await fleet.images('zero')).toEqual(everywhere('app:v1'))
    const { conditions } = await rollout.reaches('NoRoom', /Way out: .*strategy.maxUnavailable/)
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'Stalled', status: 'True' }))

    await rollout.edit({ strategy: { maxUnavailable: 1 } })
    await fleet.expectOneAtATime('zero', 'app:hang')
    await rollout.reaches('Complete')
  })

  test('keeps its only copy when the selector matches nothing, until the removal is approved', async () => {
    const rollout = fleet.rollout('only')
    await rollout.create({ manifests: app('only', 'app:v1'), clusterSelector: onClusters('eu') })
    await rollout.reaches('Complete')
    const uids = await fleet.uids(appPath('only'))
    await rollout.edit({ clusterSelector: onClusters('ue') })
    await fleet.worker.sweeps(2)
    expect(await fleet.uids(appPath('only'))).toEqual(uids)
    const { conditions, message } = await rollout.reaches('NoClusters', /spec.clusterSelector/)
    expect(conditions).toContainEqual(expect.objectContaining({ type: 'Stalled', status: 'True' }))

    await fleet.follow(message)
    await eventually(() => fleet.images('only'), everywhere(null))
  })
})

test('a hub that is restored from a backup takes its clusters back one at a time, by its stages', async () => {
  const { api } = fleet.hub
  const rollout = fleet.rollout('restored')
  const listOwn = async (path) =>
    (await api.list(path))
      .filter((object) => JSON.stringify(object.metadata).includes('restored'))
      .map((object) => ({ path, object }))
  const listAll = async (...paths) => (await Promise.all(paths.map(listOwn))).flat()

  await rollout.create({ manifests: app('restored', 'app:v1') })
  await rollout.reaches('Complete')
  await rollout.edit({ manifests: app('restored', 'app:hang') })
  await fleet.expectOneAtATime('restored', 'app:hang')
  await rollout.reaches('Complete')
  const stages = [
    { name: 'canary', clusterSelector: inTier('canary') },
    { name: 'prod', approval: true },
  ]
  await rollout.edit({ strategy: { stages } })
  await rollout.reaches('Complete')
  const backup = await listAll(REVISIONS, BINDINGS, ROLLOUTS)
  await rollout.edit({ manifests: app('restored', 'app:v3'), strategy: { stages: null } })
  await rollout.reaches('Complete')
  const uids = await fleet.uids(appPath('restored'))

  await fleet.worker.stop()
  await api.patch(rollout.path, { metadata: { finalizers: null } })
  for (const { path, object } of await listAll(REVISIONS, BINDINGS, LEASES, ROLLOUTS))
    await api.request('DELETE', `${path}/${object.metadata.name}`)
  expect(await listAll(REVISIONS, BINDINGS, LEASES, ROLLOUTS)).toEqual([])
  // As a restore does, this leaves out what names the old objects. The API server drops the status.
  for (const { path, object } of backup) {
    const { name, labels, annotations, finalizers } = object.metadata
    await api.create(path, { ...object, metadata: { name, labels, annotations, finalizers } })
  }
  await fleet.startWorker()

  await fleet.expectOneAtATime('restored', 'app:hang', ['hub'])
  expect(await fleet.images('restored')).toEqual({ ...everywhere('app:v3'), hub: 'app:hang' })
  const { message } = await rollout.reaches('AwaitingApproval')
  await fleet.worker.sweeps(1)
  expect(await fleet.images('restored')).toEqual({ ...everywhere('app:v3'), hub: 'app:hang' })
  await fleet.follow(message)
  await fleet.expectOneAtATime('restored', 'app:hang', ['eu', 'us'])
  await rollout.reaches('Complete')
  expect(await fleet.uids(appPath('restored'))).toEqual(uids)
})
