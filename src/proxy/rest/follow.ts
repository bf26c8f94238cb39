/** The I/O behind a `WatchSet`: one watch of metadata on the API server, until its first event. */
import { toFailure } from '../../kube/errors.ts'
import type { Upstream } from '../upstream.ts'
import { readCurrentVersion, readEvents, type Stream } from '../watch.ts'
import type { OpenWatch, WatchListener } from './watch-set.ts'

/** RBAC from before `watch` was granted, and kinds that cannot be watched. */
const REFUSALS: unknown[] = [400, 403, 404, 405]

export function watchThrough(upstream: Upstream): OpenWatch {
  return ({ path, seconds, ...selectors }, listener) => {
    const stop = new AbortController()
    follow({ upstream, path, selectors, signal: stop.signal }, seconds, listener).then(
      () => listener.onEnd(false),
      (error) => listener.onEnd(REFUSALS.includes(toFailure(error).status)),
    )
    return () => stop.abort()
  }
}

/**
 * Bookmarks are no sign of life, since the API server sends none while nothing of a kind changes. The
 * orderly end of a response is one: every earlier event has come before it.
 */
async function follow(stream: Stream, seconds: number, listener: WatchListener): Promise<void> {
  let version = await readCurrentVersion(stream)
  for (let isFirst = true; ; isFirst = false) {
    const openedAt = performance.now()
    const events = await readEvents(stream, version, seconds)
    if (isFirst) listener.onQuiet()
    for await (const event of events) {
      if (event.type !== 'BOOKMARK') return
      version = event.object.metadata.resourceVersion
    }
    // A server that is shutting down ends its watches early, and must not be asked in a tight loop.
    if (performance.now() - openedAt < seconds * 500) return
    listener.onQuiet()
  }
}
