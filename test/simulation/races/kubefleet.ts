/** Clusters that may still serve, whatever their bindings say, and clusters that are known not to. */
import { checkPlacement, checkPromptRepair, deployPlacement } from '../worlds/kubefleet.ts'

const deploy = (sim, settings = { 'max-unavailable': 1 }) =>
  deployPlacement(sim, { size: 3, settings, subrequests: 10_000 })

const fixFollows = (fate) => async (sim) => {
  const hub = deploy(sim)
  hub.spoil(fate)
  await sim.clock.run(60_000)
  hub.release()
  return () => checkPlacement(sim, hub)
}

export const KUBEFLEET_RACES = {
  'a fix follows an override that failed for every cluster': fixFollows('has a bad override'),
  'a fix follows a snapshot that no cluster got to apply': fixFollows('is never applied'),

  'a fix follows a snapshot that every cluster failed to apply': async (sim) => {
    const hub = deploy(sim)
    hub.spoil('is half applied')
    hub.release()
    checkPromptRepair(sim, hub)
    return () => checkPlacement(sim, hub)
  },

  'a cluster is dropped and falls silent, and so does its replacement': async (sim) => {
    const hub = deploy(sim, { 'max-unavailable': 0, 'max-surge': 1 })
    hub.dead.add('c0')
    hub.dead.add('c3')
    hub.unschedule(hub.picked()[0])
    hub.schedule()
    return () => checkPlacement(sim, hub)
  },

  'a fix follows a failed override on a placement that is short of clusters': async (sim) => {
    const hub = deploy(sim)
    hub.spoil('has a bad override')
    hub.store.delete(hub.bindings, hub.picked()[0].metadata)
    await sim.clock.run(60_000)
    hub.release()
    return () => checkPlacement(sim, hub)
  },
}
