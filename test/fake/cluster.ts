/**
 * Clusters in memory for the controllers' tests. The real pass, report and client run against
 * them, so a test sets up objects, runs passes, and looks at what is stored afterwards.
 */
import { CONTROLLERS } from '../../src/controllers/index.ts'
import { planUninstall, report, runPass } from '../../src/engine/index.ts'
import { Client } from '../../src/kube/client.ts'
import { systemRuntime } from '../../src/kube/transport.ts'
import { configSchema } from '../../src/protocol/config.ts'
import { RegistryClient } from '../../src/registry/client.ts'
import { Clock, stamp } from './clock.ts'
import { createRuntime, matches } from './network.ts'
import { applyPatch } from './patches.ts'
import { Store } from './store.ts'

const MOST_PASSES = 20
const A_YEAR = 365 * 86_400_000

const BUILT_IN = [
  ['', 'Namespace', false],
  ['', 'Node', false],
  ['', 'Pod'],
  ['', 'PersistentVolumeClaim'],
  ['', 'Event'],
  ['', 'ConfigMap'],
  ['', 'Secret'],
  ['', 'Service'],
  ['apps', 'ControllerRevision'],
  ['coordination.k8s.io', 'Lease'],
  ['policy', 'PodDisruptionBudget'],
].map(([group, kind, namespaced = true]) => ({
  group,
  version: 'v1',
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
}))

const asJson = (value) => value && JSON.parse(JSON.stringify(value))

/**
 * Clusters that share a configuration and a clock, by name. Each serves the custom `resources`.
 * Passes and reports cover one `controller`, or all if none is named. `controllers` takes the place
 * of Headroom's own list. The other options are Headroom's configuration.
 */
export function createClusters({
  controller = undefined,
  controllers = CONTROLLERS,
  resources,
  clusters,
  ...settings
}) {
  const manage = controller ? [controller] : [...new Set(CONTROLLERS.map(({ name }) => name))]
  const config = configSchema.parse({
    ...settings,
    clusters: clusters.map((one) => ({ url: `http://${one.name}.invalid`, manage, ...one })),
  })
  const shared = { controller, controllers, config, clock: new Clock(), clusters: {}, passes: 0 }
  for (const { name } of clusters) shared.clusters[name] = new FakeCluster(name, resources, shared)
  return shared.clusters
}

export const createCluster = (options) =>
  createClusters({ ...options, clusters: [{ name: 'main' }] }).main

/** Objects are addressed by kind and name, and go to `default` if they name no namespace. */
class FakeCluster {
  /** Requests that are to fail. See {@link fail}. */
  faults = []
  /** Rearranges the items of every list. Headroom may rely on no order. */
  reorder = undefined
  /** How many requests each pass may make. */
  requestQuota = 10_000
  /** Whether a test makes passes overlap, so that one may lose a write twice and log it. */
  passesRace = false
  /** The Worker's secrets. */
  secrets = {}
  /** The processor time that it has spent on answers, for a benchmark to leave out. */
  servingTime = 0
  #shared

  constructor(name, resources, shared) {
    this.name = name
    this.clock = shared.clock
    this.store = new Store(name, shared.clock, [...BUILT_IN, ...resources])
    this.site = {
      config: shared.config,
      cluster: shared.config.clusters.find((cluster) => cluster.name === name),
    }
    this.#shared = shared
  }

  wait(seconds) {
    this.clock.now += seconds * 1000
  }

  /** The timestamp of a moment that is so far ahead. */
  inSeconds = (seconds) => stamp(this.clock.now + seconds * 1000)

  /** Creates objects, each with the status that it is given. */
  add(...objects) {
    for (const { status, ...object } of objects.map(asJson)) {
      const resource = this.#findResource(object)
      if (resource.namespaced) object.metadata.namespace ??= 'default'
      this.store.create(resource, object)
      if (status) this.store.setStatus(resource, object.metadata, status)
    }
  }

  all = (kind) =>
    this.store.resources
      .filter((resource) => resource.kind === kind)
      .flatMap((resource) => this.store.list(resource).map(asJson))

  get = (kind, name) => this.all(kind).find(({ metadata }) => metadata.name === name)

  /** A merge patch of an object, of its status, or of both. */
  edit(kind, name, { status = undefined, ...patch }) {
    const target = this.#locate(kind, name)
    if (status !== undefined) this.store.setStatus(...target, status)
    this.store.patch(...target, patch)
  }

  replaceStatus(kind, name, status) {
    this.edit(kind, name, { status: applyPatch(this.get(kind, name).status, asJson(status)) })
  }

