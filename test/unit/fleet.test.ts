/** FleetRollouts, from the hub's passes and the members' together. */
import { describe, expect, test } from 'vitest'
import { UNDO } from '../../src/fleet/schema.ts'
import { configSchema } from '../../src/protocol/config.ts'
import { Fleet, release, settledFleet } from '../fake/fleet.ts'
import { isRead } from '../fake/network.ts'
import { configMap, onClusters } from '../rig/fleet.ts'

const nextMoves = async (world) =>
  (await world.ledger()).moves.map(({ action, member }) => `${action} ${member}`)

function holdDeletion(world, cluster, state = 'Progressing') {
  world.report(cluster, state)
  world.hub.edit('FleetBinding', `web.${cluster}`, { metadata: { finalizers: ['example.com/x'] } })
  world.hub.delete('FleetBinding', `web.${cluster}`)
}

async function cutOff(world, cluster) {
  world.members[cluster].fail({}, 0, 'no answer')
  await world.members[cluster].drain()
}

describe('deleting bindings', () => {
  async function twoDeleting(size, spec, state = undefined) {
    const world = await settledFleet(size, { ...spec, strategy: { maxSurge: 0 } })
    const held = world.bound().slice(0, 2)
    for (const cluster of held) holdDeletion(world, cluster, state)
    world.edit(release('v2'))
    return { world, held }
  }

  test.each(['Progressing', 'Healthy'])('are unavailable, once, when %s', async (state) => {
    const { world } = await twoDeleting(5, {}, state)
    expect(await world.settle()).toEqual([])
    expect(await world.ledger()).toMatchObject({ verdict: 'Waiting', available: 3, floor: 4 })
    expect((await world.ledger()).holders).toMatchObject(
      ['a', 'b'].map((member) => ({ member, state: 'leaving', until: world.hub.inSeconds(300) })),
    )

    world.hub.wait(300)
    expect(await world.settle()).toEqual([1, 1, 1])
    expect(await world.ledger()).toMatchObject({ target: 3, available: 3, abandoned: ['a', 'b'] })
    expect(world.hub.events().filter(({ reason }) => reason === 'Abandoned')).toHaveLength(1)
  })

  test('are replaced after the timeout where the target is fixed, before the others roll', async () => {
    const { world } = await twoDeleting(7, { numberOfClusters: 5 })
    expect(await world.settle()).toEqual([])
    world.hub.wait(300)
    expect((await nextMoves(world)).map((move) => move.split(' ')[0])).toEqual(['create'])
    expect(await world.settle()).toEqual([1, 1, 1, 1, 1])
    expect(world.values().match(/v2/g)).toHaveLength(5)
    expect(world.values()).not.toContain('v1')
  })

  test('stall a fixed target that has no spare cluster', async () => {
    const { world } = await twoDeleting(5, { numberOfClusters: 5 })
    world.hub.wait(300)
    expect(await world.settle()).toEqual([])
    expect(await world.ledger()).toMatchObject({
      verdict: 'Stalled',
      remedies: [
        { action: 'AddMember' },
        { action: 'LowerTarget', field: 'spec.numberOfClusters' },
        {
          action: 'RaiseMaxUnavailable',
          field: 'spec.strategy.maxUnavailable',
          costsAvailability: true,
        },
      ],
    })
  })

  test('cost nothing when they are beyond the target', async () => {
    const { world } = await twoDeleting(7, {})
    world.edit({ numberOfClusters: 5 })
    expect(await nextMoves(world)).toEqual(['update c'])
  })

  test('hold only their own slot', async () => {
    const world = await settledFleet(10, { strategy: { maxUnavailable: 2, maxSurge: 0 } })
    holdDeletion(world, 'a')
    world.edit(release('v2'))
    expect(await world.settle()).toEqual(Array(9).fill(1))
    expect((await world.ledger()).holders).toMatchObject([{ member: 'a', state: 'leaving' }])
  })
})

