/** Changes that a resting cluster must not sleep through, each with the watch or the clock against it. */
import { V1BETA1 as SETS } from '../../../src/controllers/cloneset/schema.ts'
import { lastHeartbeat } from '../../../src/engine/index.ts'
import { LEASES, PODS } from '../../../src/kube/resources.ts'
import { stamp } from '../../fake/clock.ts'
import { startKubelet } from '../kubelet.ts'
import { Objects } from '../objects/objects.ts'
import { createRandom } from '../random.ts'
import { startWatching, tickAndCheck } from '../resting.ts'
import { addCloneSet, deployCloneSets } from '../worlds/cloneset.ts'
import { deployFleet } from '../worlds/fleet-clusters.ts'
import { operateFleet } from '../worlds/operations.ts'
import { answeredAfter } from './script.ts'

const rolling = { maxUnavailable: 1, maxSurge: 0 }

function controlsOf(sim) {
  const ticks = async (count) => {
    let rested
    for (let left = count; left > 0 && !sim.failure; left--) rested = await tickAndCheck(sim)
    return rested
  }
  const untilResting = async (cluster = 'main') => {
    for (let left = 25; left > 0; left--) if ((await ticks(1))?.has(cluster)) return
    sim.fail('restless', `${cluster} never rests`)
  }
  return { sim, ticks, untilResting }
}

/** A race over a CloneSet `web` of one pod, whose status is stored and whose proxy has yet to watch anything. */
const watched =
  (play, settings = {}) =>
  async (sim, controls) => {
    const store = deployCloneSets(sim, { subrequests: 10_000, ...settings })
    const web = addCloneSet(sim, store, 'web', { replicas: 1, rolling })
    startKubelet(sim, store, { slowest: 50, lingering: 0 })
    await controls.pass()
    const { main: proxy } = startWatching(sim)
    await play({ ...controls, ...controlsOf(sim), store, web, proxy })
    sim.proxies = undefined
  }

/** The same on the objects. No courier is ever woken. */
const linked = (play, settings) => (sim, controls) => {
  sim.scheduler = new Objects(sim, createRandom(1), () => true)
  loseCalls(sim, (url) => url.endsWith('/deliver'))
  return watched(play, settings)(sim, controls)
}

/** Calls to an object that match seem to succeed, and do nothing. */
function loseCalls({ scheduler: { env } }, matches) {
  const { getByName } = env.CLUSTERS
  env.CLUSTERS.getByName = (name) => ({
    fetch: async (url, init) =>
      matches(url, init.body) ? new Response() : getByName(name).fetch(url, init),
  })
}

/** The cluster is at rest when `strike` comes. The set is then scaled, and the ticks go on for a while. */
const changesAfter = (strike, count = 3) =>
  watched(async (race) => {
    await race.untilResting()
    await strike(race)
    race.web.edit({ replicas: 2 })
    await race.ticks(count)
  })

/** A race over a fleet of two on the objects, where the cron brings the hub's token. */
const fleetAtRest =
  (play, deploy = operateFleet) =>
  async (sim) => {
    sim.scheduler = new Objects(sim, createRandom(1), () => true)
    const fleet = await deploy(sim, { size: 2, subrequests: 10_000 })
    await sim.clock.run()
    const race = { ...controlsOf(sim), fleet, proxies: startWatching(sim) }
    await race.untilResting('m1')
    await play(race)
    sim.proxies = undefined
  }

const HOOK = { urlSecret: 'HOOK', format: 'json' }

