/**
 * Two proxies for each cluster, whose caches of pods are the product's own. Their watches lag, stall
 * and restart, and each hears only of the writes that it has relayed itself.
 */
import { findNewVersion } from '../../src/kube/write.ts'
import { ListCache } from '../../src/proxy/cache/list-cache.ts'
import { parseRoute } from '../fake/api.ts'

const LAGS = [0, 0, 30, 400, 1500, 6000, Infinity]

export class Caches {
  /** Chooses the proxy of a request, and the lag of a new watch. A race replaces them. */
  chooseProxy = () => this.#random.pick([0, 0, 0, 1])
  chooseLag = () => this.#random.pick(LAGS)
  restarts = () => this.#random.chance(0.05)
  #sim
  #random
  #watches = new Map()
  /** When each change of a pod was made, by its version. */
  #times = new Map()

  constructor(sim, random, store) {
    this.#sim = sim
    this.#random = random
    this.store = store
    this.pods = store.resources.find(({ kind }) => kind === 'Pod')
    store.observe([this.pods], () => void this.#times.set(store.history.length + 1, sim.clock.now))
  }

  /** Undefined if the request goes on to the API server. */
  answer({ method, path, floor, by }) {
    const { plural, namespace, search } = parseRoute(path)
    if (
      method !== 'GET' ||
      plural !== 'pods' ||
      !floor ||
      !/^limit=\d+(&labelSelector=[^&]*)?$/.test(search)
    )
      return undefined
    const key = `${this.chooseProxy()} ${namespace}`
    if (!this.#watches.has(key) || this.restarts()) this.#watches.set(key, this.#start(namespace))
    const watch = this.#watches.get(key)
    this.#deliver(watch, namespace)
    const state = watch.cache.judge(BigInt(floor), this.#sim.clock.now)
    const isStale = this.store.history
      .slice(watch.version)
      .some(({ resource }) => resource.kind === 'Pod')
    this.#sim.count(
      state === 'current'
        ? `lists from a ${isStale ? 'lagging' : 'current'} cache`
        : `caches that were ${state}`,
    )
    if (state !== 'current') return undefined
    by.hasUsedCache = true
    return { status: 200, text: watch.cache.render() }
  }

  noteLanded({ method, path, body }, { status, text }) {
    const { plural, namespace } = parseRoute(path)
    if (method === 'GET' || plural !== 'pods' || status >= 300 || path.includes('dryRun')) return
    const version = findNewVersion(JSON.parse(body), text)
    const { cache } = this.#watches.get(`${this.chooseProxy()} ${namespace}`) ?? {}
    if (version) cache?.noteWrite({ version: BigInt(version), sentAt: this.#sim.clock.now })
  }

  /** Starts the first proxy's watch afresh, as some other reader's list would. */
  restart(namespace) {
    this.#watches.set(`0 ${namespace}`, this.#start(namespace))
  }

  #start(namespace) {
    const version = this.store.history.length
    const cache = new ListCache(BigInt(version), this.#sim.clock.now)
    for (const pod of this.store.list(this.pods))
      if (pod.metadata.namespace === namespace) cache.put(pod.metadata.name, JSON.stringify(pod))
    return { cache, version, lag: this.chooseLag() }
  }

  #deliver(watch, namespace) {
    for (const { resource, before, after } of this.store.history.slice(watch.version)) {
      const { metadata } = after ?? before
      const isWatched = resource.kind === 'Pod' && metadata.namespace === namespace
      if (isWatched && this.#times.get(watch.version + 1) + watch.lag > this.#sim.clock.now) return
      watch.version++
      if (!isWatched) continue
      watch.cache.put(metadata.name, after && JSON.stringify(after))
      watch.cache.reach(BigInt(watch.version))
    }
  }
}
