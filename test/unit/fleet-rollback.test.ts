/** A fleet's history, and `onFailure: Undo`. */
import { describe, expect, test } from 'vitest'
import { RETRY } from '../../src/fleet/history.ts'
import { UNDO } from '../../src/fleet/schema.ts'
import { stage, WorkloadFleet } from '../fake/workloads.ts'
import { onClusters } from '../rig/fleet.ts'

const DAY = 86_400
const STAGES = [stage('canary', 'a', { soakSeconds: 600 }), stage('prod', 'bc', { approval: true })]
const start = (strategy = {}) =>
  WorkloadFleet.start('abc', { strategy: { onFailure: 'Undo', ...strategy } })

async function crash(world, image) {
  world.broken.add(image)
  await world.settle()
}

describe('history', () => {
  test('tells how each release ended, newest first', async () => {
    const world = await start({ onFailure: 'Stop', stages: STAGES })
    await world.release('v2')
    await world.release('v3')
    await crash(world, 'v3')
    expect(world.outcomes()).toEqual(['Failed', 'Superseded', 'Complete'])
    await world.release('v4')
    const { history } = world.rollout.status
    world.annotate({ [UNDO]: history.at(-1).revision })
    await world.release('v1')

    expect(world.outcomes()).toEqual(['Complete', 'Undone', 'Failed', 'Superseded', 'Complete'])
    expect(world.rollout.status.history.slice(1, 3)).toMatchObject([
      { message: 'to v4', returnedTo: history.at(-1).revision },
      { message: 'to v3', cause: expect.stringMatching(/^Failed in a \(Deployment.*no ready pod/) },
    ])
  })

  test('keeps ten releases, and the content of each', async () => {
    const world = await WorkloadFleet.start('a')
    for (let version = 2; version <= 13; version++) await world.release(`v${version}`)
    const { history } = world.rollout.status
    expect([history.length, history[0].message]).toEqual([10, 'to v13'])
    const stored = world.hub.all('ControllerRevision').map(({ metadata }) => metadata.name)
    expect(stored.sort()).toEqual(history.map(({ revision }) => revision).sort())
  })

  test('is not written for a rollout at rest that has none, and begins with its good revisions', async () => {
    const world = await WorkloadFleet.start('a')
    await world.release('v2')
    world.hub.edit('FleetRollout', 'web', { status: { history: null } })
    expect((await world.hub.drain()).writes).toEqual([])
    await world.release('v3')
    expect(world.rollout.status.history.map(({ message }) => message)).toEqual([
      'to v3',
      'to v2',
      undefined,
    ])
  })
})

describe('onFailure: Undo', () => {
  test('takes a crash in a soak back, prunes what came with it, and stays failed', async () => {
    const world = await start({ stages: STAGES })
    const { revision: good } = world.rollout.status
    await world.release('v2', 'new')
    expect([world.images(), await world.state()]).toEqual(['v2 v1 v1', 'Waiting StageSoaking'])
    await crash(world, 'v2')
    await world.after(DAY)

    expect([world.images(), await world.state()]).toEqual(['v1 v1 v1', 'Failed RolledBack'])
    expect(world.members.a.get('ConfigMap', 'new')).toBeUndefined()
    const { status, metadata } = world.rollout
    expect(status).toMatchObject({ targetRevision: good, lastGoodRevision: good })
    expect(status.conditions[0]).toMatchObject({ type: 'Ready', status: 'False' })
    expect(status.history[0]).toMatchObject({ outcome: 'RolledBack', returnedTo: good })

    world.broken.clear()
    world.edit({ strategy: { onFailure: 'Stop', maxUnavailable: 2 } })
    await world.after(DAY)
    expect(world.images()).toBe('v1 v1 v1')
    expect(world.rollout.metadata.generation).toBe(metadata.generation + 1)
  })

  test('goes back one cluster at a time, past approvals and shut windows', async () => {
    const world = await start()
    world.broken.add('v2 in c')
    world.edit({ strategy: { stages: [stage('first', 'ab'), stage('last', 'c')] } })
    await world.release('v2')
    expect(world.images()).toBe('v2 v2 v2')
    const shut = { approval: true, windows: [{ schedule: '0 0 29 2 *', duration: '1m' }] }
    world.edit({ strategy: { stages: [stage('first', 'ab', shut), stage('last', 'c', shut)] } })
    await world.after(601)
    expect(await world.after(91)).toEqual([1, 1, 1])
    expect([world.images(), await world.state()]).toEqual(['v1 v1 v1', 'Failed RolledBack'])
  })

  test('covers the soak of the last stage', async () => {
    const world = await start({ stages: [stage('all', 'abc', { soakSeconds: 600 })] })
    await world.release('v2')
    expect(await world.state()).toBe('Waiting StageSoaking')
    await world.after(602)
    expect(await world.state()).toBe('Complete Complete')
    await world.release('v3')
    await crash(world, 'v3 in b')
    expect([world.images(), await world.state()]).toEqual(['v2 v2 v2', 'Failed RolledBack'])
  })

  test('covers the soak of a canary that is the only cluster to change', async () => {
    const world = await start({ stages: STAGES })
    const patch = [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'v2' }]
    const target = { kind: 'Deployment', name: 'app' }
    world.edit({ overrides: [{ clusterSelector: onClusters('a'), target, patch }] })
    await world.after(60)
    expect([world.images(), await world.state()]).toEqual(['v2 v1 v1', 'Waiting StageSoaking'])
    await crash(world, 'v2')
    expect([world.images(), await world.state()]).toEqual(['v1 v1 v1', 'Failed RolledBack'])

    await crash(world, 'v1 in b')
    expect(await world.ledger()).toMatchObject({
      reason: 'MembersDown',
      message: expect.stringContaining('was rolled back'),
    })
  })

  test('takes back a release that fails everywhere, whatever maxFailures allows', async () => {
    const world = await start({ maxFailures: 3, maxUnavailable: 3 })
    world.broken.add('v2')
    await world.release('v2')
    for (const seconds of [601, 91]) await world.after(seconds)
    expect([world.images(), await world.state()]).toEqual(['v1 v1 v1', 'Failed RolledBack'])
  })

  test('takes back a canary whose pods crash in turn, but not one that keeps scaling up', async () => {
    const world = await start({ stages: STAGES })
    await world.release('v2')
    for (const trouble of [
      ...Array(4).fill('ContainerCreating'),
      ...Array(3).fill('CrashLoopBackOff'),
    ]) {
      expect(world.outcomes()[0]).toBe('Progressing')
      world.partly.set('v2', trouble)
      await world.after(60)
      world.partly.clear()
      await world.after(60)
    }
    expect([world.images(), await world.state()]).toEqual(['v1 v1 v1', 'Failed RolledBack'])
  })

  test('is not set off by a cluster that the release leaves as it is', async () => {
    const world = await WorkloadFleet.start('ab', { clusterSelector: onClusters('a') })
    world.broken.add('v1 in b')
    world.edit({ clusterSelector: null, strategy: { onFailure: 'Undo', maxUnavailable: 2 } })
    await world.settle()
    const patch = [{ op: 'add', path: '/spec/minReadySeconds', value: 1 }]
    const target = { kind: 'Deployment', name: 'app' }
    world.edit({ overrides: [{ clusterSelector: onClusters('a'), target, patch }] })
    for (const seconds of [0, 601, 91]) await world.after(seconds)
    expect(world.outcomes()).toEqual(['Failed', 'Complete'])
  })

  test('lets a fix through, and the same release once it is asked for again', async () => {
    const world = await start({ stages: STAGES })
    await world.release('v2')
    await crash(world, 'v2')
    world.broken.clear()
    world.annotate({ [RETRY]: world.rollout.status.history[0].startedAt })
    await world.settle()
    expect([world.images(), world.rollout.metadata.annotations[RETRY]]).toEqual([
      'v2 v1 v1',
      undefined,
    ])
    await crash(world, 'v2')
    await world.release('v3')
    expect(world.images()).toBe('v3 v1 v1')
    expect(world.outcomes()).toEqual(['Progressing', 'RolledBack', 'RolledBack', 'Complete'])
  })

  test.each([
    ['is unreachable', {}, 0],
    ['fails every read', { verb: 'list' }, 500],
    ['fails every write', ({ verb }) => verb !== 'get' && verb !== 'list', 503],
  ])('is not set off by a canary that %s for an hour', async (_, pattern, status) => {
    const world = await start({ stages: STAGES })
    world.members.a.fail(pattern, status)
    world.broken.add('v2')
    await world.release('v2')
    for (const seconds of [40, 3600, 100]) await world.after(seconds)
    world.members.a.heal()
    await world.settle()
    // Its pods take a while, though less than the deadline.
    for (const seconds of [100, 400]) await world.after(seconds)
    world.broken.clear()
    await world.settle()
    expect([world.images(), await world.state()]).toEqual(['v2 v1 v1', 'Waiting StageSoaking'])
  })

  test('is not set off by a report from before an outage of the Worker', async () => {
    const world = await start({ stages: STAGES })
    world.broken.add('v2')
    await world.release('v2')
    world.broken.clear()
    await world.after(3600)
    expect([world.images(), await world.state()]).toEqual(['v2 v1 v1', 'Waiting StageSoaking'])
  })

  test('leaves a first release, a paused one, and an outage of a good one as they are', async () => {
    const world = await start({ stages: STAGES })
    await crash(world, 'v1 in b')
    await world.after(DAY)
    expect(world.outcomes()).toEqual(['Complete'])
    world.broken.clear()

    await world.release('v2')
    world.edit({ paused: true })
    await crash(world, 'v2')
    expect([world.images(), await world.state()]).toEqual(['v2 v1 v1', 'Failed TooManyFailures'])
    world.hub.edit('FleetRollout', 'web', {
      spec: { paused: false },
      status: { lastGoodRevision: null },
    })
    await world.after(DAY)
    expect([world.images(), await world.state()]).toEqual(['v2 v1 v1', 'Failed TooManyFailures'])
  })

  test('does not return to a revision that somebody has undone', async () => {
    const world = await start()
    const { revision: first } = world.rollout.status
    await world.release('v2')
    world.edit({ paused: true })
    world.annotate({ [UNDO]: first })
    await world.release('v1')
    world.edit({ paused: false, strategy: { stages: STAGES } })
    await world.release('v3')
    await crash(world, 'v3')
    expect(world.rollout.status.targetRevision).toBe(first)
  })

  test('says so if the revision that it returned to has been deleted', async () => {
    const world = await start({ stages: STAGES })
    await world.release('v2')
    await crash(world, 'v2')
    world.hub.delete('ControllerRevision', world.rollout.status.targetRevision)
    await world.settle()
    expect((await world.ledger()).message).toContain('whose ControllerRevision has been deleted')
    expect(world.images()).toBe('v1 v1 v1')
  })
})
