/** An add-on with hooks, a Job, a variable and a dependency, and the things that its operators do. */
import { comeToRest } from '../rest.ts'
import { createEarlierSimulation } from '../simulation.ts'
import { AddOn, SETTINGS } from './addon-clusters.ts'
import { auditAddOn, checkAddOn } from './addon-oracle.ts'
import { CONFIG_MAPS } from './fleet-clusters.ts'

const IMAGES = [...Array(6).fill(''), '-crash', '-unmigratable', '-refused']

const histories = new Map()

/** An audited fleet, in which Headroom installed the add-on a day before the schedule. */
export async function deployInstalled(sim, size, settings = {}) {
  if (!histories.has(size)) {
    const earlier = createEarlierSimulation()
    histories.set(size, new AddOn(earlier, size, { subrequests: 10_000 }))
    histories.get(size).install()
    await comeToRest(earlier)
    if (earlier.failure) throw new Error(earlier.failure.message)
  }
  const { stores, serving, achieved, needs, baseVersion } = histories.get(size)
  const addOn = new AddOn(sim, size, settings)
  for (const store of Object.values(stores)) sim.stores[store.name].restore(store.history)
  Object.assign(addOn, structuredClone({ serving, achieved, needs, baseVersion }))
  auditAddOn(sim, addOn)
  return addOn
}

export async function addOnWorld(sim) {
  const { random } = sim
  const size = sim.isLarge ? 3 : 2
  const isInstalled = random.chance(0.8)
  const addOn = isInstalled ? await deployInstalled(sim, size) : new AddOn(sim, size)
  if (!isInstalled) auditAddOn(sim, addOn)
  const { members } = addOn

  let changes = 1
  const draw = () => `v${++changes}${random.pick(IMAGES)}`
  const releases = {
    release: () => addOn.release(draw()),
    'release a new Job': () => addOn.release(draw(), `seed${changes}`),
    'release with its dependency': () => [addOn.releaseBase(), addOn.release(draw())],
    'change a variable everywhere': () => addOn.setRegion(members, `r${++changes}`),
  }
  const editSettings = () => {
    const store = addOn.stores[random.pick(members)]
    if (store.get(CONFIG_MAPS, SETTINGS))
      store.patch(CONFIG_MAPS, SETTINGS, { data: { image: 'by-hand' } })
  }
  return {
    release: () => (isInstalled ? random.pick(Object.values(releases))() : addOn.install()),
    disturbances: {
      ...releases,
      undo: () => addOn.undo(),
      'change a variable in one cluster': () =>
        addOn.setRegion([random.pick(members)], `r${++changes}`),
      'unset a variable': () => addOn.setRegion([random.pick(members)], undefined),
      'edit by hand': editSettings,
      'edit by hand, with a warning': () => [addOn.edit({ drift: 'Warn' }), editSettings()],
    },
    waysOut: {
      RollBack: ({ command }) => void (command === 'headroom undo web' && addOn.undo()),
      ReleaseFix: () => void addOn.release(`v${++changes}`),
      SetVariable: ({ member }) => void addOn.setRegion([member], `r${++changes}`),
      RemoveCause() {
        addOn.hasPolicy = false
      },
      // The fleet's own world follows these, and its floor allows for them.
      RaiseMaxFailures: () => false,
      RaiseMaxUnavailable: () => false,
      RepairMember: () => false,
      Upgrade: () => false,
    },
    checkRest: () => checkAddOn(sim, addOn),
  }
}