describe('the budget', () => {
  test('spends the same slot on each bad release, and repairs it first', async () => {
    const world = await settledFleet(3)
    for (const version of ['v2', 'v3', 'v4']) {
      world.edit(release(version))
      expect(await nextMoves(world)).toEqual(['update a'])
      await world.hub.drain()
      world.report('a', 'Progressing')
      expect(await nextMoves(world)).toEqual([])
    }
    world.edit(release('v5'))
    expect(await world.wave()).toEqual(['a'])
    expect(await world.settle()).toEqual([1, 1])
  })

  test('removes every cluster when the number goes to 0, ready or not', async () => {
    const world = await settledFleet(3, { numberOfClusters: 3 })
    for (const cluster of ['a', 'b']) world.report(cluster, 'Progressing')
    world.edit({ numberOfClusters: 0 })
    expect(await world.settle()).toEqual([3])
    expect([world.values(), world.bound(), (await world.ledger()).verdict]).toEqual([
      '- - -',
      [],
      'Complete',
    ])
  })

  test('stalls on a maxUnavailable of 0 when there is nowhere to surge', async () => {
    const world = await settledFleet(4, { strategy: { maxUnavailable: 0, maxSurge: '25%' } })
    world.edit(release('v2'))
    expect([await world.settle(), world.values()]).toEqual([[], 'v1 v1 v1 v1'])
    expect(await world.ledger()).toMatchObject({
      verdict: 'Stalled',
      remedies: [{ action: 'RaiseMaxUnavailable', field: 'spec.strategy.maxUnavailable' }],
    })
  })

  test('does not take clusters for free because they have turned unhealthy', async () => {
    const world = await settledFleet(3)
    for (const cluster of world.bound()) world.report(cluster, 'Failed')
    world.edit(release('v2'))
    expect(await nextMoves(world)).toEqual(['update a'])
  })

  test('calls a cluster with no ready pod starting, unless it has been healthy', async () => {
    const fresh = new Fleet({ a: {} }, {})
    await fresh.hub.drain()
    for (const [world, state] of [
      [fresh, 'starting'],
      [await settledFleet(1), 'down'],
    ]) {
      world.report('a', 'Down')
      await world.hub.drain()
      expect((await world.ledger()).holders).toMatchObject([{ state }])
    }
  })

  test('keeps its pick when clusters are added, and when the number rises', async () => {
    const world = await settledFleet(8, {
      numberOfClusters: 2,
      clusterSelector: onClusters(...'abc'),
    })
    const picked = world.bound()
    world.edit({ clusterSelector: null })
    expect(await world.settle()).toEqual([])
    world.edit({ numberOfClusters: 4 })
    expect(await world.settle()).toEqual([2])
    expect(world.bound()).toEqual(expect.arrayContaining(picked))
  })

  test('holds still while paused', async () => {
    const world = await settledFleet(2)
    world.edit({ ...release('v2'), paused: true })
    expect([await world.settle(), (await world.ledger()).verdict]).toEqual([[], 'Paused'])
  })

  test('covers a label change that brings an override', async () => {
    const patch = [{ op: 'replace', path: '/data/value', value: 'big' }]
    const target = { kind: 'ConfigMap', name: 'app' }
    const clusterSelector = { matchLabels: { size: 'big' } }
    const world = await settledFleet(3, { overrides: [{ clusterSelector, target, patch }] })
    for (const cluster of world.hub.site.config.clusters) cluster.labels = { size: 'big' }
    expect([await world.settle(), world.values()]).toEqual([[1, 1, 1], 'big big big'])
  })

  test('covers adoption, and a rollout that is deleted and made again', async () => {
    const world = new Fleet({ a: {}, b: {}, c: {} }, { adopt: true })
    for (const member of Object.values(world.members)) member.add(release('theirs').manifests[0])
    await world.wave()
    expect(world.values()).toBe('theirs theirs theirs')
    expect([await world.settle(), world.values()]).toEqual([[1, 1, 1, 1, 1], 'v1 v1 v1'])

    world.hub.delete('FleetRollout', 'web')
    await world.settle()
    world.create(release('v2'))
    expect([await world.settle(), world.values()]).toEqual([[1, 1, 1, 1, 1, 1], 'v2 v2 v2'])
  })
})