export const RESTING_RACES = {
  'a set is scaled while its cluster rests': changesAfter(() => {}),
  'a watch lags behind a change': changesAfter(({ proxy }) => {
    proxy.lag = 30_000
  }, 5),
  'a watch stalls before a change': changesAfter(({ proxy }) => proxy.stall(/clonesets/), 9),
  'the watches hang before a change': changesAfter(({ proxy }) => proxy.hang()),
  'a watch breaks before a change': changesAfter(({ proxy }) => proxy.cut(/clonesets/)),

  'a set is scaled while its watch is opening': watched(async ({ proxy, web, ticks, sim }) => {
    await ticks(1)
    proxy.cut(/clonesets/)
    proxy.opening = 50_000
    await ticks(2)
    web.edit({ replicas: 2 })
    await sim.clock.run(20_000)
    await ticks(2)
  }),

  'the RBAC lets a proxy watch all but the sets': watched(async ({ proxy, web, ticks, sim }) => {
    proxy.refused.add('clonesets')
    await ticks(3)
    const { opened } = proxy
    await ticks(3)
    if (proxy.opened > opened) sim.fail('restless', 'a refused watch is asked for at every tick')
    web.edit({ replicas: 2 })
    await ticks(2)
  }),

  'a second proxy relays one of the reads': watched(async ({ proxy, web, ticks }) => {
    proxy.route = ({ path }) => Number(path.includes('/clonesets'))
    await ticks(4)
    web.edit({ replicas: 2 })
    await ticks(2)
  }),

  'a kind is installed while its cluster rests': watched(async (race) => {
    const { store, web, ticks, untilResting } = race
    const { resources } = store
    store.resources = resources.filter((resource) => resource !== SETS)
    await untilResting()
    web.edit({ replicas: 2 })
    store.resources = resources
    await ticks(2)
  }),

  'nothing changes for a quarter of an hour': watched(async ({ sim, store, ticks }) => {
    const reader = { get: (resource, namespace, name) => store.get(resource, { namespace, name }) }
    for (let left = 45; left > 0; left--) {
      await ticks(1)
      if (sim.clock.now - (await lastHeartbeat(reader)) > 340_000)
        sim.fail('asleep', 'the heartbeat has stopped')
    }
    if (sim.counts['ticks that rested'] < 40) sim.fail('restless', 'too few ticks have rested')
  }),

  'a sweep stops reading a kind': watched(async ({ sim, store, web, proxy, ticks }) => {
    await ticks(3)
    store.delete(PODS, web.pods()[0].metadata)
    await ticks(4)
    store.resources = store.resources.filter((resource) => resource !== SETS)
    await ticks(60)
    if ([...proxy.streams].some(({ plural }) => plural === 'pods'))
      sim.fail('restless', 'the pods are still watched')
  }),

  'a deploy has a resting cluster manage its sets': watched(async (race) => {
    const { sim, web, ticks, untilResting } = race
    const managing = sim.config
    sim.config = { ...managing, clusters: [{ ...managing.clusters[0], manage: [] }] }
    web.edit({ replicas: 2 })
    await untilResting()
    sim.config = managing
    await ticks(1)
  }),

  'Kruise dies while its sets are observed': watched(async ({ sim, store, web, ticks }) => {
    store.create(LEASES, {
      metadata: { namespace: 'kruise-system', name: 'kruise-manager' },
      spec: { renewTime: stamp(sim.clock.now), leaseDurationSeconds: 15 },
    })
    web.edit({ replicas: 2 })
    await ticks(20)
  }),

  'a pod soaks for five minutes': watched(async ({ sim, web, ticks }) => {
    web.edit({ minReadySeconds: 300, replicas: 2 })
    await ticks(20)
    if (!sim.counts['ticks that rested']) sim.fail('restless', 'no tick has rested in the soak')
  }),

  'a notice may be told again while its cluster rests': watched(
    async ({ sim, web, ticks }) => {
      web.release('v2')
      await ticks(5)
      web.release('v3-crash')
      web.edit({ progressDeadlineSeconds: 15 })
      await ticks(4)
      web.release('v4')
      await ticks(5)
      await sim.clock.run(3_300_000)
      await ticks(20)
    },
    { notify: [{ ...HOOK, on: ['Drift'] }] },
  ),

  "a courier's wake-ups are lost while nothing else changes": linked(
    async ({ web, ticks }) => {
      web.release('v2')
      await ticks(8)
    },
    { notify: [HOOK] },
  ),

  'a change event comes with a tick, and the watch has stalled': linked(async (race) => {
    const { sim, web, proxy, untilResting, next, pass } = race
    await untilResting()
    proxy.stall(/clonesets/)
    // Both messages wait for a slow pass that has read the set already, and are merged.
    next(/GET .*controllerrevisions/, answeredAfter(1000))
    await pass(100)
    web.edit({ replicas: 2 })
    sim.tick()
    await sim.clock.run(100)
    await pass(5000)
    if (web.pods().length < 2) sim.fail('asleep', 'the change event has had no pass')
  }),

  'a release begins while the members rest': fleetAtRest(async ({ fleet, ticks, sim }) => {
    loseCalls(sim, (_, body) => String(body).includes('"resync"'))
    fleet.release('v2')
    await ticks(8)
  }),

  'a freeze ends over an edit while the member rests': fleetAtRest(async ({ fleet, ticks }) => {
    fleet.freeze('m1', 300)
    await ticks(1)
    fleet.setImageByHand('m1', 'by-hand')
    await ticks(20)
  }),

  'a removal is watched for stragglers while the member rests': fleetAtRest(async (race) => {
    race.fleet.selectAllBut('m1')
    await race.ticks(20)
  }, deployFleet),

  'two members read their hub': fleetAtRest(async ({ sim, proxies }) => {
    const selectors = [...proxies.hub.streams].map(({ target }) => target.labelSelector)
    if (selectors.some((selector) => /m1|m2/.test(selector)))
      sim.fail('restless', `each member has watches of its own: ${selectors}`)
  }),
}
