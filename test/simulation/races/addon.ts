/** Hooks, Jobs, variables and dependencies, over two clusters that run the add-on. */
import { ROLLOUTS } from '../../../src/fleet/schema.ts'
import { deployInstalled } from '../worlds/addon.ts'
import { AddOn } from '../worlds/addon-clusters.ts'
import { auditAddOn, checkAddOn } from '../worlds/addon-oracle.ts'
import { dies } from './script.ts'

const CREATE = /PATCH m\d.*jobs\/migrate/

/** `everywhere` is a pass of the hub and then one of each member, which have time for a Job to end. */
const over = (play) => async (sim, controls) => {
  const addOn = await deployInstalled(sim, 2, { subrequests: 10_000 })
  const everywhere = async (times = 1) => {
    for (let round = 0; round < times; round++)
      for (const cluster of ['hub', ...addOn.members]) await controls.pass(1100, { cluster })
  }
  await play({ ...controls, addOn, everywhere })
  return () => checkAddOn(sim, addOn)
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
