import { expect, test } from 'vitest'
import { comeToRest } from './rest.ts'
import { simulate } from './schedule.ts'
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
