/**
 * One list, kept up to date by a watch, and the rules for when it may stand in for the API server's.
 * It does no I/O and is given the time, so the simulation runs this very class.
 *
 * Events alone do not show that a watch is current, since one that lags goes on delivering old ones.
 * A write that the proxy has relayed does. Say that it is sent at 10.0 s and makes version 812. Once
 * the watch reaches 812, the list holds everything that happened before 10.0 s.
 */

/** A list is served only if it is known to hold everything up to this long ago. */
const OLDEST = 2000

/** A write that made a new version of one of the list's objects. */
export interface RelayedWrite {
  version: bigint
  sentAt: number
}

/** `behind` may turn to `current` with the next events. `unproven` needs another write. */
export type CacheState = 'current' | 'behind' | 'unproven'

export class ListCache {
  /** The characters of all the items. */
  size = 0
  #version: bigint
  #provenAt: number
  #awaited: RelayedWrite[] = []
  /** As JSON, by name. */
  readonly #items = new Map<string, string>()

  /** Starts from a list that was asked of the API server at `listedAt`, and came with `version`. */
  constructor(version: bigint, listedAt: number) {
    this.#version = version
    this.#provenAt = listedAt
  }

  /** With no `item`, the object has gone. */
  put(name: string, item: string | undefined): void {
    this.size += (item?.length ?? 0) - (this.#items.get(name)?.length ?? 0)
    if (item === undefined) this.#items.delete(name)
    else this.#items.set(name, item)
  }

  /** The watch has delivered everything up to this version. */
  reach(version: bigint): void {
    this.#version = version
    this.#settle()
  }

  noteWrite(write: RelayedWrite): void {
    this.#awaited.push(write)
    this.#settle()
  }

  /** `floor` is the version that the reader's reservation asks for. */
  judge(floor: bigint, now: number): CacheState {
    // A pass that did not see its own writes would only send them again, and meet a conflict.
    if (this.#awaited.length > 0) return 'behind'
    if (now - this.#provenAt > OLDEST) return 'unproven'
    return this.#version >= floor ? 'current' : 'behind'
  }

  /** As one page. */
  render(): string {
    const items = [...this.#items.values()].join(',')
    return `{"metadata":{"resourceVersion":"${this.#version}"},"items":[${items}]}`
  }

  #settle(): void {
    for (const { version, sentAt } of this.#awaited)
      if (version <= this.#version) this.#provenAt = Math.max(this.#provenAt, sentAt)
    this.#awaited = this.#awaited.filter(({ version }) => version > this.#version)
  }
}
