import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { LEASES } from '../../../src/kube/resources.ts'
import { auditBudget, checkRest, DRIFT } from '../oracle.ts'
import { comeToRest } from '../rest.ts'
import { DEPLOYMENTS, deployFleet, imageOf, isUp, TIMEOUTS, WEB } from './fleet-clusters.ts'

const BUDGETS = [
  { maxUnavailable: 1, maxSurge: 0 },
  { maxUnavailable: 0, maxSurge: 1 },
  { maxUnavailable: 1, maxSurge: 1 },
]
const CANARY = {
  name: 'canary',
  clusterSelector: { matchLabels: { 'kube-headroom.dev/cluster': 'm1' } },
  soakSeconds: 10,
}

const isWithdrawn = ({ spec }) => Boolean(spec.withdrawnAt)
const stampOf = ({ metadata }) => JSON.parse(metadata.annotations['kube-headroom.dev/placed'])
const reportOf = ({ metadata, status }) =>
  status?.observedGeneration === metadata.generation ? status : {}
const isHealthy = (binding) => !isWithdrawn(binding) && reportOf(binding).state === 'Healthy'
const selectedBy = ({ clusterSelector }, members) =>
  members.filter((name) => !clusterSelector?.matchExpressions[0].values.includes(name))

function viewOf(fleet, now) {
  const rollout = fleet.rollout()
  if (!rollout) return undefined
  const { numberOfClusters, strategy } = rollout.spec
  const { maxUnavailable = 1, maxSurge = 1, maxFailures = 0, stages } = strategy
  const bindings = fleet.hub.list(BINDINGS)
  const live = bindings.filter((binding) => !isWithdrawn(binding))
  const selected = selectedBy(rollout.spec, fleet.members)
  const target = numberOfClusters ?? selected.length
  const isOver = (since, seconds) => now + DRIFT >= Date.parse(since) + seconds * 1000
  const isAbandoned = ({ spec }) => isOver(spec.withdrawnAt, TIMEOUTS.deletionTimeoutSeconds)
  const isSetAside = ({ status }) =>
    status?.state === 'Unreachable' && isOver(status.since, TIMEOUTS.unreachableTimeoutSeconds)
  const hasFailed = (binding) => !isHealthy(binding) && reportOf(binding).state
  const excused =
    live.filter(isSetAside).length +
    Math.min(maxFailures, live.filter(hasFailed).length) +
    bindings.filter((one) => isAbandoned(one) && selected.includes(one.spec.cluster)).length +
    // A cluster that waits for its stage is not missing yet.
    (stages ? selected.filter((name) => !fleet.bindingOf(name)).length : 0)
  const unavailable = Math.max(maxUnavailable, live.length > target && maxSurge ? 0 : 1)
  const serves = (binding) => isHealthy(binding) || reportOf(binding).occupant?.serving
  return {
    floor: rollout.metadata.deletionTimestamp ? 0 : target - unavailable - excused,
    ceiling: target + maxSurge,
    members: bindings.map((binding) => ({
      id: binding.spec.cluster,
      counts: !isAbandoned(binding),
      availableAt: !isWithdrawn(binding) && serves(binding) ? 0 : undefined,
    })),
  }
}

/**
 * The budget is audited on the hub's bindings. That it holds in the clusters too follows from the
 * rest: a workload is disturbed only while its binding does not count as healthy, a binding is
 * called healthy only for a generation that was, and no workload goes back a generation.
 */
export function auditFleet(sim, fleet) {
  const isMove = ({ before, after }) => before?.metadata.generation !== after?.metadata.generation
  auditBudget(sim, fleet.hub, [ROLLOUTS, BINDINGS], () => viewOf(fleet, sim.clock.now), isMove)

  const served = new Set()
  for (const member of fleet.members) {
    sim.stores[member].observe([DEPLOYMENTS], ({ before, after, by }) => {
      for (const workload of [before, after])
        if (workload && isUp(workload)) served.add(`${member} ${stampOf(workload).content}`)
      if (!by || !before) return
      const [was, is, binding] = [stampOf(before), after && stampOf(after), fleet.bindingOf(member)]
      if (is?.binding === was.binding && is.generation < was.generation)
        sim.fail('backwards', `#${by.id} took ${member} back to ${imageOf(after)}`)
      const isDisturbed = isUp(before) && !(after && isUp(after))
      if (isDisturbed && binding && isHealthy(binding))
        sim.fail('floor', `#${by.id} disturbed ${member}, which the hub counts as available`)
    })
  }
  fleet.hub.observe([BINDINGS], ({ before, after, by }) => {
    if (!by || !after || !isHealthy(after) || isHealthy(before)) return
    const { cluster, revision } = after.spec
    const workload = fleet.workloadOf(cluster)
    const isServing = workload && isUp(workload) && stampOf(workload).content === revision
    if (!isServing && !served.has(`${cluster} ${revision}`))
      sim.fail('floor', `#${by.id} called ${cluster} healthy on ${revision}, which it never was`)
  })
}

