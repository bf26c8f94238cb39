/** KubeFleet placements on a real API server, with a stand-in for the work generator. */
import { fileURLToPath } from 'node:url'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { borrowControlPlane, install, startHeadroom, until } from '../rig/index.ts'
import { memberCluster, overrideSnapshot, pickN } from '../rig/kubefleet-objects.ts'
import { createObject, placementIn } from '../rig/placements.ts'
import { startWorkGenerator } from '../rig/work-generator.ts'

let plane
let generator
let worker
/** What becomes of a snapshot, by its name. Any other turns available. */
const outcomes = new Map()

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane, ['kubefleet'])
  generator = await startWorkGenerator(plane, {
    fateOf: ({ spec }) => outcomes.get(spec.resourceSnapshotName) ?? 'available',
  })
  worker = await startHeadroom(plane, ['--manage', 'kubefleet'])
})

afterAll(async () => {
  generator?.stop()
  await worker?.stop()
  await plane?.stop()
})

const ONE_AT_A_TIME = { 'max-unavailable': 1, 'max-surge': 0 }
const HELD = { metadata: { finalizers: ['example.com/hold'] } }
const versions = async (placement) =>
  (await placement.bindings()).map(({ metadata }) => metadata.resourceVersion)
const warnings = async (placement) =>
  (await placement.events()).filter(({ type }) => type === 'Warning').map(({ reason }) => reason)
const fetchLedger = async (name) => {
  const rollouts = await (await worker.fetch('/api/v1/clusters/rig/rollouts')).json()
  return rollouts.find((rollout) => rollout.name === name)
}

/** Three ready bindings, two that a finalizer keeps from being deleted, and then a new snapshot. */
async function withTwoDeleting(placement, policy) {
  await placement.create('abcde', { policy, settings: ONE_AT_A_TIME, binding: HELD })
  await placement.reaches('Complete', /5 available/)
  for (const cluster of 'de') await plane.api.delete(placement.bindingPath(cluster))
  await placement.release()
}

/** Shortens the timeout so that the clock, and no further edit, ends it in a few seconds. */
async function timeOutSoon(placement) {
  const { metadata } = await plane.api.get(placement.bindingPath('e'))
  const waited = Math.ceil((Date.now() - Date.parse(metadata.deletionTimestamp)) / 1000)
  await placement.set('deletion-timeout-seconds', waited + 2)
}

