/** A hub and its members on the objects, over links, with every controller and the Free plan's limits. */

import { CONTROLLERS } from '../../src/controllers/index.ts'
import { PDBS } from '../../src/controllers/sandbox-disruption/schema.ts'
import { SECRETS } from '../../src/kube/resources.ts'
import { Objects } from './objects/objects.ts'
import { createRandom } from './random.ts'
import { startWatching } from './resting.ts'
import { simulate } from './schedule.ts'
import { deployFleet } from './worlds/fleet-clusters.ts'

const FRAMES_A_REQUEST = 20

/** What reaches the objects in an hour in which nothing changes, with a tick each minute. */
export async function measureHourAtRest(clusters) {
  const hour = { ticks: 0, rested: 0, calls: 0, alarms: 0, frames: 0 }
  const { failure } = await simulate(1, undefined, async (sim) => {
    const objects = new Objects(sim, createRandom(1), () => true)
    sim.scheduler = objects
    const past = async function atOnce(fleet, rest) {
      fleet.create('v1', { strategy: { maxUnavailable: '100%' } })
      await rest()
    }
    const settings = { size: clusters - 1, past, subrequests: 50, intervalSeconds: 60 }
    const { stores } = await deployFleet(sim, settings)
    for (const { resources } of Object.values(stores)) resources.push(SECRETS, PDBS)
    sim.controllers = CONTROLLERS
    objects.restart()
    await sim.clock.run()
    startWatching(sim)
    const tickFor = async (minutes) => {
      for (let left = minutes; left > 0; left--) {
        sim.tick()
        await sim.clock.run(60_000)
      }
    }
    await tickFor(5)

    const { getByName } = objects.env.CLUSTERS
    objects.env.CLUSTERS.getByName = (name) => {
      hour.calls++
      return getByName(name)
    }
    objects.onSend = () => hour.frames++
    sim.onPass = ({ rested }) => {
      hour.ticks++
      hour.rested += Number(rested === true)
    }
    const before = sim.invocations
    await tickFor(60)
    hour.alarms = sim.invocations - before
  })
  if (failure) throw new Error(`${failure.check}: ${failure.message}`)
  return { ...hour, billed: hour.calls + hour.alarms + hour.frames / FRAMES_A_REQUEST }
}