describe('stages', () => {
  const stageOf = (name, extra = {}) => ({
    name,
    clusterSelector: { matchLabels: { name } },
    ...extra,
  })
  const CLUSTERS = { a: { name: 'dev' }, b: { name: 'canary' }, c: { name: 'prod' }, d: {} }
  async function staged(stages, spec = {}) {
    const world = new Fleet(CLUSTERS, { ...spec, strategy: { stages, ...spec.strategy } })
    await world.settle()
    return world
  }

  test("never pass on the previous revision's health, and soak from the new one's", async () => {
    const world = await staged([], { strategy: { maxUnavailable: 4 } })
    const stages = [stageOf('dev', { soakSeconds: 60 }), stageOf('canary'), stageOf('prod')]
    world.edit({ ...release('v2'), strategy: { stages } })
    await world.hub.drain()
    world.hub.wait(100)
    expect(world.hub.get('FleetBinding', 'web.a').status.state).toBe('Healthy')
    expect(await nextMoves(world)).toEqual([])

    await world.settle()
    expect((await world.ledger()).reason).toBe('StageSoaking')
    expect((await world.hub.pass()).requeueAt).toBe(world.hub.inSeconds(60))
    world.hub.wait(60)
    expect([await world.wave(), await world.wave(), await world.wave()]).toEqual([
      ['b'],
      ['c'],
      ['d'],
    ])
  })

  test('need an approval for each revision, even one that was approved before', async () => {
    const world = await staged([stageOf('dev'), stageOf('canary', { approval: true })])
    expect([world.values(), (await world.ledger()).reason]).toEqual([
      'v1 - - -',
      'AwaitingApproval',
    ])
    world.approve()
    // The clusters that have nothing yet must not keep the first stage from its next release.
    for (const version of ['v2', 'v1']) {
      world.edit(release(version))
      await world.settle()
      expect(world.values()).toBe(`${version} - - -`)
    }
    world.approve()
    await world.settle()
    expect(world.values()).toBe('v1 v1 v1 v1')
  })

  test('are skipped by an undo, which keeps to the budget', async () => {
    const world = await staged([])
    const good = world.rollout.status.revision
    world.edit(release('v2'))
    await world.settle()
    expect(world.rollout.status.previousGoodRevision).toBe(good)
    const stages = [stageOf('dev', { soakSeconds: 600, approval: true })]
    world.edit({ ...release('v1'), strategy: { stages } })
    expect(await nextMoves(world)).toEqual([])
    world.annotate({ [UNDO]: good })
    expect([await world.settle(), world.values()]).toEqual([[1, 1, 1, 1], 'v1 v1 v1 v1'])
  })

  test('never pass with no cluster, or with none that can be reached', async () => {
    const empty = await staged([stageOf('typo')])
    expect(await empty.ledger()).toMatchObject({ verdict: 'Stalled', reason: 'EmptyStage' })
    expect(empty.values()).toBe('- - - -')

    const world = await staged([stageOf('dev')])
    await cutOff(world, 'a')
    world.edit(release('v2'))
    world.hub.wait(901)
    expect([await world.settle(), (await world.ledger()).verdict]).toEqual([[], 'Stalled'])
  })

  test('each get a cluster when only some are picked', async () => {
    const world = await staged([stageOf('prod'), stageOf('dev')], { numberOfClusters: 2 })
    expect(world.bound()).toEqual(['a', 'c'])
  })
})

