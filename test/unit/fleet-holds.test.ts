/** What holds a fleet by the calendar or by order: windows and freezes. */
import { describe, expect, test } from 'vitest'
import { parseSelector } from '../../src/cli/label-selector.ts'
import { FREEZE_LABEL, toFreezeMetadata } from '../../src/fleet/freeze.ts'
import { findNextOpening } from '../../src/fleet/windows.ts'
import { formatSelector } from '../../src/kube/selector.ts'
import { stage, WorkloadFleet } from '../fake/workloads.ts'
import { configMap, onClusters } from '../rig/fleet.ts'

const DAY = 86_400

describe('a window', () => {
  const berlin = (schedule, duration) => [{ schedule, duration, timeZone: 'Europe/Berlin' }]
  const office = berlin('0 9 * * 1-4', '6h')

  // In 2027 Berlin's clocks go forward on 28 March and back on 31 October, both at 01:00 UTC.
  test.each([
    [office, '03-25T07:59:59', '03-25T08:00'],
    [office, '03-25T08:00:00', 'open'],
    [office, '03-25T13:59:59', 'open'],
    [office, '03-25T14:00:00', '03-29T07:00'],
    [office, '10-28T13:00:00', '11-01T08:00'],
    [berlin('0 0 * * *', '6h'), '03-28T04:59:00', 'open'],
    [berlin('0 0 * * *', '6h'), '10-31T04:00:00', '10-31T23:00'],
    // 02:30 is skipped in March, and comes twice in October.
    [berlin('30 2 * * *', '20m'), '03-28T00:00:00', '03-28T01:00'],
    [berlin('30 2 * * *', '20m'), '03-28T01:19:00', 'open'],
    [berlin('30 2 * * *', '20m'), '10-31T00:40:00', 'open'],
    [berlin('30 2 * * *', '20m'), '10-31T01:40:00', '11-01T01:30'],
    [[{ schedule: '0 22 * * 5', duration: '2d' }], '03-28T21:00:00', 'open'],
    [[...office, { schedule: '@daily', duration: '1m' }], '03-25T14:00:00', '03-26T00:00'],
  ])('%j at %s is %s', (windows, time, expected) => {
    const opening = findNextOpening(windows, Date.parse(`2027-${time}Z`))
    expect(opening ? new Date(opening).toISOString().slice(5, 16) : 'open').toBe(expected)
  })

  test('holds its stage until it opens, and the rest of the stage once it has shut', async () => {
    const windows = [{ schedule: '0 9 * * *', duration: '1h' }]
    const stages = [stage('canary', 'a'), stage('prod', 'bc', { windows })]
    const world = await WorkloadFleet.start('abc', {
      strategy: { stages, progressDeadlineSeconds: DAY },
    })
    world.broken.add('v2 in b')
    await world.release('v2')
    const { holders, reason } = await world.ledger()
    expect([world.images(), reason]).toEqual(['v2 v1 v1', 'OutsideWindow'])
    expect(holders[0].until).toMatch(/T09:00:00Z$/)
    expect((await world.hub.drain()).requeueAt).toBe(holders[0].until)

    await world.after((Date.parse(holders[0].until) - world.hub.clock.now) / 1000)
    expect(world.images()).toBe('v2 v2 v1')
    world.hub.wait(3600)
    world.broken.clear()
    await world.settle()
    expect([world.images(), await world.state()]).toEqual(['v2 v2 v1', 'Waiting OutsideWindow'])
    await world.after(DAY - 3600)
    expect([world.images(), await world.state()]).toEqual(['v2 v2 v2', 'Complete Complete'])
  })

  test.each([
    [
      { schedule: '61 9 * * *' },
      'schedule: "61 9 * * *" is not a cron expression: Invalid value for minute',
    ],
    [
      { schedule: '0 0 9 * * 1' },
      'schedule: "0 0 9 * * 1" is not a cron expression of five fields',
    ],
    [{ schedule: '2027-01-01T00:00:00' }, 'is not a cron expression of five fields'],
    [{ schedule: 'CRON_TZ=UTC 0 9 * * *' }, 'is not a cron expression of five fields'],
    [{ schedule: '0 9 30 2 *' }, 'names a day that never comes'],
    [{ timeZone: 'Europe/Berlim' }, 'timeZone: "Europe/Berlim" is not a time zone'],
    [{ timeZone: '' }, 'timeZone: "" is not a time zone'],
    [{ timezone: 'UTC' }, 'timezone'],
    [{ duration: '6' }, 'duration: "6" is not a duration'],
    [{ duration: '0h' }, 'duration: "0h" is not a duration'],
    [{ duration: '-1h' }, 'duration: "-1h" is not a duration'],
  ])('with %j is refused by name, and nothing moves', async (mistake, words) => {
    const windows = [{ schedule: '* * * * *', duration: '1h', ...mistake }]
    const world = await WorkloadFleet.start('ab')
    world.edit({ strategy: { stages: [stage('canary', 'a'), stage('prod', 'b', { windows })] } })
    await world.release('v2')
    const { reason, message } = await world.ledger()
    expect([world.images(), reason]).toEqual(['v1 v1', 'InvalidSpec'])
    expect(message).toContain('spec.strategy.stages[1].windows[0]')
    expect(message).toContain(words)
  })
})

