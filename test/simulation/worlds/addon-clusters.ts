/**
 * A fleet that runs an add-on, `web`: a Deployment that takes a value from its cluster, a ConfigMap,
 * a Job with a TTL, and a Helm hook on either side. It depends on a second rollout, `base`.
 *
 * An image with `crash` in its name never serves. With `unmigratable` its pre hook fails, and with
 * `refused` a policy refuses the Deployment, in a dry run too.
 */
import { fleetHub } from '../../../src/controllers/fleet-hub/index.ts'
import { fleetMember } from '../../../src/controllers/fleet-member/index.ts'
import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { CONTROLLER_REVISIONS, PODS } from '../../../src/kube/resources.ts'
import { Refusal } from '../../fake/store.ts'
import { later } from '../kubelet.ts'
import { CONFIG_MAPS, DEPLOYMENTS, POLICY, readImage, WEB, WORKLOAD } from './fleet-clusters.ts'

export const JOBS = { group: 'batch', version: 'v1', kind: 'Job', plural: 'jobs' }
export const BASE = { namespace: 'default', name: 'base' }
export const SETTINGS = { namespace: 'default', name: 'settings' }
const TIMEOUTS = { progressDeadlineSeconds: 300 }

const object = ({ group, kind }, name, fields, annotations = undefined) => ({
  apiVersion: group ? `${group}/v1` : 'v1',
  kind,
  metadata: { name, annotations },
  ...fields,
})
const running = (image, rest = {}) => ({ template: { spec: { containers: [{ image }], ...rest } } })
const hook = (name, point, image) =>
  object(
    JOBS,
    name,
    { spec: running(image) },
    {
      'helm.sh/hook': `${point}-install,${point}-upgrade`,
      'helm.sh/hook-delete-policy': 'hook-succeeded',
    },
  )

const listManifests = (image, seed) => [
  hook('announce', 'post', image),
  object(DEPLOYMENTS, 'web', { spec: running(image, { subdomain: '${cluster.vars.region}' }) }),
  object(JOBS, 'seed', { spec: { ...running(seed), ttlSecondsAfterFinished: 0 } }),
  hook('migrate', 'pre', image),
  object(CONFIG_MAPS, 'settings', { data: { image } }),
]

export const readRegion = (deployment) => deployment.spec.template.spec.subdomain

export class AddOn {
  /** The members in which the workload serves. */
  serving = new Set()
  /** What has served or succeeded so far, as `member name image`. */
  achieved = new Set()
  /** The version of `base` that each image was released on top of. */
  needs = new Map()
  baseVersion = 0
  hasPolicy = true
  /** Told just before a workload stops serving. */
  onStop
  #sim

  constructor(sim, size, settings = {}) {
    this.#sim = sim
    this.members = Array.from({ length: size }, (_, index) => `m${index + 1}`)
    const members = this.members.map((name) => ({ name, hub: 'hub', vars: { region: 'r0' } }))
    this.stores = sim.deploy({
      ...settings,
      controllers: [fleetHub, fleetMember],
      clusters: [{ name: 'hub' }, ...members],
      resources: [ROLLOUTS, BINDINGS, CONTROLLER_REVISIONS, DEPLOYMENTS, CONFIG_MAPS, JOBS, PODS],
    })
    this.hub = this.stores.hub
    const slowest = sim.random.pick([100, 2000])
    for (const member of this.members) this.#startControllers(member, slowest)
  }

  rollout = () => this.hub.get(ROLLOUTS, WEB)
  edit = (spec) => this.hub.patch(ROLLOUTS, WEB, { spec })
  wanted = (name, { spec } = this.rollout()) =>
    readImage(spec.manifests.find(({ metadata }) => metadata.name === name))
  workloadOf = (member) => this.stores[member].get(DEPLOYMENTS, WORKLOAD)
  regionOf = (member) => this.#sim.config.clusters.find(({ name }) => name === member).vars.region

  install() {
    this.releaseBase()
    this.release('v1', 'seed1')
  }

  releaseBase() {
    const manifests = [object(CONFIG_MAPS, 'base', { data: { version: `${++this.baseVersion}` } })]
    this.#put('base', { manifests })
  }

  release(image, seed = this.wanted('seed')) {
    if (!this.needs.has(image)) this.needs.set(image, this.baseVersion)
    this.#put('web', {
      manifests: listManifests(image, seed),
      substitute: true,
      dependsOn: ['base'],
    })
  }

  /** As `headroom undo` does. */
  undo() {
    const { revision, lastGoodRevision, previousGoodRevision } = this.rollout().status ?? {}
    const name = revision === lastGoodRevision ? previousGoodRevision : lastGoodRevision
    const stored = this.hub.get(CONTROLLER_REVISIONS, { namespace: 'headroom-system', name })
    const annotations = { 'kube-headroom.dev/undo': name }
    if (stored) this.hub.patch(ROLLOUTS, WEB, { metadata: { annotations }, spec: stored.data })
  }

  /** Deploys the Worker again, with another value for these members, or with none. */
  setRegion(members, region) {
    const { config } = this.#sim
    const clusters = config.clusters.map((cluster) =>
      members.includes(cluster.name) ? { ...cluster, vars: region ? { region } : {} } : cluster,
    )
    this.#sim.config = { ...config, clusters }
  }

  #put(name, spec) {
    if (this.hub.get(ROLLOUTS, { name })) this.hub.patch(ROLLOUTS, { name }, { spec })
    else this.hub.create(ROLLOUTS, { metadata: { name }, spec: { ...spec, strategy: TIMEOUTS } })
  }

  #startControllers(member, slowest) {
    const sim = this.#sim
    const store = this.stores[member]
    const soon = (resource, object, action) =>
      later(sim, store, resource, object, sim.random.between(20, slowest), action)

    store.observe([DEPLOYMENTS], ({ before, after, by }) => {
      if (before?.metadata.generation === after?.metadata.generation) return
      if (this.serving.has(member)) this.onStop?.(member, by)
      this.serving.delete(member)
      if (after) soon(DEPLOYMENTS, after, (workload) => this.#startWorkload(member, workload))
    })
    store.observe([JOBS], ({ before, after }) => {
      if (!before) soon(JOBS, after, (job) => this.#endJob(member, job))
      // The TTL controller is as quick as it can be.
      if (after?.status?.conditions && after.spec.ttlSecondsAfterFinished === 0)
        later(sim, store, JOBS, after, 1, ({ metadata }) => store.delete(JOBS, metadata))
    })
    const apply = store.apply.bind(store)
    store.apply = (resource, body, manager) => {
      if (resource === DEPLOYMENTS && this.hasPolicy && readImage(body).includes('refused'))
        throw new Refusal(403, POLICY)
      return apply(resource, body, manager)
    }
  }

  #startWorkload(member, workload) {
    const image = readImage(workload)
    if (!image.includes('crash')) {
      this.serving.add(member)
      this.achieved.add(`${member} web ${image}`)
    }
    this.stores[member].setStatus(DEPLOYMENTS, WORKLOAD, {
      observedGeneration: workload.metadata.generation,
      replicas: 1,
      updatedReplicas: 1,
      availableReplicas: Number(this.serving.has(member)),
    })
  }

  #endJob(member, job) {
    const { name } = job.metadata
    const fails = name === 'migrate' && readImage(job).includes('unmigratable')
    if (!fails) this.achieved.add(`${member} ${name} ${readImage(job)}`)
    const conditions = [{ type: fails ? 'Failed' : 'Complete', status: 'True' }]
    this.stores[member].setStatus(JOBS, job.metadata, { conditions })
  }
}
