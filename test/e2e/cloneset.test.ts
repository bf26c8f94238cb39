/** CloneSets on a real control plane, from creation to stalls and their ways out. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { rewriteAppLabel } from '../rig/admission.ts'
import { cloneSetIn } from '../rig/clonesets.ts'
import { borrowControlPlane, install, startHeadroom, startKubelet, until } from '../rig/index.ts'

let plane
let kubelet
let worker

beforeAll(async () => {
  plane = await borrowControlPlane()
  await install(plane, ['cloneset'])
  kubelet = await startKubelet(plane)
  worker = await startHeadroom(plane, ['--manage', 'cloneset'], { connect: true })
})

afterAll(async () => {
  kubelet?.stop()
  await worker?.stop()
  await plane?.stop()
})

const names = (pods) => pods.map((pod) => pod.metadata.name).sort()
const hasImages = (set, images) => until(async () => expect(await set.images()).toEqual(images))

describe.concurrent('a CloneSet', () => {
  test('surges further when maxSurge is raised mid-rollout, and sheds new pods when it is lowered', async () => {
    const set = cloneSetIn(plane, 'surge')
    await set.create({
      replicas: 4,
      minReadySeconds: 99_999,
      updateStrategy: { maxUnavailable: 0, maxSurge: '50%' },
    })
    await set.reaches('Soaking')
    const old = names(await set.pods())
    const audit = await set.audit(4, 6)

    await set.release('app:v2')
    await hasImages(set, { 'app:v1': 4, 'app:v2': 2 })
    audit.ceiling = 8
    await set.edit({ updateStrategy: { maxSurge: '100%' } })
    await hasImages(set, { 'app:v1': 4, 'app:v2': 4 })
    expect((await set.reaches('Soaking')).ready.message).toMatch(
      /floor 4, ceiling 8.*is soaking until/,
    )

    await set.edit({ updateStrategy: { maxSurge: '50%' } })
    await hasImages(set, { 'app:v1': 4, 'app:v2': 2 })
    expect(names(await set.pods())).toEqual(expect.arrayContaining(old))
    expect(await audit.finish()).toMatchObject({ violations: [], created: 4 })
  })

  test('rolls 100 pods within floor and ceiling, and works with kubectl wait and scale', async () => {
    const set = cloneSetIn(plane, 'hundred')
    await set.create({ replicas: 100, updateStrategy: { maxUnavailable: '10%', maxSurge: '10%' } })
    await set.reaches('Complete')
    const audit = await set.audit(90, 110)

    await set.release('app:v2')
    await plane.kubectl([
      'wait',
      '-n',
      'hundred',
      'cloneset/hundred',
      '--for=condition=Ready',
      '--timeout=120s',
    ])
    expect(await set.images()).toEqual({ 'app:v2': 100 })
    expect(await audit.finish()).toMatchObject({ violations: [], created: 100, peak: 110 })
    const status = await set.reaches('Complete')
    expect(status).toMatchObject({
      replicas: 100,
      readyReplicas: 100,
      availableReplicas: 100,
      expectedUpdatedReplicas: 100,
      updatedReplicas: 100,
      updatedReadyReplicas: 100,
      updatedAvailableReplicas: 100,
      labelSelector: 'app=hundred',
      currentRevision: status.updateRevision,
    })

    await plane.kubectl(['scale', '-n', 'hundred', 'cloneset/hundred', '--replicas=3'])
    await hasImages(set, { 'app:v2': 3 })
  })

  test('spends one slot on bad releases, names the pod that holds it, and repairs that slot first', async () => {
    const set = cloneSetIn(plane, 'bad')
    await set.create({ replicas: 3, updateStrategy: { maxUnavailable: 1 } })
    await set.reaches('Complete')
    const audit = await set.audit(2, 3)
    for (const image of ['crash:v2', 'crash:v3']) {
      await set.release(image)
      await hasImages(set, { 'app:v1': 2, [image]: 1 })
    }
    expect((await set.reaches('MembersDown')).ready.message).toMatch(
      /bad-\w{5} is down \(CrashLoopBackOff\) until/,
    )
    await set.release('app:v4')
    await set.reaches('Complete')
    expect(await audit.finish()).toMatchObject({ violations: [], created: 5 })
  })

  test('stops at the progress deadline, and scales up on the last good revision', async () => {
    const set = cloneSetIn(plane, 'deadline')
    await set.create({ replicas: 2, updateStrategy: { maxUnavailable: 0, maxSurge: 1 } })
    await set.reaches('Complete')
    await set.release('crash:v2', { progressDeadlineSeconds: 2 })
    const { conditions } = await set.reaches('TooManyFailures')
    expect(conditions.map(({ type, status }) => `${type}=${status}`)).toEqual([
      'Ready=False',
      'Stalled=True',
      'Progressing=False',
    ])

    await set.edit({ replicas: 4 })
    await hasImages(set, { 'app:v1': 4, 'crash:v2': 1 })
    const warnings = (await set.events()).filter((event) => event.type === 'Warning')
    expect(warnings.map((event) => event.reason)).toEqual(['TooManyFailures'])
  })

  test('holds at its partition and while paused, then finishes', async () => {
    const set = cloneSetIn(plane, 'partition')
    await set.create({
      replicas: 8,
      updateStrategy: { maxUnavailable: 0, maxSurge: '50%', partition: 6 },
    })
    await set.reaches('Complete')
    const audit = await set.audit(8, 10)
    await set.release('app:v2')
    expect(await set.reaches('PartitionReached')).toMatchObject({
      updatedReplicas: 2,
      expectedUpdatedReplicas: 2,
      replicas: 8,
    })
    await set.edit({ updateStrategy: { partition: 0, paused: true } })
    await set.reaches('Paused')
    expect(await audit.finish()).toMatchObject({ violations: [], created: 2 })

    await set.edit({ updateStrategy: { paused: false } })
    await hasImages(set, { 'app:v2': 8 })
  })

  test('under OnDelete replaces only the pods that are asked for, by name or by label', async () => {
    const set = cloneSetIn(plane, 'on-delete')
    await set.create({ replicas: 3, updateStrategy: { type: 'OnDelete', maxUnavailable: 1 } })
    await set.reaches('Complete')
    const [first, second, third] = names(await set.pods())
    await set.release('app:v2')
    await set.reaches('OnDelete')
    const audit = await set.audit(2, 3)

    await set.edit({ scaleStrategy: { podsToDelete: [first] } })
    await plane.kubectl([
      'label',
      '-n',
      set.namespace,
      'pod',
      second,
      'apps.kruise.io/specified-delete=true',
    ])
    await hasImages(set, { 'app:v1': 1, 'app:v2': 2 })
    expect(names(await set.pods())).toContain(third)
    await until(async () =>
      expect((await set.get()).spec.scaleStrategy.podsToDelete).toBeUndefined(),
    )
    expect((await audit.finish()).violations).toEqual([])
  })

  test('keeps its revision history within the limit, and reuses a revision on rollback', async () => {
    const set = cloneSetIn(plane, 'history')
    const revisions = () => plane.api.list('/apis/apps/v1/namespaces/history/controllerrevisions')
    await set.create({ replicas: 1, revisionHistoryLimit: 1 })
    await set.reaches('Complete')
    const seen = []
    for (const image of ['app:<v2>&', 'app:v3', 'app:<v2>&']) {
      await set.release(image)
      seen.push((await set.reaches('Complete')).updateRevision)
    }
    expect(seen[2]).toBe(seen[0])
    await until(async () => {
      const numbers = Object.fromEntries(
        (await revisions()).map(({ metadata, revision }) => [metadata.name, revision]),
      )
      expect(numbers).toEqual({ [seen[1]]: 3, [seen[0]]: 4 })
    })
  })

  test('shows why a quota refuses its pods, and goes on when the quota is lifted', async () => {
    const set = cloneSetIn(plane, 'quota')
    await set.create({ replicas: 0 })
    const quota = '/api/v1/namespaces/quota/resourcequotas'
    await plane.api.create(quota, { metadata: { name: 'few' }, spec: { hard: { pods: '2' } } })
    await until(async () => (await plane.api.get(`${quota}/few`)).status.used !== undefined)
    await set.edit({ replicas: 4 })
    expect((await set.reaches('Refused')).ready.message).toMatch(
      /Creating a pod was refused: .*exceeded quota: few/,
    )

    await plane.api.delete(`${quota}/few`)
    expect(await set.reaches('Complete')).toMatchObject({ replicas: 4 })
  })

  test('lets a pod that never goes hold its place only until the deletion timeout', async () => {
    const set = cloneSetIn(plane, 'stuck')
    await set.create(
      { replicas: 2 },
      { annotations: { 'kube-headroom.dev/deletion-timeout-seconds': '600' } },
    )
    await set.reaches('Complete')
    const [stuck] = names(await set.pods())
    await plane.api.patch(`/api/v1/namespaces/stuck/pods/${stuck}`, {
      metadata: { finalizers: ['example.com/hold'] },
    })
    await plane.api.delete(`/api/v1/namespaces/stuck/pods/${stuck}`)
    expect((await set.reaches('Deleting')).ready.message).toContain(
      `${stuck} is being deleted until`,
    )
    expect(await set.pods()).toHaveLength(1)

    await plane.api.patch(set.path, {
      metadata: { annotations: { 'kube-headroom.dev/deletion-timeout-seconds': '1' } },
    })
    expect((await set.reaches('Complete')).ready.message).toContain(
      `Abandoned while still being deleted: ${stuck}`,
    )
    await until(async () =>
      expect((await set.events()).filter(({ reason }) => reason === 'Abandoned')).toHaveLength(1),
    )
  })

  test('orphans a pod that stops matching, and replaces it', async () => {
    const set = cloneSetIn(plane, 'orphan')
    await set.create({ replicas: 1 })
    await set.reaches('Complete')
    const path = `/api/v1/namespaces/orphan/pods/${names(await set.pods())[0]}`
    await plane.api.patch(path, { metadata: { labels: { app: 'quarantined' } } })
    await until(async () =>
      expect((await plane.api.get(path)).metadata.ownerReferences).toBeUndefined(),
    )
    await hasImages(set, { 'app:v1': 1 })
  })

  test('takes back the pods whose labels admission rewrites, says so, and goes on once it stops', async () => {
    const set = cloneSetIn(plane, 'relabelled')
    const pods = `/api/v1/namespaces/${set.namespace}/pods`
    await set.create({ replicas: 0 })
    const stop = await rewriteAppLabel(plane, set.namespace)
    await set.edit({ replicas: 3 })
    expect((await set.reaches('Refused')).ready.message).toContain(
      "admission changed a new pod's labels, so that it did not match app=relabelled",
    )
    await stop()
    await set.reaches('Complete')
    await until(async () => expect(await plane.api.list(pods)).toHaveLength(3))
  })

  test('is refused by field name, while its neighbour goes on', async () => {
    const broken = cloneSetIn(plane, 'broken', { namespace: 'mixed' })
    const fine = cloneSetIn(plane, 'fine', { namespace: 'mixed' })
    await broken.create({ updateStrategy: { maxSurge: '12.5%' } })
    await fine.create()
    expect((await broken.reaches('InvalidSpec')).ready.message).toContain(
      'spec.updateStrategy.maxSurge',
    )
    await fine.reaches('Complete')
    expect(await broken.pods()).toEqual([])
  })
})

test('a sweep of complete sets writes nothing', async () => {
  const versions = async () => {
    const kinds = [
      '/apis/apps.kruise.io/v1alpha1/clonesets',
      '/api/v1/pods',
      '/api/v1/events',
      '/apis/coordination.k8s.io/v1/leases?labelSelector=kube-headroom.dev/claim',
    ]
    return (await Promise.all(kinds.map(plane.api.list)))
      .flat()
      .map(({ metadata }) => metadata.resourceVersion)
  }
  await worker.sweeps(1)
  const before = await versions()
  const sweeps = await worker.sweeps(3)
  expect(await versions()).toEqual(before)
  expect(sweeps.map(({ writes, problems }) => ({ writes, problems }))).toEqual(
    sweeps.map(() => ({ writes: 0, problems: [] })),
  )
})

test('the requests of a sweep do not grow with the sets in a namespace', async () => {
  await worker.sweeps(1)
  const before = worker.lastSweep()
  const more = Array.from({ length: 10 }, (_, index) =>
    cloneSetIn(plane, `more-${index}`, { namespace: 'mixed' }),
  )
  await Promise.all(more.map((set) => set.create()))
  for (const set of more) await set.reaches('Complete')
  await worker.sweeps(1)
  const after = worker.lastSweep()
  expect([after.verdicts.Complete, after.requests]).toEqual([
    before.verdicts.Complete + 10,
    before.requests,
  ])
  expect(after.requests).toBeLessThan(50)
})
