/**
 * A hub and its members, with what an operator can do to them, and what really runs in each.
 *
 * An image's name says how it behaves. One with `crash` never serves. One with `stuck` never starts,
 * and leaves the old pods serving. A policy in each member refuses one with `refused`, after the
 * ConfigMap beside it has been applied, and one with `refused-early` in the dry run already.
 * One with `forbidden` comes with a kind that no member accepts.
 */
import { fleetHub } from '../../../src/controllers/fleet-hub/index.ts'
import { fleetMember } from '../../../src/controllers/fleet-member/index.ts'
import { BINDINGS, ROLLOUTS } from '../../../src/fleet/schema.ts'
import { CONTROLLER_REVISIONS } from '../../../src/kube/resources.ts'
import { Refusal } from '../../fake/store.ts'
import { later } from '../kubelet.ts'
import { comeToRest } from '../rest.ts'
import { createEarlierSimulation } from '../simulation.ts'

export const DEPLOYMENTS = {
  group: 'apps',
  version: 'v1',
  kind: 'Deployment',
  plural: 'deployments',
}
export const CONFIG_MAPS = { group: '', version: 'v1', kind: 'ConfigMap', plural: 'configmaps' }
export const WEB = { name: 'web' }
export const OTHER = { name: 'other' }
export const WORKLOAD = { namespace: 'default', name: 'web' }
export const TIMEOUTS = {
  progressDeadlineSeconds: 90,
  deletionTimeoutSeconds: 30,
  unreachableTimeoutSeconds: 60,
}
export const POLICY = 'a policy refuses this image'
const CLUSTER = 'kube-headroom.dev/cluster'

export const SOAK = 10_000
export const STAGES = [
  {
    name: 'canary',
    clusterSelector: { matchLabels: { [CLUSTER]: 'm1' } },
    soakSeconds: SOAK / 1000,
  },
  { name: 'prod', approval: true },
]
const BIG = {
  clusterSelector: { matchLabels: { size: 'big' } },
  target: { kind: 'Deployment', name: 'web' },
  patch: [{ op: 'add', path: '/spec/template/spec/priorityClassName', value: 'big' }],
}

export const readImage = (deployment) => deployment.spec.template.spec.containers[0].image
export const findImage = ({ spec }) =>
  readImage(spec.manifests.find(({ kind }) => kind === 'Deployment'))
export const isBad = (image) => /crash|stuck|refused|forbidden/.test(image)

const inDefault = (kind, name, fields) => ({
  apiVersion: kind === 'Deployment' ? 'apps/v1' : 'v1',
  kind,
  metadata: { namespace: 'default', name },
  ...fields,
})
const workloadSpec = (image) => ({ template: { spec: { containers: [{ image }] } } })
const configMap = (name, value) => inDefault('ConfigMap', name, { data: { value } })

const manifestsFor = (image, hasShared) => [
  inDefault('Deployment', 'web', { spec: workloadSpec(image) }),
  ...(image.includes('refused') ? [configMap('settings', image)] : []),
  ...(image.includes('forbidden') ? [inDefault('Secret', 'key')] : []),
  ...(hasShared ? [configMap('shared', 'of web')] : []),
]
export const listsShared = (rollout) =>
  rollout?.spec.manifests.some(({ metadata }) => metadata.name === 'shared') ?? false

class Fleet {
  /** What no store holds. It is copied along with the stores. */
  facts = {
    /** Clusters in which no image works, and those that do not answer even after the storm. */
    sick: new Set(),
    dead: new Set(),
    hasPolicy: true,
    /** The image that serves in each member, if any does. */
    serving: new Map(),
    /** When each member first served each image, by `member image`. */
    servedAt: new Map(),
    /** The images that a user has approved for the second stage. */
    approved: new Set(),
    isRemovalApproved: false,
    /** Members whose binding went without being withdrawn. Nothing orders the removal of their objects. */
    unbound: new Set(),
    backup: undefined,
  }
  #sim
  #configured

