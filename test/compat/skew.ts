/** A fleet is not upgraded at once, so a Worker meets CRDs, RBAC and proxies of another version. */
import { afterAll, beforeAll, test } from 'vitest'
import { SET_UP_TIMEOUT, startFleet } from './fleet.ts'
import { defineRollouts, inEach, ROLLOUT_NAMES } from './rollouts.ts'

/** Deploys a fleet for the enclosing suite, and tests that each controller finishes a rollout in it. */
export function testRollouts({ worker, clusters }) {
  const deployed = { fleet: undefined }
  let rollouts
  let halfway

  beforeAll(async () => {
    const fleet = await startFleet()
    deployed.fleet = fleet
    await fleet.applyManifests(clusters)
    await fleet.useProxy(clusters)
    await Promise.all([fleet.thaw(), fleet.startWorker(worker)])
    rollouts = defineRollouts(fleet, worker)
    await inEach(rollouts, 'settle')
    fleet.freeze()
    await inEach(rollouts, 'begin')
    halfway = await inEach(rollouts, 'read')
    await fleet.thaw()
  }, SET_UP_TIMEOUT)

  afterAll(() => deployed.fleet?.stop())

  test.concurrent.for(ROLLOUT_NAMES)('%s finishes within budget', (name) =>
    rollouts[name].finish(halfway[name]),
  )

  return deployed
}
