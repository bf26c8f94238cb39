/** A proxy's cache of pods that is out of date, in each way that it can be. */
import { PODS } from '../../../src/kube/resources.ts'
import { Caches } from '../caches.ts'
import { REQUEST_LIFE } from '../faults.ts'
import { reportPod, startKubelet } from '../kubelet.ts'
import { DRIFT } from '../oracle.ts'
import { addCloneSet, checkCloneSet, deployCloneSets } from '../worlds/cloneset.ts'
import { answeredAfter, landsAfter } from './script.ts'

const CREATE = /POST .*pods/

/**
 * Three pods with one slot, the last of them just added. One proxy relays every write. The other
 * answers every list, from a watch that stalls as soon as it has begun.
 */
const withStalledWatch = (play) => async (sim, controls) => {
  const store = deployCloneSets(sim, { subrequests: 10_000 })
  const web = addCloneSet(sim, store, 'web', {
    replicas: 2,
    rolling: { maxUnavailable: 1, maxSurge: 0 },
  })
  startKubelet(sim, store, { slowest: 50, lingering: 0 })
  const caches = new Caches(sim, sim.random, store)
  sim.caches = Object.assign(caches, {
    chooseProxy: () => 0,
    chooseLag: () => Infinity,
    restarts: () => false,
  })
  caches.noteLanded = () => {}
  web.edit({ replicas: 3 })
  await controls.pass()
  await controls.pass()
  /** Edits the spec, and says that it has been seen, as a pass that had no move to make would have. */
  const editQuietly = (spec) => {
    const { metadata } = web.edit(spec)
    store.setStatus(
      store.resources.find(({ kind }) => kind === 'CloneSet'),
      metadata,
      { observedGeneration: metadata.generation },
    )
  }
  await play({ ...controls, sim, store, web, editQuietly })
  return () => checkCloneSet(sim, web)
}

export const CACHE_RACES = {
  'a cache lacks a move that has been released': withStalledWatch(async ({ web, pass }) => {
    web.edit({ replicas: 4 })
    await pass()
    await pass()
  }),

  'a cache lacks a crash from a while ago': withStalledWatch(
    async ({ sim, store, web, pass, editQuietly }) => {
      reportPod(store, web.pods()[0], false, sim.clock.now)
      await sim.clock.run(2500)
      editQuietly({ scaleStrategy: { podsToDelete: [web.pods()[1].metadata.name] } })
      await pass()
      reportPod(store, web.pods()[0], true, sim.clock.now)
    },
  ),

  'a cache lacks what a user did just before an edit': withStalledWatch(
    async ({ sim, store, web, pass }) => {
      const [chosen, ...others] = web.pods().map(({ metadata }) => metadata)
      for (const metadata of others)
        store.patch(PODS, metadata, {
          metadata: { annotations: { 'controller.kubernetes.io/pod-deletion-cost': '9' } },
        })
      store.patch(PODS, chosen, {
        metadata: { annotations: { 'controller.kubernetes.io/pod-deletion-cost': '-9' } },
      })
      const asked = sim.counts['lists from a lagging cache']
      web.edit({ replicas: 2 })
      await pass()
      if (sim.counts['lists from a lagging cache'] !== asked)
        sim.fail('deletion', 'the edit was acted on with pods from before it')
    },
  ),

  'the last pass to release made the earlier move': withStalledWatch(async (race) => {
    const { sim, web, next, pass } = race
    web.edit({ replicas: 4 })
    next(CREATE, answeredAfter(900))
    await pass()
    sim.caches.restart('apps')
    web.edit({ replicas: 5 })
    await pass(900)
    await pass()
  }),

  'the first pass to release made the earlier move': withStalledWatch(async (race) => {
    const { sim, web, next, pass } = race
    web.edit({ replicas: 4 })
    next(CREATE, landsAfter(900))
    await pass()
    web.edit({ replicas: 5 })
    await pass()
    sim.caches.restart('apps')
    await sim.clock.run(900)
    await pass()
  }),

  // The cache is then as fresh as it must be, and the Worker's clock is as far ahead as it may be.
  'a move that was never answered lands just before it lapses': withStalledWatch(async (race) => {
    const { sim, web, next, pass } = race
    web.edit({ replicas: 4 })
    next(CREATE, { lands: [REQUEST_LIFE], failure: 'death', wait: 0 })
    next(/PATCH .*leases/, answeredAfter(4900))
    await pass(200, { skew: -DRIFT })
    race.editQuietly({})
    await sim.clock.run(29_500)
    sim.caches.restart('apps')
    await sim.clock.run(400)
    await pass(200, { skew: DRIFT })
  }),
}
