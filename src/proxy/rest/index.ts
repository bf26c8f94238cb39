/** What the proxy keeps so that one cluster's ticks can rest: the watches of two scopes, and a note. */
import {
  MAX_NOTE_LENGTH,
  type RestState,
  type WatchScope,
  watchScopeSchema,
} from '../../protocol/rest.ts'
import type { Route } from '../route.ts'
import { findTarget } from './target.ts'
import { type OpenWatch, WatchSet } from './watch-set.ts'

export class Rest {
  readonly #sets: Record<WatchScope, WatchSet>
  #note: string | undefined
  #isClosed = false

  /** `id` is unique, so that no token outlives a restart or fits another proxy of the same cluster. */
  constructor(id: string, open: OpenWatch, now: () => number) {
    this.#sets = {
      own: new WatchSet(`${id}.own`, open, now),
      members: new WatchSet(`${id}.members`, open, now),
    }
  }

  readState(): RestState {
    const { own, members } = this.#sets
    return { tokens: { own: own.readToken(), members: members.readToken() }, note: this.#note }
  }

  /** False if the note is too long. */
  keepNote(note: string): boolean {
    if (note.length > MAX_NOTE_LENGTH) return false
    this.#note = note
    return true
  }

  /** As `WatchSet.beginRead`, for a read that the rules allow. One that names no scope is not watched. */
  beginRead(route: Route, header: string | undefined): (status: number) => string | undefined {
    const { data: scope } = watchScopeSchema.safeParse(header)
    const isPlainRead = (route.verb === 'list' || route.verb === 'get') && !route.subresource
    if (!scope || !isPlainRead || this.#isClosed) return () => undefined
    const finish = this.#sets[scope].beginRead(findTarget(route, scope), route.verb === 'list')
    return (status) => (this.#isClosed ? undefined : finish(status))
  }

  close(): void {
    this.#isClosed = true
    for (const set of Object.values(this.#sets)) set.close()
  }
}
