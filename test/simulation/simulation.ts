import { isStuck, RETRIED_REASONS } from '../../src/engine/index.ts'
import { renderMessage } from '../../src/engine/status/render.ts'
import { EVENTS, LEASES, NAMESPACES } from '../../src/kube/resources.ts'
import { configSchema } from '../../src/protocol/config.ts'
import { Clock, EPOCH } from '../fake/clock.ts'
import { Store } from '../fake/store.ts'
import { CALM, CLOCK_SKEW } from './faults.ts'
import { describe, urlOf } from './network.ts'
import { Queues } from './queues.ts'
import { createRandom } from './random.ts'

export const INTERVAL = 20_000
/** The words of an injected fault, or the product's own for a link or a connection that one has cost. */
export const INJECTED = /injected|proxy of cluster|link to cluster|connections are busy/
/** What else a pass may complain of without there being a fault in the product. */
const EXPECTED_PROBLEM =
  /no answer in|subrequests|not from the Kubernetes API|not in the configuration|a policy refuses/
/** A pass reports the second conflict on one version, as a storm can bring about, and then tries again. */
const CONFLICT = /already exists|has changed|not found|uid mismatch/

/** Clusters, a scheduler and any number of Workers, all on one fake clock. Only the Workers are real. */
export class Simulation {
  clock = new Clock()
  /** `Queues` or `Objects`. It is chosen before `deploy`. */
  scheduler = new Queues(this)
  weather = CALM
  stores = {}
  unreachable = new Set()
  /** Fates that come ahead of the weather. Each is for the next request to match its pattern. */
  script = []
  /** Whether the queue delivers a requeue that a pass asked for. */
  delivers = (_message) => true
  /** Told how long a write to a member, or the answer to a reservation, is going to take, if that is long. */
  onStraggler
  /** What stops some requests until a user removes it. See obstacles.ts. */
  obstacle
  /** The proxies' caches of pods. Without them every list is live. See caches.ts. */
  caches
  /** Told of each request as it reaches a cluster. */
  onRequest
  /** Some request has been turned down in a way that is a stall at once. */
  hasBeenRefused = false
  /** An event is sent once, so a fault may have cost it. */
  mayHaveLostEvent = false
  /** Until then, no error can have lasted long enough to be a stall. */
  patientUntil = 0
  /** Told of each request that meets a fault. */
  onFault
  /** Told of each cluster whose link or pass is cut off. */
  onInterrupt
  /** Answers a request that is for no cluster, and returns nothing for any other. */
  outside
  /** Told of each line of the log, and of the invocation that wrote it. */
  onLog
  /** Each cluster's `WatchingProxy`. Without them every tick sweeps, as behind somebody else's proxy. */
  proxies
  /** Told of the log line of each pass. */
  onPass
  /** The first check that failed. */
  failure
  /** The last ledger of each rollout, by name. */
  ledgers = new Map()
  /** When each cluster last had a pass that did not rest, while it was watched. */
  sweptAt = new Map()
  /** Writes that Workers have sent, except for heartbeats and those that a store refused. */
  writes = 0
  /** Moves that have landed, by the passes' own count. */
  moves = 0
  lastWrite
  writesByKey = new Map()
  /** How often each fault was injected, and each check made. */
  counts = {}
  /** How many have begun, which is also the id of the latest. */
  invocations = 0
  /** How many passes have been given an id. Events are named after it. */
  passes = 0
  #config

  constructor(seed, trace = undefined) {
    this.random = createRandom(seed)
    /** Most schedules are small, since most races need few members and few passes. */
    this.isLarge = this.random.chance(0.1)
    /** Undefined unless there is a trace, so that `note?.()` costs nothing. */
    this.note =
      trace &&
      ((line, detail) =>
        trace(`${((this.clock.now - EPOCH) / 1000).toFixed(3).padStart(9)} ${line}`, detail))
  }

  get config() {
    return this.#config
  }

  /** To change the configuration is to deploy the Worker again. */
  set config(config) {
    this.#config = config
    this.scheduler.onDeploy()
  }

