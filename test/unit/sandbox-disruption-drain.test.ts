/** How protected sandboxes are given up to a drain. */
import { describe, expect, test } from 'vitest'
import { protectedWorld, settings } from '../fake/agent-sandbox.ts'

/** Three sandboxes on a node that Headroom has just seen cordoned. */
async function cordoned(asked = {}, options = {}) {
  const world = await protectedWorld(['a', 'b', 'c'], asked, options)
  world.cordon('old')
  await world.settle()
  return world
}

describe('a cordoned node', () => {
  test('keeps its sandboxes for the drain delay, and warns each claim once', async () => {
    const world = await cordoned()
    const ledger = await world.settle(599)
    expect(ledger).toMatchObject({
      verdict: 'Waiting',
      reason: 'DrainDelay',
    })
    expect((await world.pass()).requeueAt).toBe(world.inSeconds(1))
    expect(ledger.message).toContain(
      'a is protected on cordoned node old until 2030-01-01T00:10:00Z',
    )
    expect(world.guarded()).toEqual(['a', 'b', 'c'])
    expect(world.reasons('b')).toEqual(['Protected', 'DrainPending'])
    expect(world.events().at(-1).message).toContain('from 2030-01-01T00:10:00Z')
  })

  test('then gives them up one at a time, each when the last replacement is ready', async () => {
    const world = await cordoned()
    await world.settle(600)
    expect(world.guarded()).toEqual(['b', 'c'])

    world.delete('Pod', 'a')
    expect((await world.settle(1)).holders).toMatchObject([
      { member: 'a', reason: expect.stringContaining('its replacement is not ready') },
    ])
    expect(world.guarded()).toEqual(['a', 'b', 'c'])
    world.addNode('new')
    await world.settle(1)
    expect(world.guarded()).toEqual(['a', 'c'])

    for (const name of ['b', 'c']) {
      world.delete('Pod', name)
      await world.settle(1)
    }
    expect(await world.settle()).toMatchObject({
      verdict: 'Complete',
      message: '3 sandboxes protected.',
    })
    expect(world.reasons('c')).toEqual(['Protected', 'DrainPending', 'Released', 'Protected'])
  })

  test.each([
    ['nobody drains it', false],
    ['no replacement finds a node', true],
  ])('frees each slot at the deadline when %s', async (_, evicts) => {
    const world = await cordoned({ 'max-drain-delay-seconds': '0' })
    const released = () =>
      world
        .events()
        .filter(({ reason }) => reason === 'Released')
        .map(({ involvedObject }) => involvedObject.name)
    for (const expected of [['a'], ['a', 'b'], ['a', 'b', 'c']]) {
      if (evicts) world.delete('Pod', expected.at(-1))
      await world.settle(299)
      expect(released()).toEqual(expected)
      await world.settle(1)
    }
    expect(world.reasons('a').at(-1)).toBe('ReleaseOverdue')
  })

  test('is protected again when uncordoned, and a later cordon has the whole delay', async () => {
    const world = await cordoned()
    await world.settle(600)
    world.cordon('old', false)
    expect((await world.settle(1)).reason).toBe('Protected')
    world.cordon('old')
    await world.settle()
    await world.settle(599)
    expect(world.guarded()).toEqual(['a', 'b', 'c'])
  })

  test.each([
    ['2', ['c']],
    ['50%', ['c']],
    ['0', ['b', 'c']],
  ])('releases as many as max-unavailable %s allows', async (limit, guarded) => {
    const world = await cordoned({ 'max-unavailable': limit, 'max-drain-delay-seconds': '0' })
    expect(world.guarded()).toEqual(guarded)
  })

  test('obeys the strictest template among those in the drain', async () => {
    const world = await protectedWorld(['a', 'b'], { 'max-unavailable': '100%' })
    world.addTemplate('strict', { annotations: settings({ 'disruption-control': 'true' }) })
    world.addClaim('c', 'strict')
    await world.settle()
    world.cordon('old')
    await world.settle()
    await world.settle(600)
    expect(world.guarded()).toEqual(['b', 'c'])
  })

  test("is held by no template for longer than the operator's cap allows", async () => {
    const forever = { 'max-drain-delay-seconds': '999999', 'progress-deadline-seconds': '999999' }
    const world = await cordoned(forever, { cap: 60 })
    await world.settle(60)
    expect(world.guarded()).toEqual(['b', 'c'])
    await world.settle(300)
    expect(world.guarded()).toEqual(['c'])
  })

  test.each([
    ['is not JSON', () => '{'],
    ['lies in the future', (text) => text.replace('2030', '2099')],
  ])('starts the delay afresh if the record %s', async (_, spoil) => {
    const world = await cordoned()
    const key = 'kube-headroom.dev/drain'
    const annotations = { [key]: spoil(world.get('SandboxClaim', 'a').metadata.annotations[key]) }
    world.edit('SandboxClaim', 'a', { metadata: { annotations } })
    const { holders } = await world.settle(10)
    expect(holders[0]).toMatchObject({ member: 'a', until: world.inSeconds(600) })
  })
})

describe('the slot', () => {
  test('is not taken by a sandbox that is unready for reasons of its own', async () => {
    const world = await cordoned()
    world.addClaim('starting')
    world.setReady('a', false)
    await world.settle(600)
    expect(world.guarded()).toEqual(['a', 'c', 'starting'])
  })

  test('is freed when the released sandbox is suspended', async () => {
    const world = await cordoned({ 'max-drain-delay-seconds': '0' })
    world.edit('Sandbox', 'a', { spec: { operatingMode: 'Suspended' } })
    await world.settle()
    expect(world.guarded()).toEqual(['c'])
  })

  test('is held by a release that another pass may still be sending', async () => {
    const world = await cordoned()
    world.wait(600)
    // With the others unready, that pass picks c, which is otherwise the last.
    for (const name of 'ab') world.setReady(name, false)
    await world.passUntil({ verb: 'patch', kind: 'SandboxClaim', name: 'c' })
    for (const name of 'ab') world.setReady(name, true)
    expect((await world.settle()).moves).toEqual([])
    expect(world.guarded()).toEqual(['a', 'b', 'c'])
    await world.settle(35)
    expect(world.guarded()).toEqual(['b', 'c'])
  })

  test('is still held after an outage between a release and its reaching the pod', async () => {
    const world = await cordoned()
    world.wait(600)
    await world.passUntil({ verb: 'patch', kind: 'Pod' })
    expect(world.reasons('a').at(-1)).toBe('Released')
    expect(world.guarded()).toEqual(['a', 'b', 'c'])
    await world.settle(3600)
    expect(world.guarded()).toEqual(['b', 'c'])
  })
})
