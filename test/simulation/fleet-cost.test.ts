import { describe, expect, test } from 'vitest'
import { Pending } from '../../src/worker/schedule/pending.ts'
import { Turns } from '../../src/worker/schedule/turns.ts'
import { Objects } from './objects/objects.ts'
import { createRandom } from './random.ts'
import { comeToRest } from './rest.ts'
import { simulate } from './schedule.ts'
import { INTERVAL } from './simulation.ts'
import { deployFleet } from './worlds/fleet-clusters.ts'

async function costOfRelease(size) {
  let status
  const sim = await simulate(1, undefined, async (sim) => {
    const fleet = await deployFleet(sim, { size, subrequests: 10_000 })
    fleet.edit({ strategy: { maxUnavailable: '25%' } })
    fleet.release('v2')
    await comeToRest(sim)
    status = fleet.rollout().status
  })
  expect([sim.failure, status.updatedClusters]).toEqual([undefined, size])
  return { writes: sim.writes, messages: sim.invocations }
}

test('the writes and messages of a release grow no faster than the fleet', async () => {
  const [small, large] = [await costOfRelease(4), await costOfRelease(40)]
  expect(large.writes / small.writes).toBeLessThan(12)
  expect(large.messages / small.messages).toBeLessThan(12)
})

const SCHEDULERS = {
  'the objects': (sim) => {
    sim.scheduler = new Objects(sim, createRandom(1))
  },
  'the queues': (sim) => {
    sim.scheduler.isolate = { turns: new Turns(), pending: new Pending() }
  },
}

async function installedAtOnce(fleet, rest) {
  fleet.create('v1', { strategy: { maxUnavailable: '100%' } })
  await rest()
}

/** The hub gets one change event, and ticks only if `isTicking`. Resolves to the passes, and the time until it is complete. */
async function release(schedule, { size, strategy, isTicking }) {
  const passes = []
  let [status, took] = []
  const sim = await simulate(1, undefined, async (sim) => {
    const { clock } = sim
    schedule(sim)
    const fleet = await deployFleet(sim, { size, subrequests: 10_000, past: installedAtOnce })
    await clock.run()
    const start = clock.now
    sim.onLog = (_, entry) => {
      if (entry.event === 'pass') passes.push(entry)
      if (entry.cluster === 'hub' && entry.verdicts?.Complete) took ??= clock.now - start
    }
    fleet.edit({ strategy })
    fleet.release('v2')
    sim.notify('hub')
    if (isTicking) for (const count of [1, 2, 3, 4]) clock.after(count * INTERVAL, () => sim.tick())
    await clock.run()
    status = fleet.rollout().status
  })
  expect(sim.failure).toBeUndefined()
  expect(status.history.map(({ outcome }) => outcome)).toEqual(['Complete', 'Complete'])
  expect([status.updatedClusters, status.availableClusters]).toEqual([size, size])
  return { passes, took }
}

const canary = (soakSeconds) => ({
  name: 'canary',
  clusterSelector: { matchLabels: { 'kube-headroom.dev/cluster': 'm1' } },
  soakSeconds,
})

describe.for(Object.keys(SCHEDULERS))('on %s', (name) => {
  test('a release to 60 clusters ends with no tick, and the hub has far fewer passes than reports', async () => {
    const strategy = { maxUnavailable: '25%', minReadySeconds: 3, stages: [canary(5)] }
    const { passes, took } = await release(SCHEDULERS[name], { size: 60, strategy })
    const { hub, members } = Object.groupBy(passes, ({ cluster }) =>
      cluster === 'hub' ? 'hub' : 'members',
    )
    // It has outlived the message that began it.
    expect(took).toBeGreaterThan(INTERVAL)
    expect(hub.length).toBeLessThan(members.filter(({ writes }) => writes > 0).length / 2)
  })

  test('after a soak of two intervals, a release goes on at once and not at the next tick', async () => {
    const strategy = { maxUnavailable: '100%', stages: [canary((2 * INTERVAL) / 1000)] }
    const { took } = await release(SCHEDULERS[name], { size: 4, strategy, isTicking: true })
    expect(took).toBeGreaterThan(2 * INTERVAL)
    expect(took).toBeLessThan(3 * INTERVAL)
  })
})
