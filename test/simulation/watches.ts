/**
 * The part of each cluster's proxy that lets ticks rest. The tokens and the choice of watches are the
 * product's own. The streams are stand-ins that follow a store's history, and can lag, stall and break.
 */
import { Rest } from '../../src/proxy/rest/index.ts'
import { parseRoute as parseRequest } from '../../src/proxy/route.ts'
import { parseRoute } from '../fake/api.ts'
import { labelTest } from '../fake/patches.ts'

/** How long a change may go unseen: behind one stream that has stalled, and if the API server hangs. */
const STALLED_FOR = 130_000
const HUNG_FOR = 25_000

export class WatchingProxy {
  /** The plurals that its RBAC does not let it watch. */
  refused = new Set()
  /** How long a stream takes to open, and an event to arrive. */
  opening = 1
  lag = 0
  /** Which of two replicas gets a request. */
  route = (_request) => 0
  streams = new Set()
  /** How many streams it has asked for. */
  opened = 0
  #sim
  #store
  #replicas = []
  #boots = 0
  /** The time of the message that a stream is delivering. */
  #deliveringAt

  constructor(sim, cluster) {
    this.#sim = sim
    this.#store = sim.stores[cluster]
    this.restart()
  }

  restart() {
    for (const replica of this.#replicas) replica.close()
    const now = () => this.#deliveringAt ?? this.#sim.clock.now
    this.#replicas = [0, 1].map(() => new Rest(`boot-${++this.#boots}`, this.#open, now))
  }

  /** The streams that match say nothing more, and are not closed. */
  stall(pattern = /./, bound = STALLED_FOR) {
    this.catchUp()
    for (const stream of this.streams)
      if (pattern.test(stream.target.path))
        stream.excusedUntil = Math.min(stream.excusedUntil ?? Infinity, this.#sim.clock.now + bound)
  }

  hang() {
    this.stall(/./, HUNG_FOR)
  }

  /** The streams that match are closed, as when the API server restarts or has forgotten a version. */
  cut(pattern = /./) {
    for (const { target, listener } of [...this.streams])
      if (pattern.test(target.path)) listener.onEnd(false)
  }

  /** Whether a change has yet to reach the proxy, and has not been on its way for longer than is promised. */
  get isBehind() {
    const { now } = this.#sim.clock
    return [...this.streams].some(
      ({ changedAt, excusedUntil = changedAt + this.lag }) =>
        changedAt !== undefined && now < excusedUntil,
    )
  }

  answer(request) {
    this.catchUp()
    const replica = this.#replicas[this.route(request)]
    if (request.method === 'POST') replica.keepNote(request.body)
    return { status: 200, text: JSON.stringify(replica.readState()) }
  }

  /** Gives the function that finds a read's token from its reply. */
  beginRead(request) {
    this.catchUp()
    const [path, query] = request.path.split('?')
    const route = parseRequest(request.method, path, new URLSearchParams(query))
    return route && this.#replicas[this.route(request)].beginRead(route, request.scope)
  }

  /** Streams run only when asked to. On the clock they would never leave it without an event. */
  catchUp() {
    const { now } = this.#sim.clock
    for (const stream of [...this.streams]) {
      if (stream.seen === undefined) continue
      if (this.#hasChanged(stream)) stream.changedAt ??= now
      if (stream.excusedUntil !== undefined) continue
      for (; stream.endsAt < (stream.changedAt ?? now); stream.endsAt += stream.lasts) {
        this.#deliveringAt = stream.endsAt
        stream.listener.onQuiet()
      }
      this.#deliveringAt = undefined
      if (now >= stream.changedAt + this.lag) stream.listener.onEnd(false)
    }
  }

  #open = (target, listener) => {
    const { clock } = this.#sim
    const stream = { target, listener, lasts: target.seconds * 1000, ...parseRoute(target.path) }

    this.streams.add(stream)
    this.opened++
    clock.after(this.opening, () => {
      if (!this.streams.has(stream) || stream.excusedUntil !== undefined) return
      if (this.refused.has(stream.plural)) return listener.onEnd(true)
      const { history, resources } = this.#store
      const endsAt = clock.now + stream.lasts
      Object.assign(stream, { history, seen: history.length, kinds: resources.length, endsAt })
      listener.onQuiet()
    })
    return () => this.streams.delete(stream)
  }

  #hasChanged(stream) {
    const { history, resources } = this.#store
    const { group, plural, namespace, target } = stream
    // A cluster that is restored has a new API server.
    if (history !== stream.history) return true
    if (plural === 'customresourcedefinitions' && resources.length !== stream.kinds) return true
    const changes = history.slice(stream.seen)
    stream.seen = history.length
    const [field, value] = target.fieldSelector.split('=')
    const matches = (object) =>
      object &&
      (!namespace || object.metadata.namespace === namespace) &&
      (!field || String(field.split('.').reduce((part, key) => part?.[key], object)) === value) &&
      labelTest(target.labelSelector)(object.metadata.labels)
    return changes.some(
      ({ resource, before, after }) =>
        resource.group === group && resource.plural === plural && [before, after].some(matches),
    )
  }
}
