/** A fleet whose members run one Deployment, `app`, and a stand-in for their Deployment controllers. */
import { configMap, deployment, onClusters } from '../rig/fleet.ts'
import { Fleet } from './fleet.ts'

const DEPLOYMENTS = {
  group: 'apps',
  version: 'v1',
  kind: 'Deployment',
  plural: 'deployments',
  namespaced: true,
}

export const stage = (name, clusters, extra = {}) => ({
  name,
  clusterSelector: onClusters(...clusters),
  ...extra,
})

export class WorkloadFleet extends Fleet {
  /** Images that have no ready pod, anywhere or as `image in cluster`. */
  broken = new Set()
  /** Images of which one more pod is not ready, each with the reason that its container waits for. */
  partly = new Map()

  /** `names` has a letter for each member. They come to run `v1`. */
  static async start(names, spec = {}) {
    const labels = Object.fromEntries([...names].map((name) => [name, {}]))
    const fleet = new WorkloadFleet(labels, { manifests: [deployment('default', 'v1')] })
    for (const { store } of Object.values(fleet.members)) store.resources.push(DEPLOYMENTS)
    await fleet.settle()
    fleet.edit(spec)
    await fleet.settle()
    return fleet
  }

  /** `extras` name ConfigMaps that come with it. */
  release(image, ...extras) {
    const manifests = [
      deployment('default', image),
      ...extras.map((name) => configMap('default', name, {})),
    ]
    this.annotate({ 'kube-headroom.dev/message': `to ${image}` })
    this.edit({ manifests })
    return this.settle()
  }

  images = () =>
    Object.values(this.members)
      .map((member) => readImage(member.get('Deployment', 'app')) ?? '-')
      .join(' ')

  state = () => this.ledger().then(({ verdict, reason }) => `${verdict} ${reason}`)
  outcomes = () => this.rollout.status.history.map(({ outcome }) => outcome)

  after(seconds) {
    this.hub.wait(seconds)
    return this.settle()
  }

  async wave() {
    const notified = await super.wave()
    for (const member of Object.values(this.members)) {
      const workload = member.get('Deployment', 'app')
      if (!workload) continue
      const image = readImage(workload)
      const waiting = this.partly.get(image)
      const replicas = waiting ? 2 : 1
      if (member.get('Pod', 'app')) member.purge('Pod', 'app')
      if (waiting) member.add(waitingPod(waiting))
      const isBroken = this.broken.has(image) || this.broken.has(`${image} in ${member.name}`)
      const ready = isBroken ? 0 : 1
      const counts = {
        replicas,
        updatedReplicas: replicas,
        readyReplicas: ready,
        availableReplicas: ready,
      }
      member.replaceStatus('Deployment', 'app', {
        observedGeneration: workload.metadata.generation,
        ...counts,
      })
      await member.drain()
    }
    return notified
  }
}

const readImage = (workload) => workload?.spec.template.spec.containers[0].image

const waitingPod = (reason) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'app', labels: { app: 'app' } },
  spec: {},
  status: {
    phase: 'Running',
    containerStatuses: [{ name: 'app', state: { waiting: { reason } } }],
  },
})
