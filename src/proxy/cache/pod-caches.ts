/**
 * Answers a rollout's lists of pods from a watch. A namespace has a cache only while the Worker is
 * writing to its pods. Whatever a cache cannot answer goes to the API server, as it would without one.
 */
import { setTimeout as sleep } from 'node:timers/promises'
import type { Upstream } from '../upstream.ts'
import { type Followed, fill, follow } from './follow.ts'
import type { ListCache, RelayedWrite } from './list-cache.ts'

/** A cached list is one page, and the Worker reads at most 8 MiB of a page. */
const MOST_IN_ONE = 6 * 2 ** 20
const MOST_IN_ALL = 32 * 2 ** 20
const MOST_CACHES = 32
/** A namespace loses its caches this long after the last write to its pods. */
const KEPT_FOR = 30_000
/** A watch that has not caught up in this time is given up. */
const CATCH_UP = 500
const LOOK_EVERY = 5

interface Entry {
  /** Undefined if the list is too large, or could not be read. It is not tried again for a while. */
  filled: Promise<ListCache | undefined>
  size: number
  stop: AbortController
}

interface BusyNamespace {
  /** By the fields that they keep. */
  entries: Map<string, Entry>
  expiry: NodeJS.Timeout
}

export class PodCaches {
  readonly #upstream: Upstream
  readonly #namespaces = new Map<string, BusyNamespace>()

  constructor(upstream: Upstream) {
    this.#upstream = upstream
  }

  noteWrite(namespace: string, write: RelayedWrite): void {
    const busy = this.#namespaces.get(namespace) ?? this.#open(namespace)
    busy.expiry.refresh()
    for (const { filled } of busy.entries.values())
      void filled.then((cache) => cache?.noteWrite(write))
  }

  /** The namespace's pods as a list no older than `floor`, or undefined if only the API server can say. */
  async list(namespace: string, keep: string, floor: bigint): Promise<string | undefined> {
    const entries = this.#namespaces.get(namespace)?.entries
    const entry = entries?.get(keep) ?? (entries && this.#start(entries, { namespace, keep }))
    const cache = await entry?.filled
    if (!entry || !cache) return undefined
    const deadline = performance.now() + CATCH_UP
    while (!entry.stop.signal.aborted) {
      const state = cache.judge(floor, performance.now())
      if (state !== 'behind') return state === 'current' ? cache.render() : undefined
      if (performance.now() > deadline) entry.stop.abort()
      else await sleep(LOOK_EVERY)
    }
    return undefined
  }

  #open(namespace: string): BusyNamespace {
    const entries = new Map<string, Entry>()
    const expiry = setTimeout(() => {
      this.#namespaces.delete(namespace)
      for (const { stop } of entries.values()) stop.abort()
    }, KEPT_FOR).unref()
    this.#namespaces.set(namespace, { entries, expiry })
    return { entries, expiry }
  }

  #start(
    entries: Map<string, Entry>,
    list: Pick<Followed, 'namespace' | 'keep'>,
  ): Entry | undefined {
    if (this.#listEntries().length >= MOST_CACHES) return undefined
    const stop = new AbortController()
    const onChange = ({ size }: ListCache): void => {
      entry.size = size
      const total = this.#listEntries().reduce((sum, other) => sum + other.size, 0)
      if (size > MOST_IN_ONE || total > MOST_IN_ALL) throw new Error('too large to cache')
    }
    const followed = { ...list, upstream: this.#upstream, signal: stop.signal, onChange }
    const filled = fill(followed).then(
      ({ cache, version }) => {
        stop.signal.addEventListener('abort', () => entries.delete(list.keep))
        void follow(followed, cache, version)
          .catch(() => {})
          .then(() => stop.abort())
        return cache
      },
      () => {
        entry.size = 0
        return undefined
      },
    )
    const entry: Entry = { filled, size: 0, stop }
    entries.set(list.keep, entry)
    return entry
  }

  #listEntries(): Entry[] {
    return [...this.#namespaces.values()].flatMap(({ entries }) => [...entries.values()])
  }
}