describe('an unreachable cluster', () => {
  test('holds the rollout until it is set aside, and catches up when it is back', async () => {
    const world = await settledFleet(5)
    await cutOff(world, 'e')
    world.edit(release('v2'))
    expect(await world.settle()).toEqual([])
    expect((await world.ledger()).holders).toMatchObject([
      { member: 'e', until: world.hub.inSeconds(900) },
    ])
    world.hub.wait(900)
    expect(await world.settle()).toEqual([1, 1, 1, 1])
    expect(world.rollout.status).toMatchObject({ updatedClusters: 4, clusters: 5 })
    world.members.e.heal()
    expect([await world.settle(), (await world.ledger()).verdict]).toEqual([[1], 'Complete'])
  })

  test('is never set aside once it has been given the revision', async () => {
    const world = await settledFleet(5)
    world.edit(release('v2'))
    await cutOff(world, (await world.wave())[0])
    world.hub.wait(10_000)
    expect([await world.settle(), (await world.ledger()).verdict]).toEqual([[], 'Stalled'])
  })

  test('can be deselected, and is cleaned whenever it returns', async () => {
    const world = await settledFleet(3)
    await cutOff(world, 'c')
    world.edit({ ...release('v2'), clusterSelector: onClusters('a', 'b') })
    await world.settle()
    expect([world.values(), world.bound()]).toEqual(['v2 v2 v1', ['a', 'b', 'c']])
    world.hub.wait(300)
    await world.settle()
    expect(world.bound()).toEqual(['a', 'b'])
    expect((await world.ledger()).message).toContain('left behind on: c')
    world.members.c.heal()
    await world.settle()
    expect([world.values(), (await world.ledger()).notes]).toEqual(['v2 v2 -', []])
  })
})

describe('nothing is lost', () => {
  test('to a selector that drops most clusters, whatever was approved before', async () => {
    const world = await settledFleet(5)
    world.edit({ clusterSelector: onClusters('a', 'b') })
    expect(await world.settle()).toEqual([])
    world.approve()
    world.edit({ clusterSelector: onClusters('typo') })
    expect([await world.settle(), (await world.ledger()).reason]).toEqual([
      [],
      'AwaitingRemovalApproval',
    ])
    world.edit({ clusterSelector: onClusters('a', 'b', 'c') })
    await world.settle()
    expect(world.values()).toBe('v1 v1 v1 - -')
  })

  test('to a hub that is wiped, even with deletionPolicy Delete', async () => {
    const world = await settledFleet(2, { deletionPolicy: 'Delete' })
    world.hub.store.restore([])
    await world.settle()
    expect(world.values()).toBe('v1 v1')
  })

  test('to bindings that are deleted by hand', async () => {
    const world = await settledFleet(2, { numberOfClusters: 2 })
    for (const cluster of world.bound()) world.hub.delete('FleetBinding', `web.${cluster}`)
    expect([
      (await world.members.a.drain()).writes,
      (await world.members.b.drain()).writes,
    ]).toEqual([[], []])
    expect([await world.settle(), (await world.ledger()).verdict]).toEqual([[2], 'Complete'])
  })

  test('to a second rollout of the same object, even one that adopts', async () => {
    const world = await settledFleet(1)
    world.create({ ...release('rival'), adopt: true }, 'other')
    await world.settle()
    expect(world.values()).toBe('v1')
    expect(world.hub.get('FleetBinding', 'other.a').status.message).toContain('FleetRollout web')
  })

  test('to pruning: a copy of one of our objects is not ours', async () => {
    const world = await settledFleet(1)
    const original = world.members.a.get('ConfigMap', 'app')
    world.members.a.add({ ...original, metadata: { ...original.metadata, name: 'backup' } })
    expect((await world.members.a.drain()).writes).toEqual([])
  })
})

describe('a delayed member pass', () => {
  test('writes nothing if the binding moves on while it reads', async () => {
    const world = await settledFleet(1)
    world.members.a.delete('ConfigMap', 'app')
    const delayed = await world.members.a.passUntil({ verb: 'list', kind: 'ConfigMap' })
    world.hub.delete('FleetBinding', 'web.a')
    world.edit(release('v2'))
    await world.settle()
    const { requests } = await delayed.finish()
    expect([requests.filter((request) => !isRead(request)), world.values()]).toEqual([[], 'v2'])
  })

  test('leaves nothing behind if its create lands after the removal', async () => {
    const world = await settledFleet(1, { deletionPolicy: 'Delete' })
    const placed = world.members.a.get('ConfigMap', 'app')
    world.hub.delete('FleetRollout', 'web')
    await world.settle()
    world.members.a.add(placed)
    await world.settle()
    world.hub.wait(120)
    await world.settle()
    expect(['ConfigMap', 'Lease'].flatMap(world.members.a.all)).toEqual([])
  })
})