export async function fleetWorld(sim) {
  const { random, clock } = sim
  const size = sim.isLarge ? 3 : 2
  const fleet = await deployFleet(sim, {
    size,
    numberOfClusters: random.pick([undefined, size - 1]),
  })
  const strategy = {
    ...random.pick(BUDGETS),
    maxFailures: random.pick([0, 0, 1]),
    stages: sim.isLarge && random.chance(0.3) ? [CANARY] : undefined,
  }
  fleet.edit({ strategy, deletionPolicy: random.pick(['Orphan', 'Delete']) })
  const { deletionPolicy } = fleet.rollout().spec
  auditFleet(sim, fleet)

  let releases = 1
  const release = () => fleet.release(`v${++releases}${random.pick(['', '', '', '-crash'])}`)
  const onMember = (action) => () => action(random.pick(fleet.members))
  const perhapsLater = (action) =>
    random.chance(0.7) && clock.after(random.between(0, 9000), action)
  const deselect = onMember((member) => {
    fleet.selectAllBut(member)
    perhapsLater(() => fleet.selectAllBut())
  })
  return {
    release: () => (random.chance(0.75) ? release() : deselect()),
    disturbances: {
      release,
      'roll back': () => fleet.release('v1'),
      'a cluster is deselected': deselect,
      'change the budget': () => fleet.edit({ strategy: random.pick(BUDGETS) }),
      scale: () => fleet.edit({ numberOfClusters: random.between(1, size) }),
      pause: () => [
        fleet.edit({ paused: true }),
        perhapsLater(() => fleet.edit({ paused: false })),
      ],
      'the rollout is deleted': () => fleet.rollout() && fleet.hub.delete(ROLLOUTS, WEB),
      'a workload crashes': onMember((member) => [fleet.sick.add(member), fleet.report(member)]),
      'a cluster dies': onMember((member) => [fleet.dead.add(member), sim.unreachable.add(member)]),
    },
    calm() {
      sim.unreachable = new Set(fleet.dead)
    },
    async checkRest() {
      checkFleet(sim, fleet, deletionPolicy)
      if (fleet.dead.size === 0) return
      sim.note?.('world: the dead clusters return')
      fleet.dead.clear()
      sim.unreachable.clear()
      await comeToRest(sim)
      checkFleet(sim, fleet, deletionPolicy)
    },
  }
}

export function checkFleet(sim, fleet, deletionPolicy) {
  const rollout = fleet.rollout()
  const reachable = fleet.members.filter((member) => !fleet.dead.has(member))
  for (const member of reachable) {
    const workload = fleet.workloadOf(member)
    const isOrphan = !rollout && deletionPolicy === 'Orphan' && !workload?.metadata.labels
    if (workload && !fleet.bindingOf(member) && !isOrphan)
      sim.fail('leftover', `${member} has the workload and no binding`)
  }
  for (const { metadata } of fleet.hub.list(LEASES)) {
    const cluster = metadata.labels?.['kube-headroom.dev/cluster']
    if (reachable.includes(cluster))
      sim.fail('leftover', `the hub keeps a tombstone for ${cluster}`)
  }
  const bound = fleet.members.filter(fleet.bindingOf)
  if (!rollout) return bound[0] && sim.fail('leftover', `${bound[0]} keeps its binding`)

  const { manifests, numberOfClusters, paused, strategy } = rollout.spec
  const selected = selectedBy(rollout.spec, fleet.members)
  const target = numberOfClusters ?? selected.length
  const image = imageOf(manifests[0])
  const workloads = bound.map(fleet.workloadOf)
  const updated = workloads.filter((one) => one && isUp(one) && imageOf(one) === image)
  checkRest(sim, 'web', {
    isDone:
      !rollout.metadata.deletionTimestamp &&
      bound.length === target &&
      bound.every((member) => selected.includes(member)) &&
      updated.length >= target - (strategy.maxFailures ?? 0),
    excuse:
      paused ||
      image.includes('crash') ||
      selected.length < target ||
      bound.some((member) => fleet.sick.has(member) || fleet.dead.has(member)) ||
      (strategy.stages && !bound.includes('m1')),
  })
}