describe.concurrent('bindings that a finalizer keeps from being deleted', () => {
  test.each([
    ['cluster-scoped', 'fixed', undefined],
    ['namespaced', 'fixed-in-shop', 'shop'],
  ])('hold a %s placement until the timeout, and are then replaced', async (_, name, namespace) => {
    const placement = placementIn(plane, name, namespace)
    await withTwoDeleting(placement, pickN(5))
    for (const cluster of 'fg') await placement.schedule(cluster)
    const audit = await placement.audit(4, 5)

    await placement.reaches('Deleting', /3 available \(floor 4.*d is being deleted.* until .*e is/)
    await worker.sweeps()
    expect(await placement.indexes()).toEqual({ a: 0, b: 0, c: 0, f: null, g: null })
    expect(audit.violations).toEqual([])

    audit.ceiling = 7
    await timeOutSoon(placement)
    await placement.reaches('Complete', /Abandoned while still being deleted: d, e/)
    expect(await placement.indexes()).toEqual({ a: 1, b: 1, c: 1, f: 1, g: 1 })
    expect(await audit.finish()).toMatchObject({ violations: [], trough: 4 })
    expect(new Set(await warnings(placement))).toEqual(new Set(['Abandoned']))
  })

  test('leave the target after the timeout where every cluster is picked', async () => {
    const placement = placementIn(plane, 'all')
    await withTwoDeleting(placement, { placementType: 'PickAll' })
    await placement.reaches('Deleting')
    expect(await placement.indexes()).toEqual({ a: 0, b: 0, c: 0 })
    const audit = await placement.audit(2, 5)
    await timeOutSoon(placement)
    await placement.reaches('Complete', /3 of 3 clusters/)
    expect(await audit.finish()).toMatchObject({ violations: [], trough: 2 })
  })

  test('stall a placement that has no candidate cluster, which says so once and is then left alone', async () => {
    const placement = placementIn(plane, 'short', 'short')
    await withTwoDeleting(placement, { placementType: 'PickFixed', clusterNames: [...'abcde'] })
    await placement.reaches('Deleting')
    await placement.set('deletion-timeout-seconds', 0)
    await placement.reaches('NoSpare')
    expect((await fetchLedger('short')).remedies).toMatchObject([
      { action: 'AddMember' },
      { action: 'LowerTarget', field: 'spec.policy.clusterNames' },
      { action: 'RaiseMaxUnavailable', field: 'annotation kube-headroom.dev/max-unavailable' },
    ])
    const state = async () => [await plane.api.get(placement.path), await versions(placement)]
    const before = await state()
    await worker.sweeps(3)
    expect(await state()).toEqual(before)
    expect((await warnings(placement)).sort()).toEqual(['Abandoned', 'NoSpare'])
    expect(await placement.indexes()).toEqual({ a: 0, b: 0, c: 0 })
  })
})

describe.concurrent('a placement', () => {
  test('keeps a bad release to one cluster, and repairs that one first', async () => {
    const placement = placementIn(plane, 'bad', 'bad')
    await placement.create('abc', { settings: ONE_AT_A_TIME })
    await placement.reaches('Complete')
    const audit = await placement.audit(2, 3)
    outcomes.set('bad-1-snapshot', 'unavailable').set('bad-2-snapshot', 'misconfigured')

    await placement.release()
    await placement.reaches('Progressing', /is starting \(NotAllWorkAreAvailable\)/)
    await placement.release()
    await placement.reaches('TooManyFailures', /OverriddenFailed/)
    expect(Object.values(await placement.indexes()).sort()).toEqual([0, 0, 2])
    await placement.release()
    await placement.reaches('Complete')
    expect(await audit.finish()).toMatchObject({ violations: [] })
  })

  test('swaps a cluster without a gap, and lets all go when it wants none', async () => {
    const placement = placementIn(plane, 'swap')
    const settings = { 'max-unavailable': 0, 'max-surge': 1 }
    await placement.create('ab', { policy: pickN(2), settings })
    await placement.reaches('Complete')
    const audit = await placement.audit(2, 3)
    await placement.schedule('c')
    await placement.unschedule('b')
    await until(async () => expect(await placement.indexes()).toEqual({ a: 0, c: 0 }))
    expect(await audit.finish()).toMatchObject({ violations: [] })

    await placement.edit({ policy: pickN(0) })
    for (const cluster of 'ac') await placement.unschedule(cluster)
    await until(async () => expect(await placement.bindings()).toEqual([]))
  })

  test('hands each cluster its overrides, and every binding the apply strategy', async () => {
    const placement = placementIn(plane, 'tuned')
    for (const name of ['eu', 'us'])
      await createObject(plane, memberCluster(name, { region: name }))
    const terms = [{ matchLabels: { region: 'eu' } }]
    const selects = { kind: 'Namespace', name: 'tuned' }
    await createObject(plane, overrideSnapshot('gdpr', { selects, terms }))
    await placement.create(['eu', 'us'])
    await placement.reaches('Complete')

    await placement.edit({ strategy: { applyStrategy: { type: 'ServerSideApply' } } })
    const expected = (overrides) => ({
      spec: {
        clusterResourceOverrideSnapshots: overrides,
        applyStrategy: { type: 'ServerSideApply' },
      },
      status: { conditions: Array(5).fill({ status: 'True', observedGeneration: 3 }) },
    })
    await until(async () =>
      expect(await placement.bindings()).toMatchObject([expected(['gdpr-0']), expected([])]),
    )
  })

  test.each([
    ['rolled', { strategy: { type: 'RollingUpdate' } }, /strategy is not External/],
    ['unclaimed', { settings: { managed: false } }, /managed=false/],
  ])('named %s is explained, and never written to', async (name, options, why) => {
    const placement = placementIn(plane, name)
    const created = await placement.create('ab', options)
    const before = await versions(placement)
    await worker.sweeps()
    expect(await fetchLedger(name)).toMatchObject({
      observed: expect.stringMatching(why),
      revision: `${name}-0-snapshot`,
      moves: [{ action: 'create' }, { action: 'create' }],
    })
    expect(await versions(placement)).toEqual(before)
    expect(await plane.api.get(placement.path)).toEqual(created)
  })

  test('can be made from the example, which waits for its first snapshot', async () => {
    const example = new URL('../../examples/kubefleet/placement.yaml', import.meta.url)
    await plane.kubectl(['apply', '-f', fileURLToPath(example)])
    await until(async () =>
      expect(await fetchLedger('web')).toMatchObject({ observed: null, reason: 'NoSnapshot' }),
    )
  })
})
