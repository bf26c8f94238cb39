import { ROLLOUTS } from '../../../src/controllers/fleet/schema.ts'
import { sandboxUpdate } from '../../../src/controllers/sandbox-update/index.ts'
import { OUR_OPS as OPS, SANDBOXES } from '../../../src/controllers/sandbox-update/schema.ts'
import { LEASES } from '../../../src/kube/resources.ts'
import { withImage } from '../../rig/sandbox-updates.ts'
import { checkFleet } from '../worlds/fleet.ts'
import { deployFleet, WEB } from '../worlds/fleet-clusters.ts'
import { checkOps, startSandboxController } from '../worlds/sandbox-update.ts'
import { landsAfter } from './script.ts'

/** An op is deleted, and let go by another pass, while this write of the first pass is on its way. */
const deletedDuring =
  (write, afterwards = undefined) =>
  async (sim, { next, pass }) => {
    const { main: store } = sim.deploy({
      controllers: [sandboxUpdate],
      clusters: [{ name: 'main' }],
      resources: [OPS, SANDBOXES],
      subrequests: 10_000,
    })
    const metadata = { namespace: 'agents', name: 'one' }
    startSandboxController(sim, store)
    store.create(SANDBOXES, { metadata, spec: { template: withImage('v1') } })
    await sim.clock.run()
    store.create(OPS, { metadata, spec: { selector: {}, patch: withImage('v2') } })
    next(write, landsAfter(2000))
    await pass()
    store.delete(OPS, metadata)
    await pass()
    afterwards?.(store)
    return () => checkOps(sim, store, new Set())
  }

const collectGarbage = (store) => {
  for (const { metadata } of store.list(LEASES)) store.delete(LEASES, metadata)
}

export const DELETION_RACES = {
  'an op is deleted while a claim is on its way': deletedDuring(/PATCH .*leases/),

  'an op and its Lease are gone when the first claim arrives': deletedDuring(
    /POST .*leases/,
    collectGarbage,
  ),

  'a rollout with no cluster is deleted while a claim for one is on its way': async (sim, race) => {
    const fleet = await deployFleet(sim, { size: 2, numberOfClusters: 0, subrequests: 10_000 })
    fleet.edit({ numberOfClusters: 1 })
    race.next(/POST .*leases/, landsAfter(2000))
    await race.pass()
    fleet.hub.delete(ROLLOUTS, WEB)
    await race.pass()
    return () => checkFleet(sim, fleet, 'Orphan')
  },
}