describe('a freeze', () => {
  function freeze(world, terms = {}) {
    const metadata = toFreezeMetadata({ clusterSelector: {}, reason: 'Holidays', ...terms })
    world.hub.add({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata })
    return () => {
      world.hub.delete('Lease', metadata.name)
      return world.settle()
    }
  }
  const setImage = (member, image) =>
    member.edit('Deployment', 'app', {
      spec: { template: { spec: { containers: [{ name: 'app', image }] } } },
    })

  test('holds its clusters and no others, says why and until when, and ends by itself', async () => {
    const world = await WorkloadFleet.start('abc')
    const until = world.hub.inSeconds(DAY)
    freeze(world, { clusterSelector: onClusters('b'), until })
    freeze(world, { rollout: 'other' })
    await world.release('v2')
    expect([world.images(), await world.state()]).toEqual(['v2 v1 v2', 'Waiting Frozen'])
    expect((await world.ledger()).message).toContain(`b is frozen (Holidays) until ${until}`)
    expect(world.rollout.status.freezes).toEqual([{ reason: 'Holidays', until, clusters: ['b'] }])
    await world.after(DAY)
    expect([world.images(), world.rollout.status.freezes]).toEqual(['v2 v2 v2', undefined])
  })

  test('leaves an edit and a deletion as they are, and covers a rollout that is created later', async () => {
    const world = await WorkloadFleet.start('ab')
    const lift = freeze(world)
    setImage(world.members.a, 'by-hand')
    world.members.b.delete('Deployment', 'app')
    world.create({ manifests: [configMap('default', 'late', {})] }, 'late')
    await world.after(DAY)
    expect([world.images(), world.members.a.get('ConfigMap', 'late')]).toEqual([
      'by-hand -',
      undefined,
    ])
    expect((await world.ledger()).message).toContain(
      'Frozen in a, b until it is lifted (Holidays).',
    )
    await lift()
    expect(world.images()).toBe('v1 v1')
    expect(world.members.a.get('ConfigMap', 'late')).toBeDefined()
  })

  test('stops a cluster that was given a release just before, and its deadline with it', async () => {
    const world = await WorkloadFleet.start('ab', { strategy: { onFailure: 'Undo' } })
    const [workload] = structuredClone(world.rollout.spec.manifests)
    workload.spec.template.spec.containers[0].image = 'v2'
    world.edit({ manifests: [workload] })
    await world.hub.drain()
    const lift = freeze(world)
    for (const seconds of [0, DAY, DAY]) await world.after(seconds)
    expect([world.images(), await world.state()]).toEqual(['v1 v1', 'Waiting Frozen'])

    world.broken.add('v2')
    await lift()
    for (const seconds of [100, 400]) await world.after(seconds)
    world.broken.clear()
    await world.settle()
    expect([world.images(), await world.state()]).toEqual(['v2 v2', 'Complete Complete'])
  })

  test('holds a rollback', async () => {
    const stages = [stage('canary', 'a', { soakSeconds: 600 })]
    const world = await WorkloadFleet.start('ab', { strategy: { onFailure: 'Undo', stages } })
    await world.release('v2')
    const lift = freeze(world, { rollout: 'web' })
    world.broken.add('v2')
    await world.after(1)
    const { waysOut, message } = await world.ledger()
    expect([world.images(), await world.state()]).toEqual(['v2 v1', 'Failed RollingBack'])
    expect(message).toContain('a is frozen (Holidays)')
    expect(waysOut[0]).toBe('lift the freeze (run: headroom unfreeze web)')
    await lift()
    expect([world.images(), await world.state()]).toEqual(['v1 v1', 'Failed RolledBack'])
  })

  test.each([
    ['is deselected', (world) => world.edit({ clusterSelector: onClusters('b') })],
    ['is deleted', (world) => world.hub.delete('FleetRollout', 'web')],
  ])('keeps the objects of a rollout that %s', async (_, remove) => {
    for (const isWithdrawn of [false, true]) {
      const world = await WorkloadFleet.start('ab', { deletionPolicy: 'Delete' })
      remove(world)
      if (isWithdrawn) await world.hub.drain()
      const lift = freeze(world, { clusterSelector: onClusters('a') })
      for (const seconds of [0, DAY]) await world.after(seconds)
      expect(world.images()).toMatch(/^v1/)
      await lift()
      expect(world.images()).toMatch(/^-/)
    }
  })

  test('that cannot be read holds everything, and so does a list of them that fails', async () => {
    const world = await WorkloadFleet.start('ab')
    const { name } = toFreezeMetadata({ clusterSelector: onClusters('z') })
    const lift = freeze(world, { clusterSelector: onClusters('z') })
    world.hub.edit('Lease', name, {
      metadata: { annotations: { [FREEZE_LABEL]: '{"until":"soon"}' } },
    })
    await world.release('v2')
    expect([world.images(), await world.state()]).toEqual(['v1 v1', 'Waiting Frozen'])
    expect((await world.ledger()).message).toContain(
      `Lease ${name} is a freeze that cannot be read`,
    )
    world.hub.fail({ verb: 'list', kind: 'Lease', namespace: 'headroom-system' }, 500)
    await lift()
    expect(world.images()).toBe('v1 v1')
  })

  test.each([
    ['tier=prod', 'tier=prod'],
    ['b == 1, a in (y, x),!c,d', 'a in (x,y),b=1,!c,d'],
    ['a!=1,a=2,a=3', 'a=2,a notin (1),a in (3)'],
  ])('takes the selector %s', (text, canonical) => {
    expect(formatSelector(parseSelector('-l', text))).toBe(canonical)
  })

  test.each(['', 'a=1,', 'a=b c', '!a=1', 'a in x', 'a=$x'])(
    'refuses the selector "%s"',
    (text) => {
      expect(() => parseSelector('-l', text)).toThrow(/^-l: /)
    },
  )
})
