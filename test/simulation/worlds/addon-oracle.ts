/** Holds every write of an add-on to the promises, by what has really run in each member. */
import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { checkRest } from '../oracle.ts'
import { BASE, JOBS, readRegion, SETTINGS } from './addon-clusters.ts'
import { CONFIG_MAPS, DEPLOYMENTS, POLICY, readImage } from './fleet-clusters.ts'

export function auditAddOn(sim, addOn) {
  auditFloor(sim, addOn)
  auditRuns(sim, addOn)
  for (const member of addOn.members) auditOrder(sim, addOn, member)
}

/** Nothing here stops a workload but a release, so the floor has no allowances. */
function auditFloor(sim, addOn) {
  const { members, serving } = addOn
  addOn.onStop = (member, by) => {
    const down = members.filter(
      (one) => one === member || (addOn.workloadOf(one) && !serving.has(one)),
    )
    if (down.length > 1)
      sim.fail('floor', `#${by.id} took down ${member}, so that ${down} are down`)
    else sim.count('take-downs to the floor')
  }
}

/** A Job may run once for each time that a user asks for its version, and a hook once for each move. */
function auditRuns(sim, addOn) {
  const leave = new Map()
  const grant = (run) => leave.set(run, (leave.get(run) ?? 0) + 1)
  addOn.hub.observe([ROLLOUTS], ({ before, after }) => {
    if (after.metadata.name !== 'web') return
    const seed = addOn.wanted('seed', after)
    if (!before || seed !== addOn.wanted('seed', before))
      for (const member of addOn.members) grant(`${member} seed ${seed}`)
  })
  addOn.hub.observe([BINDINGS], ({ before, after }) => {
    if (after?.spec.rollout === 'web' && before?.metadata.generation !== after.metadata.generation)
      for (const hook of ['migrate', 'announce']) grant(`${after.spec.cluster} ${hook}`)
  })
  // A create that the network itself repeats is for the proxy's store of keys to stop, and there is none here.
  sim.onFault = ({ cluster, method, path, body }, fault) => {
    if (fault === 'duplicate' && method === 'PATCH' && /\/jobs\/(?!.*dryRun).*force=/.test(path))
      grant(nameRun(cluster, JSON.parse(body)))
  }
  for (const member of addOn.members)
    addOn.stores[member].observe([JOBS], ({ before, after, by }) => {
      if (before) return
      const run = nameRun(member, after)
      sim.count('Jobs run')
      if (!leave.get(run)) sim.fail('once', `#${by.id} ran ${run} again`)
      leave.set(run, leave.get(run) - 1)
    })
}

function nameRun(member, job) {
  const { name } = job.metadata
  return name === 'seed' ? `${member} seed ${readImage(job)}` : `${member} ${name}`
}

function auditOrder(sim, addOn, member) {
  const store = addOn.stores[member]
  const has = (name, image) => addOn.achieved.has(`${member} ${name} ${image}`)
  store.observe([CONFIG_MAPS, JOBS, DEPLOYMENTS], ({ resource, after, by }) => {
    const name = after?.metadata.name
    if (!by || !after || name === 'base' || name === 'seed') return
    const image = resource === CONFIG_MAPS ? after.data.image : readImage(after)
    const fail = (check, problem) =>
      sim.fail(check, `#${by.id} gave ${member} ${name} of ${image} ${problem}`)
    if (image.includes('refused') && addOn.hasPolicy)
      fail('order', 'though a dry run refuses that release')
    if (name === 'web' && !has('migrate', image)) fail('order', 'before its pre hook had succeeded')
    if (name === 'announce' && !has('web', image)) fail('order', 'before its workload had served')
    if (Number(store.get(CONFIG_MAPS, BASE)?.data.version ?? 0) < addOn.needs.get(image))
      fail('gate', 'ahead of the rollout that it depends on')
  })
}

export function checkAddOn(sim, addOn) {
  const { members, achieved, serving } = addOn
  const image = addOn.wanted('web')
  const isDone = (member) =>
    serving.has(member) &&
    readImage(addOn.workloadOf(member)) === image &&
    readRegion(addOn.workloadOf(member)) === addOn.regionOf(member) &&
    achieved.has(`${member} announce ${image}`) &&
    achieved.has(`${member} seed ${addOn.wanted('seed')}`) &&
    addOn.stores[member].list(JOBS).length === 0 &&
    (addOn.rollout().spec.drift === 'Warn' ||
      addOn.stores[member].get(CONFIG_MAPS, SETTINGS)?.data.image === image)
  const troubles = [
    image.includes('crash') && 'has no ready pod',
    image.includes('unmigratable') && 'Job default/migrate',
    image.includes('refused') && addOn.hasPolicy && POLICY,
    !members.every(addOn.regionOf) && 'cluster.vars.region',
  ].filter(Boolean)
  const said = JSON.stringify(sim.ledgers.get('web')?.holders)
  checkRest(sim, 'web', {
    isDone: members.every(isDone),
    excuse: troubles.some((words) => said.includes(words)),
  })
}