  /** Gives each cluster a store that serves `resources`. Returns the stores, by name. */
  deploy({ controllers, clusters, resources, ...settings }) {
    for (const { name } of clusters) {
      const store = new Store(name, this.clock, [LEASES, EVENTS, NAMESPACES, ...resources])
      store.create(NAMESPACES, { metadata: { name: 'headroom-system' } })
      this.stores[name] = store
    }
    this.controllers = controllers
    this.config = configSchema.parse({
      intervalSeconds: INTERVAL / 1000,
      subrequests: this.random.pick([50, 10_000, 10_000]),
      ...settings,
      // A token that is not derived needs no WebCrypto, which runs on the real event loop.
      clusters: clusters.map((cluster) =>
        this.scheduler.dialsIn(cluster.name)
          ? { connect: true, ...cluster }
          : { url: urlOf(cluster.name), bearerTokenSecret: 'TOKEN', ...cluster },
      ),
    })
    return this.stores
  }

  fail(check, message) {
    this.note?.(`FAILED ${check}: ${message}`)
    this.failure ??= { check, message }
  }

  count(name) {
    this.counts[name] = (this.counts[name] ?? 0) + 1
  }

  inject(fault, request = undefined) {
    this.count(fault)
    if (request) this.onFault?.(request, fault)
    this.note?.(`fault: ${fault}${request ? `, for ${describe(request)}` : ''}`)
  }

  /** Any request to this cluster, or of a pass over it, may be lost for a while. */
  interrupt(cluster) {
    this.mayHaveLostEvent = true
    this.onInterrupt?.(cluster)
  }

  tick() {
    this.scheduler.tick()
  }

  /** Asks for a pass at once, as a webhook would. On the queues, `skew` is its clock's. */
  notify(cluster, skew = undefined) {
    this.scheduler.notify(cluster, skew)
  }

  drawSkew() {
    if (!this.weather.has('skew')) return 0
    this.count('skew')
    return this.random.toExtremes(-CLOCK_SKEW / 2, CLOCK_SKEW / 2)
  }

  /** What the Worker's handlers are built from. `findInvocation` gives the one that is running. */
  createDeployment(runtime, findInvocation) {
    return {
      config: this.config,
      controllers: this.controllers,
      runtime,
      newId: () => `pass-${++this.passes}`,
      onStatus: (object, status) => this.#record(object, status),
      log: (entry) => this.#checkLog(findInvocation(), entry),
    }
  }

  #checkLog({ id }, entry) {
    const { event, cluster, moves = 0, problem, problems = [problem] } = entry
    if (event === 'pass') this.onPass?.(entry)
    this.onLog?.({ id }, entry)
    if (/^(link-opened|link-refused|notification-)/.test(event))
      return this.note?.(`${cluster}: ${event}${problem ? `: ${problem}` : ''}`)
    this.moves += moves
    this.count('passes')
    for (const text of problems) {
      this.note?.(`#${id} logs: ${text}`)
      const isSecondConflict = this.weather !== CALM && CONFLICT.test(text)
      const isExpected = INJECTED.test(text) || EXPECTED_PROBLEM.test(text) || isSecondConflict
      if (!isExpected) this.fail('crash', `${event}: ${text}`)
    }
  }

  #record({ name }, status) {
    this.ledgers.set(name, status)
    this.note?.(`  ${name}: ${status.verdict}. ${renderMessage(status)}`)
    const isEarly = !this.hasBeenRefused && this.clock.now < this.patientUntil
    if (isEarly && isStuck(status) && RETRIED_REASONS.includes(status.reason)) {
      const message = renderMessage(status)
      if (INJECTED.test(message)) this.fail('hasty', `${name} is stalled: ${message}`)
    }
  }
}

/** One that begins a day before any schedule does, in which a world can make its past. */
export function createEarlierSimulation() {
  const earlier = new Simulation(0)
  earlier.clock.now = EPOCH - 86_400_000
  earlier.passes = 1_000_000
  return earlier
}