  constructor(sim, size, settings) {
    this.#sim = sim
    this.members = Array.from({ length: size }, (_, index) => `m${index + 1}`)
    this.stores = sim.deploy({
      ...settings,
      controllers: [fleetHub, fleetMember],
      clusters: [{ name: 'hub' }, ...this.members.map((name) => ({ name, hub: 'hub' }))],
      resources: [ROLLOUTS, BINDINGS, CONTROLLER_REVISIONS, DEPLOYMENTS, CONFIG_MAPS],
    })
    this.hub = this.stores.hub
    this.#configured = new Map(sim.config.clusters.map((cluster) => [cluster.name, cluster]))
    const slowest = sim.random.pick([100, 3000])
    for (const member of this.members) this.#startControllers(member, slowest)
  }

  rollout = (which = WEB) => this.hub.get(ROLLOUTS, which)
  bindingOf = (member, { name } = WEB) => this.hub.get(BINDINGS, { name: `${name}.${member}` })
  workloadOf = (member) => this.stores[member].get(DEPLOYMENTS, WORKLOAD)
  serves = (member) => this.facts.serving.has(member)
  isListed = (member) => this.#sim.config.clusters.some(({ name }) => name === member)
  labels = (member) => ({ ...this.#configured.get(member).labels, [CLUSTER]: member })

  findRevisionImage(revision) {
    const spec = this.#findContent(revision)
    return spec ? findImage({ spec }) : ''
  }

  /** The content that has taken the place of the spec's, if that has been rolled back. */
  findRolledBackTo({ spec, status }) {
    const [{ outcome, revision, returnedTo } = {}] = status?.history ?? []
    const holds =
      outcome === 'RolledBack' && this.findRevisionImage(revision) === findImage({ spec })
    return holds ? this.#findContent(returnedTo) : undefined
  }

  #findContent = (name) =>
    this.hub.get(CONTROLLER_REVISIONS, { namespace: 'headroom-system', name })?.data

  /** Whether or not they are in the configuration. */
  selected(rollout = this.rollout()) {
    const terms = rollout?.spec.clusterSelector?.matchExpressions ?? []
    return this.members.filter((member) =>
      terms.every(({ key, values }) => !values.includes(this.labels(member)[key])),
    )
  }

  create(image, spec = {}) {
    const strategy = { ...TIMEOUTS, ...spec.strategy }
    this.hub.create(ROLLOUTS, {
      metadata: WEB,
      spec: { manifests: manifestsFor(image), overrides: [BIG], ...spec, strategy },
    })
    this.selectAllBut()
  }

  edit = (spec, which = WEB) => this.rollout(which) && this.hub.patch(ROLLOUTS, which, { spec })
  release = (image, hasShared = listsShared(this.rollout())) =>
    this.edit({ manifests: manifestsFor(image, hasShared) })

  /** A cluster with the label `retired` is never selected. */
  selectAllBut(...values) {
    const terms = [
      [CLUSTER, values],
      ['retired', ['yes']],
    ].filter(([, values]) => values.length > 0)
    this.edit({
      clusterSelector: {
        matchExpressions: terms.map(([key, values]) => ({ key, operator: 'NotIn', values })),
      },
    })
  }

  /** The second rollout, which has a ConfigMap of its own, and perhaps the shared one. */
  releaseOther(hasShared) {
    const manifests = [
      configMap('own', 'of other'),
      ...(hasShared ? [configMap('shared', 'of other')] : []),
    ]
    if (this.rollout(OTHER)) this.edit({ manifests }, OTHER)
    else this.hub.create(ROLLOUTS, { metadata: OTHER, spec: { manifests, strategy: TIMEOUTS } })
  }

  /** As `headroom approve` does. */
  approve() {
    const { metadata, status } = this.rollout() ?? {}
    const [pending] =
      status?.observedGeneration === metadata?.generation ? (status?.pendingApprovals ?? []) : []
    if (!pending) return
    if (pending.stage) this.facts.approved.add(findImage(this.rollout()))
    else this.facts.isRemovalApproved = true
    this.hub.patch(ROLLOUTS, WEB, {
      metadata: { annotations: { [pending.annotation]: pending.value } },
    })
  }

  /** As `headroom undo` does. */
  undo(to = undefined) {
    const { revision, lastGoodRevision, previousGoodRevision } = this.rollout()?.status ?? {}
    const name = to ?? (revision === lastGoodRevision ? previousGoodRevision : lastGoodRevision)
    const spec = this.#findContent(name)
    if (!spec) return
    this.hub.patch(ROLLOUTS, WEB, {
      metadata: { annotations: { 'kube-headroom.dev/undo': name } },
      spec,
    })
  }

  /** Deploys the Worker again, with a member's labels changed, or with the member left out. */
  configure(member, { labels = {}, isListed = this.isListed(member) }) {
    const { config } = this.#sim
    this.onEdit?.()
    const before = this.#configured.get(member)
    this.#configured.set(member, { ...before, labels: { ...before.labels, ...labels } })
    const keeps = ({ name }) => (name === member ? isListed : this.isListed(name))
    this.#sim.config = { ...config, clusters: [...this.#configured.values()].filter(keeps) }
  }

  /** As `kubectl apply` or `kubectl set image` would, behind Headroom's back. */
  setImageByHand(member, image) {
    const store = this.stores[member]
    if (this.workloadOf(member)) store.patch(DEPLOYMENTS, WORKLOAD, { spec: workloadSpec(image) })
    else store.create(DEPLOYMENTS, { metadata: WORKLOAD, spec: workloadSpec(image) })
  }

  /** What the Deployment controller and the kubelets make of a member's workload. */
  report(member) {
    const workload = this.workloadOf(member)
    if (!workload) return
    const { sick, serving, servedAt } = this.facts
    const image = readImage(workload)
    const isStuck = image.includes('stuck')
    if (sick.has(member) || image.includes('crash')) this.stop(member)
    else if (!isStuck) serving.set(member, image)
    if (serving.get(member) === image && !servedAt.has(`${member} ${image}`))
      servedAt.set(`${member} ${image}`, this.#sim.clock.now)
    const available = Number(this.serves(member))
    this.stores[member].setStatus(DEPLOYMENTS, WORKLOAD, {
      observedGeneration: workload.metadata.generation,
      replicas: isStuck ? 1 + available : 1,
      updatedReplicas: 1,
      availableReplicas: available,
    })
  }

  /** `by` is the Worker's invocation, if a Worker did it. */
  stop(member, by = undefined) {
    if (this.serves(member)) this.onStop?.(member, by)
    this.facts.serving.delete(member)
  }

  #startControllers(member, slowest) {
    const sim = this.#sim
    const store = this.stores[member]
    store.observe([DEPLOYMENTS], ({ before, after, by }) => {
      if (before?.metadata.generation === after?.metadata.generation) return
      // The pods are replaced all at once, so that a cluster that is being updated is one that is down.
      if (!after || !readImage(after).includes('stuck')) this.stop(member, by)
      if (after)
        later(sim, store, DEPLOYMENTS, after, sim.random.between(50, slowest), () =>
          this.report(member),
        )
    })
    const apply = store.apply.bind(store)
    store.apply = (resource, body, manager) => {
      const image = resource === DEPLOYMENTS && this.facts.hasPolicy ? readImage(body) : ''
      if (image.includes(store.isDryRun ? 'refused-early' : 'refused'))
        throw new Refusal(403, POLICY)
      return apply(resource, body, manager)
    }
  }
}

const complete = async (fleet, rest, numberOfClusters) => {
  fleet.create('v1', { numberOfClusters })
  await rest()
}
const histories = new Map()

/**
 * A fleet as `past` left it, a day before the schedule. By default the rollout `web` is complete on
 * `v1`. Headroom itself does that work, once for each past.
 */
export async function deployFleet(
  sim,
  { size, numberOfClusters = undefined, past = complete, ...settings },
) {
  const key = `${size} ${numberOfClusters} ${past.name}`
  if (!histories.has(key)) {
    const earlier = createEarlierSimulation()
    const fleet = new Fleet(earlier, size, { subrequests: 10_000 })
    await past(fleet, () => comeToRest(earlier), numberOfClusters)
    if (earlier.failure) throw new Error(`${key}: ${earlier.failure.message}`)
    histories.set(key, { ...fleet, hasBeenRefused: earlier.hasBeenRefused })
  }
  const { stores, facts, hasBeenRefused } = histories.get(key)
  const fleet = new Fleet(sim, size, settings)
  for (const store of Object.values(stores)) sim.stores[store.name].restore(store.history)
  sim.hasBeenRefused = hasBeenRefused
  fleet.facts = { ...structuredClone({ ...facts, backup: undefined }), backup: facts.backup }
  return fleet
}
