/** The commands that steer a FleetRollout: wrap, approve, pause, resume and undo. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { borrowControlPlane, headroom, install, startHeadroom, until } from '../rig/index.ts'

const ROLLOUTS = '/apis/kube-headroom.dev/v1alpha1/fleetrollouts'
let plane

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane)
})
afterAll(() => plane?.stop())

const run = (...args) => headroom([...args, '--kubeconfig', plane.kubeconfig])
const get = (name) => plane.api.get(`${ROLLOUTS}/${name}`)
const says = (text) => ({ code: 0, stdout: expect.stringContaining(text) })
const fails = (text, code = 1) => ({ code, stdout: '', stderr: expect.stringContaining(text) })
/** With the null that generators leave in, which an undo has to put back to get the same revision. */
const configMap = (name, version) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, namespace: 'default', creationTimestamp: null },
  data: { version },
})

describe.concurrent('while no Worker runs', () => {
  /** A rollout that selects no cluster, with the status that a hub might have left. */
  async function rolloutWith(name, status) {
    const spec = { numberOfClusters: 0, manifests: [configMap(name, 'v1')] }
    const typed = { apiVersion: 'kube-headroom.dev/v1alpha1', kind: 'FleetRollout' }
    await plane.api.create(ROLLOUTS, { ...typed, metadata: { name }, spec })
    return plane.api.patch(`${ROLLOUTS}/${name}/status`, {
      status: { observedGeneration: 1, revision: 'r2', ...status },
    })
  }

  test('approve grants only the approval that was named, for the revision that was named', async () => {
    const pendingApprovals = [
      { stage: 'prod', annotation: 'a.example.com/prod', value: 'r2', message: 'starts prod' },
      { annotation: 'a.example.com/removal', value: 'digest', message: 'leaves 3 clusters' },
    ]
    const before = await rolloutWith('choice', { pendingApprovals })
    expect(await run('approve', 'choice')).toMatchObject(fails('--removal: leaves 3 clusters'))
    expect(await run('approve', 'choice', '--stage', 'dev')).toMatchObject(fails('--stage prod'))
    expect(await run('approve', 'choice', '--revision', 'r1')).toMatchObject(fails('revision r2'))
    expect(await get('choice')).toEqual(before)

    expect(await run('approve', 'choice', '--removal')).toMatchObject(says('leaves 3 clusters'))
    const { metadata } = await get('choice')
    expect(metadata.annotations).toEqual({ 'a.example.com/removal': 'digest' })
    expect(metadata.generation).toBe(1)
  })

  test('pause needs no Worker, and undo will not go by a status that is behind', async () => {
    await rolloutWith('behind', { lastGoodRevision: 'r1' })
    expect(await run('pause', 'fleetrollout/behind')).toMatchObject(says('behind paused'))
    expect(await run('undo', 'behind', '--timeout', '1')).toMatchObject(fails('headroom doctor'))
    expect((await get('behind')).spec.paused).toBe(true)
  })

  test.each([
    ['first', {}, 'no earlier revision'],
    ['pruned', { lastGoodRevision: 'r1' }, 'headroom-system/r1 is missing'],
  ])('undo leaves the rollout named %s as it is', async (name, status, message) => {
    const before = await rolloutWith(name, status)
    expect(await run('undo', name)).toMatchObject(fails(message))
    expect(await get(name)).toEqual(before)
  })

  test('a wrong name, kind or context is told how to put it right', async () => {
    expect(await run('resume', 'absent')).toMatchObject(fails('kubectl get fleetrollouts'))
    expect(await run('pause', 'cloneset/web')).toMatchObject(fails('fleetrollout/NAME', 2))
    expect(await run('pause', 'web', '--context', 'nope')).toMatchObject(fails('one of: rig', 2))
  })
})

describe('with a Worker', () => {
  let worker
  beforeAll(async () => {
    worker = await startHeadroom(plane, ['--hub', 'rig'])
  })
  afterAll(() => worker?.stop())

  async function release(version) {
    const input = JSON.stringify(configMap('web', version))
    const { stdout } = await headroom(['wrap', 'web', '-f', '-'], { input })
    await plane.kubectl(['apply', '--server-side', '-f', '-'], stdout)
  }
  const serves = (expected) =>
    until(async () => {
      const { data } = await plane.api.get('/api/v1/namespaces/default/configmaps/web')
      const { metadata, status } = await get('web')
      expect(data).toEqual(expected)
      expect(status.observedGeneration).toBe(metadata.generation)
      expect(status.lastGoodRevision).toBe(status.revision)
      return status.revision
    })

  test('a wrapped release is paused, resumed, approved, and undone past its gate', async () => {
    await release('v1')
    const first = await serves({ version: 'v1' })
    const strategy = { stages: [{ name: 'prod', approval: true }] }
    await plane.api.patch(`${ROLLOUTS}/web`, { spec: { strategy } })
    await release('v2')
    const patch = [{ op: 'add', path: '/data/extra', value: 'yes' }]
    const overrides = [{ target: { kind: 'ConfigMap', name: 'web' }, patch }]
    await plane.api.patch(`${ROLLOUTS}/web`, { spec: { overrides } })

    expect(await run('pause', 'web')).toMatchObject(says('paused'))
    await until(async () =>
      (await get('web')).status.conditions.some(({ reason }) => reason === 'Paused'),
    )
    expect(await run('resume', 'web')).toMatchObject(says('resumed'))
    expect(await run('approve', 'web')).toMatchObject(says('approved'))
    expect(await serves({ version: 'v2', extra: 'yes' })).not.toBe(first)

    expect(await run('undo', 'web')).toMatchObject(says(first))
    expect(await serves({ version: 'v1' })).toBe(first)
    expect(await run('undo', 'web')).toMatchObject(says('undone already'))
    expect(await run('approve', 'web')).toMatchObject(fails('not waiting for an approval'))
    expect((await get('web')).status.revision).toBe(first)
  })
})
