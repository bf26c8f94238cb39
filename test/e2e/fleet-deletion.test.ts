/** A fleet deletes and overwrites only what somebody asked it to. */
import { beforeAll, describe, expect, test } from 'vitest'
import { across, configMap, deployment, namespace, ROLLOUTS } from '../rig/fleet.ts'
import { headroom } from '../rig/index.ts'
import {
  appPath,
  eventually,
  everywhere,
  mapPath,
  useThreeClusters,
} from '../rig/three-clusters.ts'

const fleet = useThreeClusters()
beforeAll(() => fleet.startWorker())

const findReady = ({ status }) => status.conditions.find(({ type }) => type === 'Ready')
const readOwners = (path) =>
  across(fleet.planes, path, ({ metadata }) => metadata.labels?.['kube-headroom.dev/rollout'])

describe.concurrent('a FleetRollout', () => {
  test('hands a Deployment that it drops to the rollout that lists it, with the same uid', async () => {
    const [giver, heir] = [fleet.rollout('giver'), fleet.rollout('heir')]
    const path = appPath('handed')
    await giver.create({ manifests: [namespace('handed'), deployment('handed', 'app:v1')] })
    await giver.reaches('Complete')
    const uids = await fleet.uids(path)
    await heir.create({ adopt: true, manifests: [deployment('handed', 'app:hang')] })
    await heir.reaches('TooManyFailures', /belongs to FleetRollout giver/)
    expect(await fleet.images('handed')).toEqual(everywhere('app:v1'))

    await giver.edit({ manifests: [namespace('handed')] })
    await fleet.expectOneAtATime('handed', 'app:hang')
    await Promise.all([giver.reaches('Complete'), heir.reaches('Complete')])
    expect(await fleet.uids(path)).toEqual(uids)
    expect(await readOwners(path)).toEqual(everywhere('heir'))
  })

  test('adopts a Namespace that another has dropped, with all that is in it', async () => {
    const [before, after] = [fleet.rollout('before'), fleet.rollout('after')]
    const path = '/api/v1/namespaces/dropped'
    const settings = configMap('dropped', 'settings', {})
    const readUids = () => Promise.all([path, mapPath('dropped', 'settings')].map(fleet.uids))
    await before.create({ manifests: [namespace('dropped'), settings] })
    await before.reaches('Complete')
    const uids = await readUids()
    await before.edit({ manifests: [settings] })
    await before.reaches('Complete')

    await after.create({ adopt: true, manifests: [namespace('dropped')] })
    await after.reaches('Complete')
    expect(await readOwners(path)).toEqual(everywhere('after'))
    expect(await readUids()).toEqual(uids)
    expect(await across(fleet.planes, path, ({ status }) => status.phase)).toEqual(
      everywhere('Active'),
    )
  })

  test('leaves a fix by hand as it is while paused, and corrects it once resumed', async () => {
    const rollout = fleet.rollout('mended')
    await rollout.create({ manifests: [namespace('mended'), deployment('mended', 'app:v1')] })
    await rollout.reaches('Complete')
    const steer = async (verb) => {
      const { code, stderr } = await headroom([
        verb,
        'mended',
        '--kubeconfig',
        fleet.hub.kubeconfig,
      ])
      expect(code, stderr).toBe(0)
    }
    await steer('pause')
    await fleet.eu.kubectl(['set', 'image', '-n', 'mended', 'deployment/app', 'app=app:fixed'])
    await fleet.worker.sweeps(3)
    expect(await fleet.images('mended')).toEqual({ ...everywhere('app:v1'), eu: 'app:fixed' })

    await steer('resume')
    await eventually(() => fleet.images('mended'), everywhere('app:v1'))
  })
})

test('a cluster that is left out of the configuration and put back keeps its workloads', async () => {
  const { hub, eu } = fleet
  const rollout = fleet.rollout('omitted')
  await rollout.create({ manifests: [namespace('omitted'), deployment('omitted', 'app:v1')] })
  await rollout.reaches('Complete')
  const readAll = async () => ({
    deployments: await across(fleet.planes, appPath('omitted'), ({ metadata }) => [
      metadata.uid,
      metadata.generation,
    ]),
    bindings: (await rollout.bindings()).map(({ metadata }) => metadata.uid),
  })
  const before = await readAll()
  const reasons = new Set()
  const watch = await hub.api.watch(`${ROLLOUTS}?fieldSelector=metadata.name=omitted`, (_, seen) =>
    reasons.add(findReady(seen).reason),
  )

  await fleet.startWorker({ planes: [hub, eu] })
  await fleet.worker.sweeps(2)
  const meanwhile = findReady(await hub.api.get(rollout.path))
  await fleet.startWorker()
  await fleet.worker.sweeps(2)
  watch.stop()

  expect(await readAll()).toEqual(before)
  expect([...reasons]).toEqual(['Complete'])
  expect(meanwhile.message).toMatch(/Not in the configuration.*: us\./)
  expect(await rollout.reaches('Complete')).toMatchObject({ clusters: 3, availableClusters: 3 })
})
