import { describe, expect, test } from 'vitest'
import { pack } from '../../src/release/chunks.ts'
import { Fleet, release, settledFleet } from '../fake/fleet.ts'
import { configMap, onClusters } from '../rig/fleet.ts'

const touched = async (world, member) => (await world.members[member].drain()).writes

describe('a value for each cluster', () => {
  const spec = { ...release('${cluster.name}-${cluster.labels.size}'), substitute: true }

  test('rolls within the budget when it changes, and only where it does', async () => {
    const world = new Fleet({ a: { size: 's' }, b: { size: 's' }, c: { size: 's' } }, spec)
    await world.settle()
    const untouched = world.hub.get('FleetBinding', 'web.c')
    for (const name of ['a', 'b']) world.members[name].site.cluster.labels.size = 'l'
    expect(await world.settle()).toEqual([1, 1])
    expect(world.values()).toBe('a-l b-l c-s')
    expect(world.hub.get('FleetBinding', 'web.c')).toEqual(untouched)
  })

  test('holds the cluster that lacks it, by name, and no other', async () => {
    const world = new Fleet({ a: {}, b: { size: 's' } }, spec)
    await world.settle()
    expect(world.values()).toBe('- b-s')
    expect(await world.ledger()).toMatchObject({
      verdict: 'Stalled',
      message: expect.stringMatching(/a waits for a value for \$\{cluster.labels.size\}/),
    })
  })

  test('is plain text without substitute, or after a second dollar sign', async () => {
    const world = await settledFleet(1, release('${cluster.name}'))
    expect(world.values()).toBe('${cluster.name}')
    world.edit({ ...release('$${cluster.name} ${cluster.name}'), substitute: true })
    await world.settle()
    expect(world.values()).toBe('${cluster.name} a')
  })

  test('from a new override costs the other clusters no slot and no write', async () => {
    const world = await settledFleet(3)
    const target = { kind: 'ConfigMap', name: 'app' }
    world.edit({
      overrides: [{ clusterSelector: onClusters('b'), target, merge: { data: { value: 'own' } } }],
    })
    expect((await world.hub.drain()).notified).toEqual(['b'])
    expect(await touched(world, 'a')).toEqual([])
    await world.settle()
    expect([world.values(), (await world.ledger()).verdict]).toEqual(['v1 own v1', 'Complete'])
  })
})

describe('dependsOn', () => {
  const base = { manifests: [configMap('default', 'base', {})] }

  test('is refused if it names no rollout, or leads back to its own', async () => {
    const world = await settledFleet(1, { dependsOn: ['base'] })
    expect((await world.ledger()).message).toContain('there is no FleetRollout base')
    world.create({ ...base, dependsOn: ['web'] }, 'base')
    await world.settle()
    expect(await world.ledger()).toMatchObject({
      reason: 'InvalidSpec',
      message: expect.stringContaining('web needs base needs web, which is a cycle'),
    })
    expect(world.values()).toBe('-')
  })

  test('is judged in each cluster, and says where the other rollout does not go', async () => {
    const world = new Fleet({ a: {}, b: {} }, { dependsOn: ['base'] })
    world.create({ ...base, clusterSelector: onClusters('a') }, 'base')
    await world.settle()
    expect(world.values()).toBe('v1 -')
    expect(await world.ledger()).toMatchObject({ verdict: 'Stalled', reason: 'DependencyAbsent' })
    world.hub.edit('FleetRollout', 'base', { spec: { clusterSelector: null } })
    await world.settle()
    expect(world.values()).toBe('v1 v1')
  })
})

describe('content in chunks', () => {
  /** Stores a release of two parts on the hub, and resolves to the spec that names it. */
  async function store(world, value) {
    const filler = (name) => configMap('default', name, { filler: value.repeat(250_000) })
    const manifests = [...release(value).manifests, filler('one'), filler('two')]
    const { digest, chunks } = await pack(manifests, { isSecret: false })
    world.hub.add(...chunks)
    return { manifests: null, source: { digest } }
  }
  const listChunks = (world) => world.hub.all('ConfigMap').map(({ metadata }) => metadata.name)

  test('is not read at rest', async () => {
    const world = await settledFleet(1)
    world.edit(await store(world, 'v2'))
    await world.settle()
    expect(world.values()).toBe('v2')
    world.hub.edit('ConfigMap', listChunks(world)[0], { binaryData: null })
    expect((await world.hub.drain()).writes).toEqual([])
    expect(await touched(world, 'a')).toEqual([])
    expect((await world.ledger()).verdict).toBe('Complete')
  })

  test.for([
    ['missing', /lacks part 1 on the hub/, (hub, [, second]) => hub.delete('ConfigMap', second)],
    [
      'swapped',
      /does not match the digest/,
      (hub, [first, second]) =>
        hub.edit('ConfigMap', first, { binaryData: hub.get('ConfigMap', second).binaryData }),
    ],
  ])(
    'is refused if a part is %s, and every cluster keeps what it has',
    async ([, problem, spoil]) => {
      const world = await settledFleet(1)
      world.edit(await store(world, 'v2'))
      spoil(world.hub, listChunks(world))
      await world.settle()
      expect(await world.ledger()).toMatchObject({
        reason: 'InvalidSpec',
        message: expect.stringMatching(problem),
      })
      expect(world.values()).toBe('v1')
    },
  )

  test('is collected once no revision names it, and not before its rollout could arrive', async () => {
    const world = await settledFleet(1)
    const batches = []
    for (const value of Array.from({ length: 11 }, (_, index) => `v${index + 2}`)) {
      const spec = await store(world, value)
      await world.settle()
      batches.push(listChunks(world).filter((name) => !batches.flat().includes(name)))
      world.hub.wait(60)
      await world.settle()
      world.edit(spec)
      await world.settle()
      expect(world.values()).toBe(value)
    }
    // The hub keeps the ten revisions of its history. The oldest goes, and then its chunks.
    for (let step = 0; step < 2; step++) {
      world.hub.wait(600)
      await world.settle()
    }
    expect(listChunks(world)).toEqual(batches.slice(1).flat().sort())
  })
})

test('a release that is too large for one pass goes on in the next, and writes only what changed', async () => {
  const many = (last) =>
    Array.from({ length: 120 }, (_, index) =>
      configMap('default', `c${index}`, { value: index < 119 ? 'same' : last }),
    )
  const world = new Fleet({ a: {} }, { manifests: many('v1') })
  const { a } = world.members
  a.requestQuota = 50
  await world.hub.drain()
  expect((await a.pass()).requests.length).toBeLessThanOrEqual(50)
  await world.settle()
  expect([a.all('ConfigMap').length, (await world.ledger()).verdict]).toEqual([120, 'Complete'])

  world.edit({ manifests: many('v2') })
  await world.hub.drain()
  const written = (await touched(world, 'a')).filter(({ kind }) => kind === 'ConfigMap')
  expect(written.map(({ name }) => name)).toEqual(['c119'])
})