  /** Deletes an object, which its finalizers may then hold. A pod stops at once. */
  delete(kind, name) {
    this.store.delete(...this.#locate(kind, name), { gracePeriodSeconds: 0 })
  }

  /** Deletes an object in spite of its finalizers. */
  purge(kind, name) {
    this.edit(kind, name, { metadata: { finalizers: null } })
    if (this.get(kind, name)) this.delete(kind, name)
  }

  /** The stored events, oldest first: all of them, or those about the objects of one name. */
  events(name = undefined) {
    return this.all('Event')
      .filter(({ involvedObject }) => !name || involvedObject.name === name)
      .sort((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion)
  }

  /**
   * Until {@link heal}, answers the requests that fit `pattern` with `status`, where 0 is a lost
   * connection. A pattern has any of a request's `verb`, `kind`, `namespace`, `name` and
   * `subresource`, or is a function of the request.
   */
  fail(pattern, status, message = 'injected failure') {
    this.faults.push({ pattern, status, message })
  }

  heal() {
    this.faults = []
  }

  /**
   * Runs one pass. It throws if the pass logs a problem that no fault explains, and resolves to:
   *
   * - `requests`: all that it sent, to any cluster.
   * - `writes`: those that changed something, with the object `before` and `after`. Events are left out.
   * - `requeueAt`: the deadline at which it asked to run again, if any.
   * - `notified`: the other clusters for which it asked for a pass.
   * - `log`: its log line.
   */
  pass() {
    return this.#runPass()
  }

  /** A pass that a webhook has asked for, and which therefore asks the registries. Those are real. */
  pull() {
    return this.#runPass(undefined, { pull: true })
  }

  /** The same, with the passes that go on where its request quota ran out. */
  async sweep() {
    let cursor
    for (let passes = 0; passes < MOST_PASSES; passes++) {
      cursor = (await this.#runPass(undefined, { pull: true, cursor })).cursor
      if (!cursor) return
    }
    throw new Error(`the sweep of ${this.name} never ends`)
  }

  /** Runs passes until one writes nothing. Resolves to that one, with `writes` and `notified` of all. */
  async drain() {
    const passes = []
    while (passes.at(-1)?.writes.length !== 0) {
      if (passes.length === MOST_PASSES) throw new Error(`${this.name} never stops writing`)
      passes.push(await this.pass())
    }
    return {
      ...passes.at(-1),
      writes: passes.flatMap(({ writes }) => writes),
      notified: [...new Set(passes.flatMap(({ notified }) => notified))],
    }
  }

  /**
   * Starts a pass, and resolves once a request that fits `pattern` is held up on its way. The pass
   * can then `continueUntil` another pattern, or `finish`. Left alone, it is a Worker that died.
   */
  async passUntil(pattern, message = {}) {
    let gate = { pattern, reached: Promise.withResolvers(), opened: Promise.withResolvers() }
    const result = this.#runPass((request) => {
      if (!gate || !matches(gate.pattern, request)) return undefined
      gate.reached.resolve(true)
      return gate.opened.promise
    }, message)
    const arrive = async () => {
      const isHeld = await Promise.race([gate.reached.promise, result.then(() => false)])
      if (!isHeld) throw new Error('the pass ended without sending such a request')
      // Lets the requests that were sent beside it land.
      await new Promise(setImmediate)
    }
    await arrive()
    return {
      continueUntil(pattern) {
        gate.opened.resolve()
        gate = { pattern, reached: Promise.withResolvers(), opened: Promise.withResolvers() }
        return arrive()
      },
      finish() {
        gate.opened.resolve()
        gate = undefined
        return result
      },
    }
  }

  /** Every rollout, as `headroom status` would give it. Throws if anything cannot be read. */
  async ledgers(site = this.site) {
    const sources = { site, cluster: this.#connect(), now: this.clock.now }
    const scope = { controller: this.#shared.controller }
    const { rollouts, problems } = await report(this.#shared.controllers, sources, scope)
    if (problems.length > 0) throw new Error(`the report failed: ${problems.join('; ')}`)
    return rollouts
  }

  ledger = async (name) => (await this.ledgers()).find((rollout) => rollout.name === name)

  /** Sends what `headroom uninstall` would in one round, and resolves to those writes. */
  async uninstall() {
    const client = this.#connect()
    const writes = await planUninstall(this.#shared.controllers, client)
    for (const write of writes) {
      const { status, text } = await client.write(write, 'uninstall')
      if (status >= 300) throw new Error(`uninstalling failed: ${text}`)
    }
    return writes
  }

  async #runPass(delay = undefined, message = {}) {
    const { controller, clusters, config } = this.#shared
    const requests = []
    const { requeues, log } = await runPass({
      id: `pass-${++this.#shared.passes}`,
      // A pass that was requeued for a deadline asks for the next deadline, and does not poll.
      message: {
        cluster: this.name,
        controller,
        cause: 'change',
        quiet: 0,
        expiresAt: this.clock.now + A_YEAR,
        ...message,
      },
      site: this.site,
      controllers: this.#shared.controllers,
      locate: async ({ url }) => ({ url, headers: {} }),
      runtime: createRuntime(clusters, this.clock, { requests, delay }),
      openRegistries: (meter) =>
        new RegistryClient(config.registries ?? [], this.secrets, {
          runtime: systemRuntime,
          meter,
        }),
      share: { requests: this.requestQuota, bytes: Infinity },
    })
    const faults = Object.values(clusters).flatMap((cluster) => cluster.faults)
    const expected = faults.map(({ message }) => message)
    if (this.passesRace) expected.push('its resourceVersion has changed')
    const surprise = log.problems.find((text) => !expected.some((one) => text.includes(one)))
    if (surprise) throw new Error(`the pass of ${this.name} logged: ${surprise}`)

    const own = requeues.find(
      ({ message }) => message.cluster === this.name && message.cause !== 'resync',
    )
    return {
      requests,
      writes: requests.filter(({ kind, before, after }) => kind !== 'Event' && (before || after)),
      cursor: own?.message.cursor,
      requeueAt: own && this.inSeconds(own.delaySeconds),
      notified: requeues.filter((other) => other !== own).map(({ message }) => message.cluster),
      log,
    }
  }

  #connect() {
    const runtime = createRuntime(this.#shared.clusters, this.clock)
    return new Client({ url: this.site.cluster.url, headers: {}, runtime })
  }

  #findResource({ apiVersion, kind }) {
    const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : ''
    const resource = this.store.resources.find((one) => one.kind === kind && one.group === group)
    if (!resource) throw new Error(`${this.name} does not serve ${kind} of ${apiVersion}`)
    return resource
  }

  #locate(kind, name) {
    const object = this.get(kind, name)
    if (!object) throw new Error(`${this.name} has no ${kind} ${name}`)
    return [this.#findResource(object), object.metadata]
  }
}
