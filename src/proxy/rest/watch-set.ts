/**
 * The watches of one scope, and their token. It does no I/O and keeps no objects.
 *
 * A read is given the token only if its watch was open before the read began. The token changes
 * whenever an open watch ends, and a watch ends at its first event. So while the token is the same,
 * every read that was given it would get the same answer again.
 */
import { REQUEST_TIMEOUT } from '../../kube/transport.ts'
import { SWEEP_EVERY } from '../../protocol/rest.ts'
import { DEFINITIONS, type WatchTarget } from './target.ts'

/** A read past this many watches gets no token, so its cluster is swept at every tick. */
export const MOST_WATCHES = 200
const UNUSED_AFTER = 1.5 * SWEEP_EVERY
const REFUSED_FOR = 300_000

export interface WatchListener {
  /** The watch has opened, or has run its whole time with no event and goes on. */
  onQuiet(): void
  /** Something has changed, or may have. `isRefused` if trying again soon would be no use. */
  onEnd(isRefused: boolean): void
}

/** Starts a watch, and gives the function that stops it. The listener is called later, never at once. */
export type OpenWatch = (target: WatchTarget, listener: WatchListener) => () => void

interface Watch {
  state: 'opening' | 'open' | 'refused'
  /** It ends then, unless it has been heard from again. */
  lapsesAt: number
  readAt: number
  stop(): void
}

const toKey = ({ path, labelSelector, fieldSelector, seconds }: WatchTarget): string =>
  JSON.stringify([path, labelSelector, fieldSelector, seconds])

export class WatchSet {
  readonly #id: string
  readonly #open: OpenWatch
  readonly #now: () => number
  readonly #watches = new Map<string, Watch>()
  #ended = 0

  /** No other set may ever have the same `id`, in this process or another. */
  constructor(id: string, open: OpenWatch, now: () => number) {
    this.#id = id
    this.#open = open
    this.#now = now
  }

  readToken(): string | undefined {
    const now = this.#now()
    for (const [key, { lapsesAt }] of this.#watches) if (now >= lapsesAt) this.#end(key)
    return this.#isIn('open', DEFINITIONS) ? `${this.#id}.${this.#ended}` : undefined
  }

  /** Call it before a read is sent, and what it returns with the reply's status. That gives the read's token. */
  beginRead(target: WatchTarget, isList: boolean): (status: number) => string | undefined {
    const token = this.readToken()
    const isWatched = this.#isIn('open', target)
    this.#keep(DEFINITIONS)
    return (status) => {
      // The kind is not served, which only a CRD can change.
      if (status === 404 && isList) return token
      if ((status !== 200 && status !== 404) || this.#isIn('refused', DEFINITIONS)) return undefined
      this.#keep(target)
      return isWatched ? token : undefined
    }
  }

  close(): void {
    for (const key of this.#watches.keys()) this.#end(key)
  }

  #isIn(state: Watch['state'], target: WatchTarget): boolean {
    return this.#watches.get(toKey(target))?.state === state
  }

  #keep(target: WatchTarget): void {
    const [key, now] = [toKey(target), this.#now()]
    const known = this.#watches.get(key)
    if (known) known.readAt = now
    if (known || (this.#watches.size >= MOST_WATCHES && target !== DEFINITIONS)) return

    const patience = target.seconds * 1000 + REQUEST_TIMEOUT
    const isCurrent = (): boolean => this.#watches.get(key) === watch
    const stop = this.#open(target, {
      onQuiet: () => {
        if (!isCurrent()) return
        if (this.#now() >= watch.readAt + UNUSED_AFTER) return this.#end(key)
        watch.state = 'open'
        watch.lapsesAt = this.#now() + patience
      },
      onEnd: (isRefused) => {
        if (!isCurrent()) return
        this.#end(key)
        if (isRefused)
          this.#watches.set(key, {
            ...watch,
            state: 'refused',
            lapsesAt: this.#now() + REFUSED_FOR,
          })
      },
    })
    const watch: Watch = { state: 'opening', lapsesAt: now + patience, readAt: now, stop }
    this.#watches.set(key, watch)
  }

  /** The next read opens it again. One that no sweep needs any more is then not there to wake the cluster. */
  #end(key: string): void {
    const watch = this.#watches.get(key)
    if (watch?.state === 'open') this.#ended++
    this.#watches.delete(key)
    watch?.stop()
  }
}
