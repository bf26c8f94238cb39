/**
 * Ticks behind proxies that watch, and the oracle for those that rest: a sweep in their place must have
 * nothing to write. It finds out by running one, against the stores as they are, and letting no write land.
 */
import { planBatch, runPass } from '../../src/engine/index.ts'
import { serve, statusReply } from '../fake/api.ts'
import { describe, isDryRun, requestOf, responseOf, urlOf } from './network.ts'
import { INTERVAL } from './simulation.ts'
import { WatchingProxy } from './watches.ts'

/** Long enough for every tick to have rested or not, and short enough that little else has happened. */
const DECIDED_WITHIN = 50
/** Ten minutes, and some slack for a cron that is late. */
const LONGEST_REST = 610_000
const TICKS = 16

/** Until now every cluster was behind somebody else's proxy. Returns the new ones, by cluster. */
export function startWatching(sim) {
  sim.proxies = Object.fromEntries(
    Object.keys(sim.stores).map((name) => [name, new WatchingProxy(sim, name)]),
  )
  sim.delivers = ({ cause, cursor }) => cause === 'tick' || cause === 'resync' || cursor
  return sim.proxies
}

/** One tick, and the interval after it. Resolves to the clusters that rested. */
export async function tickAndCheck(sim) {
  const { clock, stores, proxies } = sim
  const tickAt = clock.now
  const countChanges = (names) => names.reduce((sum, name) => sum + stores[name].history.length, 0)
  const clusters = sim.config.clusters.map((cluster) => {
    const involved = [cluster.name, cluster.hub ?? cluster.name]
    for (const name of involved) proxies[name].catchUp()
    const isExcused = involved.some((name) => proxies[name].isBehind)
    return { cluster, involved, isExcused, changes: countChanges(involved) }
  })
  const rested = new Set()
  sim.onPass = ({ cluster, rested: hasRested }) =>
    hasRested ? rested.add(cluster) : sim.sweptAt.set(cluster, clock.now)
  sim.tick()
  await clock.run(DECIDED_WITHIN)

  for (const { cluster, involved, isExcused, changes } of clusters) {
    if (!rested.has(cluster.name)) continue
    sim.count('ticks that rested')
    if (tickAt + INTERVAL > sim.sweptAt.get(cluster.name) + LONGEST_REST)
      sim.fail('asleep', `${cluster.name} will not have been swept for over ten minutes`)
    if (isExcused) sim.count('rests behind a watch that was late')
    // What changes during a tick is for the next one to find.
    else if (countChanges(involved) === changes) await checkNothingIsDue(sim, cluster, tickAt)
  }
  await clock.run(INTERVAL - DECIDED_WITHIN)
  return rested
}

/** The sweep is given the last moment before the next tick, since a real one would ask for a pass at a deadline. */
async function checkNothingIsDue(sim, cluster, tickAt) {
  const { config, controllers, stores } = sim
  const fail = (what) => sim.fail('asleep', `${cluster.name} rested, but a sweep would ${what}`)
  const fetch = async (url, init) => {
    const [, name, path] = /^http:\/\/([^.]+)\.invalid(.*)$/.exec(url)
    const request = requestOf(name, { ...init, path }, { id: 'oracle' })
    if (request.method === 'GET' || isDryRun(request))
      return responseOf(serve(stores[name], request))
    fail(`send ${describe(request)}`)
    return responseOf(statusReply(403, 'the oracle only looks'))
  }
  const message = { cluster: cluster.name, cause: 'poll', expiresAt: Infinity }
  const { owed } = await runPass({
    id: 'oracle',
    message,
    site: { cluster, config },
    controllers,
    locate: async ({ name }) => ({ url: urlOf(name), headers: {} }),
    runtime: { fetch, now: () => tickAt + INTERVAL - 1, sleep: async () => {} },
    share: planBatch([message], 10_000, 0).share,
  })
  if (owed.length > 0) fail('wake a courier')
}

const PROXY_FAULTS = {
  'a watch lags': (proxy, random) => {
    proxy.lag = random.pick([5000, 30_000])
  },
  'a watch stalls': (proxy, random) => proxy.stall(drawStream(proxy, random)),
  'a watch breaks': (proxy, random) => proxy.cut(drawStream(proxy, random)),
  'a watch is slow to open': (proxy) => {
    proxy.opening = 1.5 * INTERVAL
  },
  'a watch is refused': (proxy, random) => {
    proxy.refused.add(random.pick([...proxy.streams])?.plural)
    proxy.cut()
  },
  'the watches hang': (proxy) => proxy.hang(),
  'a proxy restarts': (proxy) => proxy.restart(),
  'a second proxy takes some requests': (proxy, random) => {
    proxy.route = () => Number(random.chance(0.3))
  },
}

const drawStream = ({ streams }, random) => new RegExp(`/${random.pick([...streams])?.plural}$`)

/** About a quarter of an hour after the storm, with ticks alone, while watches fail and users go on working. */
export async function doze(sim, { disturbances }, random) {
  const proxies = Object.values(startWatching(sim))
  let rested = new Set()
  for (let ticks = 0; ticks < TICKS && !sim.failure; ticks++) {
    const isResting = rested.size > 0
    const hasFault = random.chance(isResting ? 0.25 : 0.05)
    if (hasFault) {
      const [name, strike] = random.pick(Object.entries(PROXY_FAULTS))
      sim.inject(name)
      strike(random.pick(proxies), random)
    }
    if (isResting && random.chance(hasFault ? 0.7 : 0.1)) {
      const [name, change] = random.pick(Object.entries(disturbances))
      sim.note?.(`world: ${name}`)
      change()
    }
    rested = await tickAndCheck(sim)
    // Cron may miss ticks, which also gets a schedule further.
    await sim.clock.run(random.pick([0, 0, 2, 5]) * INTERVAL)
  }
  await sim.clock.run()
  sim.proxies = undefined
}
