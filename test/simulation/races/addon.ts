/** Hooks, Jobs, variables and dependencies, over two clusters that run the add-on. */
import { ROLLOUTS } from '../../../src/fleet/schema.ts'
import { raiseObstacle } from '../obstacles.ts'
import { comeToRest } from '../rest.ts'
import { outlastObstacle } from '../stall.ts'
import { deployInstalled } from '../worlds/addon.ts'
import { AddOn, JOBS, SETTINGS } from '../worlds/addon-clusters.ts'
import { auditAddOn, checkAddOn } from '../worlds/addon-oracle.ts'
import { CONFIG_MAPS } from '../worlds/fleet-clusters.ts'
import { answeredAfter, dies } from './script.ts'

const CREATE = /PATCH m\d.*jobs\/migrate/
const ANNOUNCE = { namespace: 'default', name: 'announce' }

/** `everywhere` is a pass of the hub and then one of each member, which have time for a Job to end. */
const over = (play) => async (sim, controls) => {
  const addOn = await deployInstalled(sim, 2, { subrequests: 10_000 })
  const everywhere = async (times = 1) => {
    for (let round = 0; round < times; round++)
      for (const cluster of ['hub', ...addOn.members]) await controls.pass(1100, { cluster })
  }
  await play({ ...controls, sim, addOn, everywhere })
  return () => checkAddOn(sim, addOn)
}

/** A fix follows this bad release, when the cluster that met it has lost its variable. */
const fixWithoutVariable = (image) =>
  over(async ({ sim, addOn }) => {
    addOn.release(image)
    await comeToRest(sim)
    addOn.setRegion(['m1'], undefined)
    addOn.release('v3')
    await comeToRest(sim)
    const { remedies } = sim.ledgers.get('web')
    if (!remedies.some(({ action }) => action === 'SetVariable'))
      sim.fail('way out', 'nothing says to set the variable')
  })

function block(sim, obstacle, plural) {
  raiseObstacle(sim, obstacle, { cluster: 'm1', method: 'PATCH', path: `/api/v1/${plural}/a` })
  return outlastObstacle(sim)
}

export const ADDON_RACES = {
  "an add-on's pre hook fails": over(({ addOn }) => addOn.release('v2-unmigratable')),
  "an add-on's workload never serves": over(({ addOn }) => addOn.release('v2-crash')),
  'a dry run refuses one object of an add-on': over(({ addOn }) => addOn.release('v2-refused')),
  'an add-on brings a Job whose TTL is 0': (sim) => {
    const addOn = new AddOn(sim, 2, { subrequests: 10_000 })
    auditAddOn(sim, addOn)
    addOn.install()
    return () => checkAddOn(sim, addOn)
  },

  'an add-on is released while its dependency is paused': over(async ({ addOn, everywhere }) => {
    const pause = (paused) => addOn.hub.patch(ROLLOUTS, { name: 'base' }, { spec: { paused } })
    pause(true)
    addOn.releaseBase()
    addOn.release('v2')
    await everywhere()
    pause(false)
  }),

  'a variable is unset for a cluster that is in the middle of a release': over(async (race) => {
    const { addOn } = race
    addOn.release('v2-crash')
    await race.everywhere(2)
    addOn.setRegion(
      addOn.members.filter((member) => !addOn.serving.has(member)),
      undefined,
    )
    await race.pass()
  }),

  'a cluster whose hook has failed lacks a variable for the fix':
    fixWithoutVariable('v2-unmigratable'),
  'a cluster that has refused a release lacks a variable for the fix':
    fixWithoutVariable('v2-refused'),

  'one dry run is refused while another keeps failing': over(({ sim, addOn }) => {
    addOn.release('v2-refused')
    return block(sim, 'broken webhook', 'jobs')
  }),

  'a healthy cluster cannot write its inventory': over(async ({ sim, addOn, everywhere }) => {
    addOn.release('v2')
    const hasRun = () => addOn.achieved.has('m1 web v2') && addOn.stores.m1.get(JOBS, ANNOUNCE)
    while (!hasRun()) await everywhere()
    await block(sim, 'full database', 'leases')
  }),

  'an edited object is deleted between its list and its read': over(async (race) => {
    const store = race.addOn.stores.m1
    store.patch(CONFIG_MAPS, SETTINGS, { data: { image: 'by-hand' } })
    race.next(/GET m1\/default\/jobs/, answeredAfter(1000))
    await race.pass(500, { cluster: 'm1' })
    store.delete(CONFIG_MAPS, SETTINGS)
  }),

  "a Job's create lands after another pass has run that Job": over(async (race) => {
    race.addOn.release('v2')
    race.next(CREATE, dies(25_000))
    await race.everywhere(7)
  }),

  "a Job's create lands after that Job has been run and is due to be replaced": over(
    async (race) => {
      race.addOn.release('v2-unmigratable')
      race.next(CREATE, dies(25_000))
      await race.everywhere(4)
      race.addOn.release('v3')
      // Where the old Job is deleted at once, its name is then free when the create lands.
      race.next(CREATE, dies())
      await race.everywhere()
      await race.pass(20_000)
      await race.pass(120_000)
      await race.everywhere(2)
    },
  ),
}
