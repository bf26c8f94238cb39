/** Obstacles and stray answers at chosen moments, which seeded schedules meet too seldom. */
import { startKubelet } from '../kubelet.ts'
import { raiseObstacle } from '../obstacles.ts'
import { comeToRest } from '../rest.ts'
import { outlastObstacle } from '../stall.ts'
import { addCloneSet, checkCloneSet, deployCloneSets } from '../worlds/cloneset.ts'
import { checkSandboxes, deploySandboxes, startNeighbours } from '../worlds/sandbox-disruption.ts'

const failsWith = (failure) => ({ lands: [], failure, wait: 1 })

/** `request` is a method and a resource, as in `PATCH clonesets/web/status`. */
function block(sim, obstacle, request) {
  const [method, resource] = request.split(' ')
  raiseObstacle(sim, obstacle, { cluster: 'main', method, path: `/api/v1/${resource}` })
  return outlastObstacle(sim)
}

/** A race over a CloneSet of two, with a release to roll. */
const overSet =
  (play, spec = {}) =>
  async (sim, controls) => {
    const store = deployCloneSets(sim, { subrequests: 10_000 })
    const rolling = { maxUnavailable: 1, maxSurge: 0 }
    const web = addCloneSet(sim, store, 'web', { replicas: 2, rolling, ...spec })
    startKubelet(sim, store, { slowest: 50, lingering: 0 })
    web.release('v2')
    await play({ ...controls, sim, web })
    return () => checkCloneSet(sim, web)
  }

/** A race over a namespace with one protected sandbox, on node `a`. */
const overSandbox = (play) => async (sim, controls) => {
  const site = deploySandboxes(sim, { subrequests: 10_000 })
  site.addClaim('one', 'a')
  startNeighbours(sim, site)
  await comeToRest(sim)
  sim.delivers = () => false
  await play({ ...controls, sim, site })
  return () => checkSandboxes(sim, site)
}

export const OBSTACLE_RACES = {
  'one list meets a single 500': overSet(async ({ sim, web, next, pass }) => {
    next(/GET .*pods/, failsWith(500))
    await pass(5000)
    if (web.pods().every(({ spec }) => spec.containers[0].image === 'v1'))
      sim.fail('hasty', 'one 500 ended the pass')
  }),

  'creates meet a 500 for a few seconds': overSet(async ({ sim, next, pass }) => {
    sim.patientUntil = Infinity
    for (const _ of [1, 2, 3]) next(/POST .*pods/, failsWith(500))
    await pass(5000)
  }),

  'every delete of a pod meets a 500': overSet(async ({ sim }) => {
    await block(sim, 'broken webhook', 'DELETE pods')
    const { available } = sim.ledgers.get('web').figures
    if (available !== 2) sim.fail('cause', `both pods serve, and the ledger counts ${available}`)
  }),

  'every create of a pod meets a 500': overSet(async ({ sim }) => {
    // The second time, the backoff has grown longer than a reserved move lasts.
    for (const _ of [1, 2]) await block(sim, 'broken webhook', 'POST pods')
  }),

  'a policy keeps every pod from being deleted': overSet(({ sim }) =>
    block(sim, 'policy', 'DELETE pods/a'),
  ),

  'a status cannot be written': overSet(({ sim }) =>
    block(sim, 'broken webhook', 'PATCH clonesets/web/status'),
  ),

  'a lasting error follows another': overSet(async ({ sim, next, pass }) => {
    for (const _ of [1, 2, 3]) next(/POST .*controllerrevisions/, failsWith(500))
    await pass(5000)
    await block(sim, 'broken webhook', 'POST controllerrevisions')
  }),

  'one refusal follows another': overSet(async ({ sim, next, pass }) => {
    next(/POST .*controllerrevisions/, failsWith(403))
    await pass()
    await block(sim, 'quota', 'POST controllerrevisions')
  }),

  'a set that has failed cannot bring its capacity back': overSet(
    async ({ sim, web }) => {
      web.release('v2-crash')
      await comeToRest(sim)
      web.edit({ replicas: 4 })
      await block(sim, 'quota', 'POST pods')
    },
    { progressDeadlineSeconds: 15 },
  ),

  'a set is given two bad releases while it has no pods': overSet(async ({ sim, web }) => {
    await comeToRest(sim)
    const { currentRevision } = web.get().status
    web.edit({ replicas: 0 })
    for (const image of ['v3-crash', 'v4-crash']) {
      web.release(image)
      await comeToRest(sim)
    }
    if (web.get().status.currentRevision !== currentRevision)
      sim.fail('way out', 'an undo would return to a revision that never ran')
  }),

  "Kruise's Lease cannot be read": overSet(({ sim }) =>
    block(sim, 'missing right', 'GET leases/a'),
  ),

  'a gateway answers a list of claims with a 404': overSandbox(async ({ next, pass }) => {
    next(/GET main\/sandboxclaims/, failsWith('gateway'))
    await pass(5000)
  }),

  'pods cannot be listed in a protected namespace': overSandbox(({ sim }) =>
    block(sim, 'missing right', 'GET pods'),
  ),

  'a policy refuses the release of a sandbox that has been warned': overSandbox(async (race) => {
    race.site.cordon('a', true)
    await race.pass()
    await block(race.sim, 'policy', 'PATCH sandboxclaims/one')
  }),
}