test.each([
  [{ strategy: { maxUnavailible: 2 } }, /spec.strategy: .*"maxUnavailible"/],
  [
    { strategy: { stages: [{ name: 'a' }, { name: 'a' }] } },
    /stages\[1\].name: "a" is listed twice/,
  ],
  [{ manifests: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: {} }] }, /\[0\].metadata.name/],
  [{ manifests: Array(2).fill(configMap('a', 'b', {})) }, /ConfigMap a\/b is listed twice/],
  [release('x'.repeat(600_000)), /the limit is 524288/],
  [{ overrides: [{ target: { kind: 'Job', name: 'app' }, patch: [] }] }, /matches no manifest/],
  [
    {
      overrides: [
        { target: { kind: 'ConfigMap', name: 'app' }, patch: [{ op: 'remove', path: '/x' }] },
      ],
    },
    /overrides\[0\].patch\[0\]: cannot remove \/x: .*for cluster a/,
  ],
])('a bad spec is refused by name and changes nothing: %#', async (spec, message) => {
  const world = await settledFleet(1)
  world.edit(spec)
  await world.settle()
  expect(await world.ledger()).toMatchObject({
    reason: 'InvalidSpec',
    message: expect.stringMatching(message),
  })
  expect(world.values()).toBe('v1')
})

test('a release with a kind that the proxy will not list fails, and can be replaced', async () => {
  const world = await settledFleet(1)
  world.members.a.fail({ verb: 'list', kind: 'Service' }, 403, 'not allowed')
  world.edit({ manifests: [{ apiVersion: 'v1', kind: 'Service', metadata: { name: 'app' } }] })
  await world.settle()
  expect(await world.ledger()).toMatchObject({
    verdict: 'Failed',
    holders: [{ member: 'a', state: 'failed', reason: expect.stringContaining('not allowed') }],
  })
  world.edit(release('v2'))
  await world.settle()
  expect(world.values()).toBe('v2')
})

test('a command with no configuration takes the fleet from the bindings', async () => {
  const clusterSelector = { matchLabels: { tier: 'edge' } }
  const world = new Fleet({ a: { tier: 'edge' }, b: { tier: 'edge' }, c: {} }, { clusterSelector })
  await world.settle()
  world.edit(release('v2'))
  const config = configSchema.parse({ clusters: [{ name: 'local', url: 'http://unused' }] })
  expect(
    await world.hub.ledgers({ cluster: config.clusters[0], config, partial: true }),
  ).toMatchObject([{ target: 2, moves: [{ action: 'update', member: 'a' }] }])
})

test('a selector that matches nothing is not called complete', async () => {
  const world = await settledFleet(2, { clusterSelector: onClusters('typo') })
  expect(await world.ledger()).toMatchObject({ verdict: 'Stalled', reason: 'NoClusters' })
})

test("a member's sweep costs the same in any fleet, and for any number of rollouts", async () => {
  const measureCost = async (world) => {
    const { requests, writes } = await world.members.a.pass()
    expect(writes).toEqual([])
    const { hub, a } = Object.groupBy(requests, ({ cluster }) => cluster)
    const listed = hub.reduce((sum, request) => sum + request.listed, 0)
    return { requests: [hub.length, a.length], listed }
  }
  const small = await settledFleet(1)
  // Of the member: its inventories, its ConfigMaps, and the reservations that every pass lists.
  expect(await measureCost(small)).toEqual({ requests: [2, 3], listed: 1 })
  expect(await measureCost(await settledFleet(10))).toEqual(await measureCost(small))
  small.create({ manifests: [configMap('default', 'other', {})] }, 'other')
  await small.settle()
  expect((await measureCost(small)).requests).toEqual([2, 3])
})
