import { isStuck, RETRIED_REASONS } from '../../src/engine/index.ts'
import { renderMessage } from '../../src/engine/status/render.ts'
import { EVENTS, LEASES, NAMESPACES } from '../../src/kube/resources.ts'
import { configSchema } from '../../src/protocol/config.ts'
import { computeExpiry } from '../../src/protocol/message.ts'
import { consume } from '../../src/worker/schedule/consume.ts'
import { tick } from '../../src/worker/schedule/tick.ts'
import { Clock, EPOCH } from '../fake/clock.ts'
import { Store } from '../fake/store.ts'
import { CALM, CLOCK_SKEW } from './faults.ts'
import { describe, runtimeOf } from './network.ts'
import { createRandom } from './random.ts'

export const INTERVAL = 20_000
/** What a pass may complain of without there being a fault in the product. */
const EXPECTED_PROBLEM =
  /injected|no answer in|subrequests|not from the Kubernetes API|not in the configuration|a policy refuses/
/** A pass reports the second conflict on one version, as a storm can bring about, and then tries again. */
const CONFLICT = /already exists|has changed|not found|uid mismatch/

/** Clusters, a queue and any number of Workers, all on one fake clock. Only the Workers are real. */
export class Simulation {
  clock = new Clock()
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
  /** The first check that failed. */
  failure
  /** The last ledger of each rollout, by name. */
  ledgers = new Map()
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
      clusters: clusters.map((cluster) => ({
        url: `http://${cluster.name}.invalid`,
        bearerTokenSecret: 'TOKEN',
        ...cluster,
      })),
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

  tick() {
    this.#invoke((deployment, env) => tick(deployment, env), 0)
  }

  /** Starts a pass at once, as a webhook would. Returns its invocation. */
  notify(cluster, skew = this.#drawSkew()) {
    const expiresAt = computeExpiry(this.clock.now + skew, INTERVAL / 1000)
    return this.#consume([{ cluster, cause: 'change', expiresAt }], skew)
  }

  #consume(bodies, skew) {
    return this.#invoke((deployment, env) => consume(deployment, env, bodies), skew)
  }

  #drawSkew() {
    if (!this.weather.has('skew')) return 0
    this.count('skew')
    return this.random.toExtremes(-CLOCK_SKEW / 2, CLOCK_SKEW / 2)
  }

  #invoke(entryPoint, skew) {
    const invocation = { id: ++this.invocations, startedAt: this.clock.now, skew, isDead: false }
    const queue = {
      sendBatch: async (messages) => {
        if (!invocation.isDead) for (const message of messages) this.#enqueue(message)
      },
    }
    const secret = '0123456789abcdef0123456789abcdef'
    const env = { SWEEPS: queue, CUES: queue, HEADROOM_SECRET: secret, TOKEN: 'token' }
    const deployment = {
      config: this.config,
      controllers: this.controllers,
      runtime: runtimeOf(this, invocation),
      newId: () => `pass-${++this.passes}`,
      onStatus: (object, status) => this.#record(object, status),
      log: (entry) => this.#checkLog(invocation, entry),
    }
    if (skew) this.note?.(`#${invocation.id} has a clock that is off by ${skew} ms`)
    entryPoint(deployment, env).catch((error) => this.fail('crash', error.stack))
    return invocation
  }

  #enqueue({ body, delaySeconds = 0 }) {
    const { random, weather } = this
    if (!this.delivers(body)) return
    if (weather.has('lost message') && random.chance(0.2)) return this.inject('lost message')
    const deliver = (lateness) =>
      this.clock.after(delaySeconds * 1000 + random.between(1, lateness), () =>
        this.#consume([body], this.#drawSkew()),
      )
    deliver(weather.latency)
    if (!weather.has('redelivery') || !random.chance(0.5)) return
    this.inject('redelivery')
    deliver(random.pick([weather.latency, 5000]))
  }

  #checkLog({ id }, { event, moves = 0, problem, problems = [problem] }) {
    this.moves += moves
    this.count('passes')
    for (const text of problems) {
      this.note?.(`#${id} logs: ${text}`)
      const isSecondConflict = this.weather !== CALM && CONFLICT.test(text)
      if (!EXPECTED_PROBLEM.test(text) && !isSecondConflict) this.fail('crash', `${event}: ${text}`)
    }
  }

  #record({ name }, status) {
    this.ledgers.set(name, status)
    this.note?.(`  ${name}: ${status.verdict}. ${renderMessage(status)}`)
    const isEarly = !this.hasBeenRefused && this.clock.now < this.patientUntil
    if (isEarly && isStuck(status) && RETRIED_REASONS.includes(status.reason)) {
      const message = renderMessage(status)
      if (message.includes('injected')) this.fail('hasty', `${name} is stalled: ${message}`)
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
