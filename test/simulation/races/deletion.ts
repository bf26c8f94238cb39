import { sandboxUpdate } from '../../../src/controllers/sandbox-update/index.ts'
import { OUR_OPS as OPS, SANDBOXES } from '../../../src/controllers/sandbox-update/schema.ts'
import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { LEASES } from '../../../src/kube/resources.ts'
import { withImage } from '../../rig/sandbox-updates.ts'
import { comeToRest } from '../rest.ts'
import { deployFleet, WEB } from '../worlds/fleet-clusters.ts'
import { checkFleet } from '../worlds/fleet-rest.ts'
import { checkOps, startSandboxController } from '../worlds/sandbox-update.ts'
import { answeredAfter, dies, landsAfter, REFUSED } from './script.ts'

const ONE = { namespace: 'agents', name: 'one' }

/** A new op over one running sandbox. */
async function deployOp(sim) {
  const { main: store } = sim.deploy({
    controllers: [sandboxUpdate],
    clusters: [{ name: 'main' }],
    resources: [OPS, SANDBOXES],
    subrequests: 10_000,
  })
  startSandboxController(sim, store)
  store.create(SANDBOXES, { metadata: ONE, spec: { template: withImage('v1') } })
  await sim.clock.run()
  store.create(OPS, { metadata: ONE, spec: { selector: {}, patch: withImage('v2') } })
  return store
}

/** An op is deleted, and finalized by another pass, while this write of the first pass is on its way. */
const deletedDuring =
  (write) =>
  async (sim, { next, pass }) => {
    const store = await deployOp(sim)
    next(write, landsAfter(2000))
    await pass()
    store.delete(OPS, ONE)
    await pass()
    return () => checkOps(sim, store, new Set())
  }

const collectGarbage = (store) => {
  for (const { metadata } of store.list(LEASES)) store.delete(LEASES, metadata)
}

export const DELETION_RACES = {
  'an op is deleted while a reservation is on its way': deletedDuring(/PATCH .*leases/),

  'an op is deleted while a reservation is on its way, and its Lease cannot be closed': async (
    sim,
    { next, pass },
  ) => {
    const store = await deployOp(sim)
    next(/PATCH .*leases/, landsAfter(2000))
    await pass()
    store.delete(OPS, ONE)
    next(/PATCH .*leases/, REFUSED)
    await pass()
    return () => checkOps(sim, store, new Set())
  },

  'an op and its Lease are gone when the first reservation arrives': async (sim, race) => {
    const store = await deployOp(sim)
    race.next(/POST .*leases/, landsAfter(2000))
    await race.pass()
    store.delete(OPS, ONE)
    // With no Lease to wait on, the finalizer goes at once.
    race.next(/POST .*leases/, REFUSED)
    await race.pass()
    return () => checkOps(sim, store, new Set())
  },

  'an op is deleted in the foreground while a move is on its way': async (sim, { next, pass }) => {
    const store = await deployOp(sim)
    const setFinalizers = (change) => {
      const { finalizers } = store.get(OPS, ONE).metadata
      store.patch(OPS, ONE, { metadata: { finalizers: change(finalizers) } })
    }
    next(/PATCH .*sandboxes/, dies(20_000))
    await pass()
    setFinalizers((names) => [...names, 'foregroundDeletion'])
    store.delete(OPS, ONE)
    collectGarbage(store)
    await pass()
    setFinalizers((names) => names.filter((name) => name !== 'foregroundDeletion'))
    await pass()
    return () => checkOps(sim, store, new Set())
  },

  'a rollout with no cluster is deleted while a reservation for one is on its way': async (
    sim,
    race,
  ) => {
    const fleet = await deployFleet(sim, { size: 2, numberOfClusters: 0, subrequests: 10_000 })
    fleet.edit({ numberOfClusters: 1 })
    race.next(/POST .*leases/, landsAfter(2000))
    await race.pass()
    fleet.hub.delete(ROLLOUTS, WEB)
    await race.pass()
    return () => checkFleet(sim, fleet, 'Orphan')
  },

  'a rollout is deleted while its first inventory is on its way': async (sim, { next, pass }) => {
    const fleet = await deployFleet(sim, { size: 1, numberOfClusters: 0, subrequests: 10_000 })
    fleet.edit({ numberOfClusters: 1, deletionPolicy: 'Delete' })
    await pass()
    next(/POST m1.*leases/, landsAfter(2000))
    await pass(200, { cluster: 'm1' })
    fleet.hub.delete(ROLLOUTS, WEB)
    for (const cluster of ['hub', 'm1', 'hub']) await pass(200, { cluster })
    return () => checkFleet(sim, fleet, 'Delete')
  },

  'a binding is deleted by hand halfway through a removal': async (sim, { next, pass }) => {
    const fleet = await deployFleet(sim, { size: 1, subrequests: 10_000 })
    fleet.edit({ deletionPolicy: 'Delete' })
    fleet.hub.delete(ROLLOUTS, WEB)
    await pass()
    next(/DELETE m1.*deployments/, dies())
    await pass(200, { cluster: 'm1' })
    fleet.hub.delete(BINDINGS, fleet.bindingOf('m1').metadata)
    await pass()
    return () => checkFleet(sim, fleet, 'Delete')
  },

  'an op is deleted in a slow cluster that refuses it a Lease': async (sim, { next, pass }) => {
    const store = await deployOp(sim)
    await comeToRest(sim)
    store.delete(OPS, ONE)
    store.delete(SANDBOXES, ONE)
    collectGarbage(store)
    next(/POST .*leases/, REFUSED)
    // Each snapshot is stale when it ends, and the second ends past the pass's deadline.
    for (const _ of [1, 2]) next(/GET .*sandboxes/, answeredAfter(11_000))
    await pass(60_000)
    if (store.get(OPS, ONE)) sim.fail('stuck', 'the op keeps its finalizer')
  },
}
