import { fleetHub } from '../../src/controllers/fleet-hub/index.ts'
import { fleetMember } from '../../src/controllers/fleet-member/index.ts'
import { DumpReader } from '../../src/kube/dump.ts'
import { canonicalJson, mergePatch } from '../../src/kube/json.ts'
import { timestamp } from '../../src/kube/object.ts'
import { configSchema } from '../../src/protocol/config.ts'
import { configMap } from '../rig/fleet.ts'

/** One cluster's objects in memory, with versions, generations and finalizers. */
class Store {
  objects = new Map()
  requests = 0
  listed = 0
  #version = 1

  constructor(world) {
    this.world = world
  }

  all = (kind) => [...this.objects.values()].filter((object) => object.kind === kind)
  find = (kind, name) => this.objects.get(`${kind} ${name}`)

  put(object) {
    const key = `${object.kind} ${object.metadata.name}`
    const before = this.objects.get(key)
    const { uid = `uid-${this.#version}`, generation = 0 } = before?.metadata ?? {}
    const isEdited = !before || canonicalJson(before.spec) !== canonicalJson(object.spec)
    const metadata = {
      ...object.metadata,
      uid,
      generation: generation + Number(isEdited),
      resourceVersion: String(++this.#version),
    }
    if (metadata.deletionTimestamp && !metadata.finalizers?.length) this.objects.delete(key)
    else this.objects.set(key, JSON.parse(JSON.stringify({ ...object, metadata })))
  }

  patch = (kind, name, changes) => this.put(mergePatch(this.find(kind, name), changes))
  delete = (kind, name) =>
    this.patch(kind, name, { metadata: { deletionTimestamp: timestamp(this.world.now) } })

  send({ verb, resource: { kind }, name, body }) {
    if (verb === 'delete') this.delete(kind, name)
    else if (verb === 'merge') this.patch(kind, name, body)
    else this.put({ ...body, status: this.find(kind, name)?.status })
  }

  async list(resource, query, parse) {
    if (this.outage) throw this.outage
    const documents = this.all(resource.kind).map((value) => ({ origin: 'store', value }))
    const items = await new DumpReader(documents).list(resource, query, parse)
    this.requests++
    this.listed += items.length
    return items
  }

  get = async (resource, namespace, name) =>
    (await this.list(resource, { namespace, name }, (item) => item))[0]
}

export const release = (value) => ({ manifests: [configMap('default', 'app', { value })] })

/** A hub and its members, run one pass at a time. `clusters` maps each name to its labels. */
export class World {
  now = Date.parse('2026-01-01T00:00:00Z')
  hub = new Store(this)
  events = []
  plan

  constructor(clusters, spec, fleet = {}) {
    const members = Object.entries(clusters).map(([name, labels]) => ({
      name,
      labels,
      hub: 'hub',
      fleet,
    }))
    this.config = configSchema.parse({
      clusters: [{ name: 'hub' }, ...members].map((one) => ({ ...one, url: 'http://unused' })),
    })
    this.members = Object.fromEntries(members.map(({ name }) => [name, new Store(this)]))
    this.create({ ...release('v1'), ...spec })
  }

  create(spec, name = 'web') {
    const apiVersion = 'kube-headroom.dev/v1alpha1'
    this.hub.put({ apiVersion, kind: 'FleetRollout', metadata: { name }, spec })
  }

  get rollout() {
    return this.hub.find('FleetRollout', 'web')
  }

  get ledger() {
    return this.plan.ledger
  }

  edit = (spec) => this.hub.patch('FleetRollout', 'web', { spec })
  annotate = (annotations) => this.hub.patch('FleetRollout', 'web', { metadata: { annotations } })
  bound = () =>
    this.hub
      .all('FleetBinding')
      .map(({ spec }) => spec.cluster)
      .sort()

  wait(seconds) {
    this.now += seconds * 1000
  }

  approve() {
    const [{ annotation, value }] = this.rollout.status.pendingApprovals
    this.annotate({ [annotation]: value })
  }

  /** What each cluster runs, in one word: `v2 v1 -`. */
  values = () =>
    Object.values(this.members)
      .map((store) => store.find('ConfigMap', 'app')?.data.value ?? '-')
      .join(' ')

  /** Reports for a cluster, in the place of its own pass. */
  report(cluster, state) {
    const { metadata } = this.hub.find('FleetBinding', `web.${cluster}`)
    const status = { state, observedGeneration: metadata.generation, since: timestamp(this.now) }
    this.hub.patch('FleetBinding', metadata.name, { status })
  }

  async plans(controller, name) {
    const site = { config: this.config, cluster: this.config.clusters.find((c) => c.name === name) }
    const cluster = this.members[name] ?? this.hub
    const sources = { site, cluster, hub: site.cluster.hub && this.hub, now: this.now }
    const groups = await controller.read(sources, {})
    const subjects = (await Promise.all(groups.map((group) => group.load()))).flat()
    const turn = { now: this.now, granted: [], refused: [], rejected: [], seed: '' }
    return subjects.map((subject) => controller.step(subject, turn))
  }

  /** Steps until there is nothing to write. Resolves to the writes. */
  async pass(name) {
    const sent = []
    for (let round = 0; round < 10; round++) {
      const plans = await this.plans(name === 'hub' ? fleetHub : fleetMember, name)
      if (name === 'hub') this.plan = plans[0]
      const writes = plans.flatMap(({ prepare = [], moves = [], upkeep = [], status }) => {
        const work = [...prepare, ...moves.map(({ write }) => write), ...upkeep]
        return work.length > 0 ? work : (status ?? [])
      })
      if (writes.length === 0) return sent
      for (const write of writes) {
        const store = write.on === 'hub' ? this.hub : (this.members[name] ?? this.hub)
        store.send(write)
        this.events.push(...(write.events ?? []))
      }
      sent.push(...writes)
    }
    throw new Error(`the pass of ${name} never settles`)
  }

  /** One pass of the hub and then of each member. Resolves to the clusters that the hub moved. */
  async wave() {
    const moved = (await this.pass('hub')).flatMap(({ wakes = [] }) => wakes.map((w) => w.cluster))
    for (const name of Object.keys(this.members)) await this.pass(name)
    return moved
  }

  /** Runs waves until one moves nothing, and resolves to how many clusters each moved. */
  async settle() {
    const sizes = []
    for (let quiet = 0; quiet < 2; ) {
      const { length } = await this.wave()
      quiet = length > 0 ? 0 : quiet + 1
      if (length > 0) sizes.push(length)
    }
    return sizes
  }
}

/** A settled fleet of unlabelled clusters, named a, b, c and so on. */
export async function fleetOf(size, spec = {}) {
  const world = new World(
    Object.fromEntries([...'abcdefghij'].slice(0, size).map((n) => [n, {}])),
    spec,
  )
  await world.settle()
  return world
}
