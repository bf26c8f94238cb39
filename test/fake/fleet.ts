/** A hub and its member clusters, with one FleetRollout named `web`. */
import { BINDINGS, ROLLOUTS } from '../../src/fleet/schema.ts'
import { configMap } from '../rig/fleet.ts'
import { createClusters } from './cluster.ts'

const MOST_WAVES = 50

export const release = (value) => ({ manifests: [configMap('default', 'app', { value })] })

export class Fleet {
  /** `labelsByCluster` names the members. `settings` add to the configuration. */
  constructor(labelsByCluster, spec, settings = {}) {
    const listed = Object.entries(labelsByCluster).map(([name, labels]) => ({
      name,
      labels,
      hub: 'hub',
    }))
    const { hub, ...members } = createClusters({
      ...settings,
      controller: 'fleet',
      resources: [ROLLOUTS, BINDINGS],
      clusters: [{ name: 'hub' }, ...listed],
    })
    this.hub = hub
    this.members = members
    this.create({ ...release('v1'), ...spec })
  }

  create(spec, name = 'web') {
    const apiVersion = 'kube-headroom.dev/v1alpha1'
    this.hub.add({ apiVersion, kind: 'FleetRollout', metadata: { name }, spec })
  }

  get rollout() {
    return this.hub.get('FleetRollout', 'web')
  }

  ledger = () => this.hub.ledger('web')
  edit = (spec) => this.hub.edit('FleetRollout', 'web', { spec })
  annotate = (annotations) => this.hub.edit('FleetRollout', 'web', { metadata: { annotations } })
  bound = () => this.hub.all('FleetBinding').map(({ spec }) => spec.cluster)

  approve() {
    const [{ annotation, value }] = this.rollout.status.pendingApprovals
    this.annotate({ [annotation]: value })
  }

  /** What each cluster runs, in one word: `v2 v1 -`. */
  values = () =>
    Object.values(this.members)
      .map((member) => member.get('ConfigMap', 'app')?.data.value ?? '-')
      .join(' ')

  /** Reports for a cluster, in the place of its own pass. */
  report(cluster, state) {
    const { name, generation } = this.hub.get('FleetBinding', `web.${cluster}`).metadata
    const status = { state, observedGeneration: generation, since: this.hub.inSeconds(0) }
    this.hub.edit('FleetBinding', name, { status })
  }

  /** The hub's passes and then each member's. Resolves to the clusters that the hub moved. */
  async wave() {
    const { notified } = await this.hub.drain()
    for (const member of Object.values(this.members)) await member.drain()
    return notified
  }

  /** Runs waves until two in a row move nothing, and resolves to how many clusters each moved. */
  async settle() {
    const sizes = []
    for (let quiet = 0; quiet < 2; ) {
      if (sizes.length === MOST_WAVES) throw new Error('the fleet never comes to rest')
      const { length } = await this.wave()
      quiet = length > 0 ? 0 : quiet + 1
      if (length > 0) sizes.push(length)
    }
    return sizes
  }
}

/** A settled fleet of unlabelled clusters, named a, b, c and so on. */
export async function settledFleet(size, spec = {}) {
  const names = [...'abcdefghij'].slice(0, size)
  const fleet = new Fleet(Object.fromEntries(names.map((name) => [name, {}])), spec)
  await fleet.settle()
  return fleet
}
