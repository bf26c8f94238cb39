import { fleetHub } from '../../../src/controllers/fleet-hub/index.ts'
import { fleetMember } from '../../../src/controllers/fleet-member/index.ts'
import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { CONTROLLER_REVISIONS } from '../../../src/kube/resources.ts'
import { EPOCH } from '../../fake/clock.ts'
import { later } from '../kubelet.ts'
import { comeToRest } from '../rest.ts'
import { Simulation } from '../simulation.ts'

export const DEPLOYMENTS = {
  group: 'apps',
  version: 'v1',
  kind: 'Deployment',
  plural: 'deployments',
}
export const WEB = { name: 'web' }
const WORKLOAD = { namespace: 'default', name: 'web' }
export const TIMEOUTS = {
  progressDeadlineSeconds: 90,
  deletionTimeoutSeconds: 30,
  unreachableTimeoutSeconds: 60,
}

export const imageOf = (deployment) => deployment.spec.template.spec.containers[0].image
export const isUp = ({ metadata, status }) =>
  status?.observedGeneration === metadata.generation && status.availableReplicas === 1

const manifestsOf = (image) => [
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: WORKLOAD,
    spec: { template: { spec: { containers: [{ image }] } } },
  },
]

/** A hub, and members named `m1` and up, each with a stand-in for the Deployment controller. */
function deployClusters(sim, size, settings) {
  const members = Array.from({ length: size }, (_, index) => `m${index + 1}`)
  const stores = sim.deploy({
    ...settings,
    controllers: [fleetHub, fleetMember],
    clusters: [{ name: 'hub' }, ...members.map((name) => ({ name, hub: 'hub' }))],
    resources: [ROLLOUTS, BINDINGS, CONTROLLER_REVISIONS, DEPLOYMENTS],
  })
  const { hub } = stores
  const fleet = {
    hub,
    members,
    /** Clusters in which no image works, and those that do not answer even after the storm. */
    sick: new Set(),
    dead: new Set(),
    rollout: () => hub.get(ROLLOUTS, WEB),
    edit: (spec) => fleet.rollout() && hub.patch(ROLLOUTS, WEB, { spec }),
    release: (image) => fleet.edit({ manifests: manifestsOf(image) }),
    selectAllBut(...values) {
      const others = { key: 'kube-headroom.dev/cluster', operator: 'NotIn', values }
      fleet.edit({ clusterSelector: values.length > 0 ? { matchExpressions: [others] } : null })
    },
    bindingOf: (member) => hub.get(BINDINGS, { name: `web.${member}` }),
    workloadOf: (member) => stores[member].get(DEPLOYMENTS, WORKLOAD),
    report(member) {
      const workload = fleet.workloadOf(member)
      if (!workload) return
      const ready = Number(!imageOf(workload).includes('crash') && !fleet.sick.has(member))
      stores[member].setStatus(DEPLOYMENTS, WORKLOAD, {
        observedGeneration: workload.metadata.generation,
        replicas: 1,
        updatedReplicas: 1,
        availableReplicas: ready,
      })
    },
  }
  const slowest = sim.random.pick([100, 3000])
  for (const member of members) {
    stores[member].observe([DEPLOYMENTS], ({ after, by }) => {
      if (!after || !by) return
      const delay = sim.random.between(50, slowest)
      later(sim, stores[member], DEPLOYMENTS, after, delay, () => fleet.report(member))
    })
  }
  return fleet
}

const settled = new Map()

/** The stores of a fleet to which Headroom itself rolled out `v1`, a day before any schedule. */
async function settle(size, numberOfClusters) {
  const sim = new Simulation(0)
  sim.clock.now = EPOCH - 86_400_000
  const spec = { manifests: manifestsOf('v1'), numberOfClusters, strategy: TIMEOUTS }
  deployClusters(sim, size, {}).hub.create(ROLLOUTS, { metadata: WEB, spec })
  await comeToRest(sim)
  return sim.stores
}

/** A fleet with the rollout `web` complete on `v1`. */
export async function deployFleet(sim, { size, numberOfClusters = undefined, ...settings }) {
  const key = `${size} ${numberOfClusters}`
  if (!settled.has(key)) settled.set(key, await settle(size, numberOfClusters))
  const fleet = deployClusters(sim, size, settings)
  for (const store of Object.values(settled.get(key))) sim.stores[store.name].restore(store.history)
  return fleet
}
