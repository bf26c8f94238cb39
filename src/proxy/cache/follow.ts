/** Fills a cache of one namespace's pods from the API server, and keeps it up to date with one watch. */
import { createInterface } from 'node:readline'
import * as z from 'zod'
import { parseExactJson } from '../../kube/json.ts'
import { versionSchema } from '../../kube/object.ts'
import { MAX_PAGE_OBJECTS } from '../../kube/page-size.ts'
import { apiPath } from '../../kube/path.ts'
import { PODS } from '../../kube/resources.ts'
import { exchange } from '../forward.ts'
import { makeSlimmer } from '../slim.ts'
import type { Upstream } from '../upstream.ts'
import { ListCache } from './list-cache.ts'

const HEADERS = { accept: 'application/json', 'user-agent': 'headroom' }

const itemSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string(), resourceVersion: versionSchema }),
})
const pageSchema = z.object({
  metadata: z.object({ resourceVersion: versionSchema, continue: z.string().optional() }),
  items: z.array(itemSchema),
})
const eventSchema = z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED']), object: itemSchema })

export interface Followed {
  upstream: Upstream
  namespace: string
  /** The fields to keep, as the Worker's header gives them. */
  keep: string
  signal: AbortSignal
  /** Called after each page and each event. It may throw, which ends the cache. */
  onChange(cache: ListCache): void
}

/** Throws unless the API server gives the whole list. */
export async function fill(followed: Followed): Promise<{ cache: ListCache; version: string }> {
  const { upstream, namespace, keep, onChange } = followed
  const listedAt = performance.now()
  const search = new URLSearchParams({ limit: String(MAX_PAGE_OBJECTS) })
  let cache: ListCache | undefined
  for (;;) {
    const path = `${apiPath(PODS, namespace)}?${search}`
    const { body } = await exchange(upstream, { method: 'GET', path, headers: HEADERS }, keep)
    const { metadata, items } = pageSchema.parse(parseExactJson(new TextDecoder().decode(body)))
    cache ??= new ListCache(BigInt(metadata.resourceVersion), listedAt)
    for (const item of items) cache.put(item.metadata.name, JSON.stringify(item))
    onChange(cache)
    if (!metadata.continue) return { cache, version: metadata.resourceVersion }
    search.set('continue', metadata.continue)
  }
}

/**
 * Ends with the watch, which is never resumed: an API server that comes back may have been restored,
 * and its versions would then mean something else.
 */
export async function follow(followed: Followed, cache: ListCache, from: string): Promise<void> {
  const { upstream, namespace, keep, signal, onChange } = followed
  const slim = makeSlimmer(keep)
  const path = `${apiPath(PODS, namespace)}?watch=true&resourceVersion=${from}`
  const response = await upstream({ method: 'GET', path, headers: HEADERS, signal })
  try {
    for await (const line of createInterface({ input: response })) {
      const { type, object } = eventSchema.parse(parseExactJson(line))
      const { name, resourceVersion } = object.metadata
      cache.put(name, type === 'DELETED' ? undefined : JSON.stringify(slim(object)))
      cache.reach(BigInt(resourceVersion))
      onChange(cache)
    }
  } finally {
    response.destroy()
  }
}
