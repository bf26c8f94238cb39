import { createHmac, hash } from 'node:crypto'
import { Caches } from './caches.ts'
import { CALM, CLOCK_SKEW, drawWeather, TRANSIENT_FOR } from './faults.ts'
import { planPlatformFaults } from './objects/faults.ts'
import { Objects } from './objects/objects.ts'
import { planObstacle } from './obstacles.ts'
import { createRandom } from './random.ts'
import { checkErrorsHaveGone, comeToRest } from './rest.ts'
import { doze } from './resting.ts'
import { INTERVAL, Simulation } from './simulation.ts'
import { outlastObstacle } from './stall.ts'
import { followWaysOut } from './ways-out.ts'

/** To outlast an obstacle costs about as much as the rest of a schedule. */
const OBSTACLE_RATE = 0.12
const DOZE_RATE = 0.12
const OBJECTS_RATE = 0.25
const CACHES_RATE = 0.6

export const SCHEDULERS = ['queues', 'objects']

/**
 * Runs one schedule: a storm of faults and edits, then calm until everything is at rest. An obstacle
 * that came up in the storm stays until its stall has been checked. Some schedules have a spell in
 * between in which the proxies watch, and ticks may rest.
 *
 * A world is a function that fills a simulation's clusters and starts its oracles. It returns
 * `release`, which starts a rollout; `disturbances`, the things that users and members may do in
 * the storm; and `checkRest`. It may also return `calm`, to be told that the storm is over, and
 * `waysOut`, which says how its users follow each remedy.
 *
 * The seed chooses the scheduler too, unless one is given.
 */
export function runSchedule(world, seed, { trace, scheduler } = {}) {
  return simulate(seed, trace, async (sim) => {
    // The objects draw from a stream of their own, so a change to them leaves the queues' schedules alone.
    const random = createRandom(seed + 2 ** 30)
    const drawn = random.chance(OBJECTS_RATE) ? 'objects' : 'queues'
    if ((scheduler ?? drawn) === 'objects') sim.scheduler = new Objects(sim, random)
    sim.count(`schedules on the ${scheduler ?? drawn}`)
    const running = await world(sim)
    addCaches(sim, createRandom(seed + 2 ** 29))
    await storm(sim, running)
    running.calm?.()
    const dozing = createRandom(seed + 2 ** 29)
    if (!sim.failure && !sim.obstacle && dozing.chance(DOZE_RATE)) await doze(sim, running, dozing)
    if (!sim.failure && sim.obstacle) await outlastObstacle(sim)
    if (!sim.failure) await comeToRest(sim)
    if (!sim.failure) checkErrorsHaveGone(sim)
    if (!sim.failure) await running.checkRest()
    if (!sim.failure && running.waysOut) await followWaysOut(sim, running)
  })
}

/** Resolves to the simulation once `play` has run in it. */
export async function simulate(seed, trace, play) {
  const sim = new Simulation(seed, trace)
  // The network injects its own timeouts. A real timer for each request would only cost time.
  const { setTimeout } = globalThis
  globalThis.setTimeout = () => undefined
  // WebCrypto answers on the real event loop, at a moment that no seed decides.
  crypto.subtle.digest = async (algorithm, data) => hash(algorithm, data, 'buffer')
  crypto.subtle.importKey = async (_format, key) => key
  crypto.subtle.sign = async (_algorithm, key, data) =>
    createHmac('sha256', key).update(data).digest()
  try {
    await play(sim)
  } catch (error) {
    sim.fail('crash', error.stack)
  } finally {
    globalThis.setTimeout = setTimeout
    for (const method of ['digest', 'importKey', 'sign']) delete crypto.subtle[method]
  }
  return sim
}

function addCaches(sim, random) {
  if (sim.controllers.some(({ cachedMembers }) => cachedMembers) && random.chance(CACHES_RATE))
    sim.caches = new Caches(sim, random, Object.values(sim.stores)[0])
}

async function storm(sim, { release, disturbances }) {
  const { clock, random } = sim
  const length = random.pick(sim.isLarge ? [20_000, 45_000] : [2000, 4000, 12_000])
  const clusters = Object.keys(sim.stores)
  const sometime = (action) => clock.after(random.between(0, length), action)
  const race = () => {
    for (let passes = random.between(1, 2); passes > 0; passes--) {
      const cluster = random.chance(0.6) ? clusters[0] : random.pick(clusters)
      clock.after(random.between(0, 3 * sim.weather.latency), () => sim.notify(cluster))
    }
  }
  const disturb = () => {
    const [name, change] = random.pick(Object.entries(disturbances))
    sim.note?.(`world: ${name}`)
    change()
    race()
  }
  sim.weather = drawWeather(random)
  // A stored time loses up to a second.
  sim.patientUntil = clock.now + TRANSIENT_FOR - CLOCK_SKEW - 1000
  if (random.chance(OBSTACLE_RATE)) planObstacle(sim)
  if (sim.scheduler instanceof Objects) planPlatformFaults(sim, length)
  // Polls that find nothing are most of a schedule's cost, and the queue may lose any message.
  sim.delivers = ({ quiet = 0 }) => quiet < 2

  release()
  race()
  for (let at = INTERVAL; at < length; at += INTERVAL) clock.after(at, () => sim.tick())
  for (let races = Math.floor(length / 12_000); races > 0; races--) sometime(race)
  for (let edits = random.between(0, sim.isLarge ? 4 : 1); edits > 0; edits--) sometime(disturb)
  // A write that is slow to land does harm only if the world changes, and a pass runs, before it does.
  let ambushes = sim.isLarge ? 4 : 2
  sim.onStraggler = (delay) => {
    if (ambushes-- <= 0) return
    if (random.chance(0.8)) clock.after(random.between(0, delay / 2), disturb)
    clock.after(Math.max(0, delay - 20 * sim.weather.latency), () => sim.notify(clusters[0]))
  }
  if (sim.weather.has('outage') && random.chance(0.5)) {
    const cluster = random.pick(clusters)
    sometime(() => sim.unreachable.add(cluster))
    sometime(() => sim.unreachable.delete(cluster))
  }
  await clock.run(length)
  // No new request fails, but those that are on their way still meet edits and skewed clocks.
  sim.weather = { ...sim.weather, kinds: [] }
  await clock.run()
  sim.weather = CALM
  sim.onRequest = undefined
  sim.unreachable.clear()
  sim.note?.('the faults stop')
}
