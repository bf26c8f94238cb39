/** Watches of metadata: one that reconnects by itself, for the notifier, and the requests that it is made of. */
import type { IncomingMessage } from 'node:http'
import { createInterface } from 'node:readline'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import * as z from 'zod'
import { Failure, httpFailure } from '../kube/errors.ts'
import type { Resource } from '../kube/object.ts'
import { apiPath } from '../kube/path.ts'
import { REQUEST_TIMEOUT } from '../kube/transport.ts'
import type { Upstream } from './upstream.ts'

const WATCH_SECONDS = 240
const RETRY_AFTER = 1000
/** How long until a kind that is not installed, or not permitted, is looked for again. */
const ABSENT_RETRY_AFTER = 15_000

const askForMetadata = (kind: string): Record<string, string> => ({
  accept: `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`,
  'user-agent': 'headroom',
})

export const versionedSchema = z.object({
  metadata: z.object({
    name: z.string().optional(),
    namespace: z.string().optional(),
    resourceVersion: z.string(),
  }),
})
export type Changed = z.infer<typeof versionedSchema>['metadata']

const eventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']), object: versionedSchema }),
  z.object({ type: z.literal('ERROR') }),
])
type WatchEvent = z.infer<typeof eventSchema>

export interface Watch {
  upstream: Upstream
  resource: Resource
  namespace?: string
  labelSelector: string
  signal: AbortSignal
  onChange(changed: Changed): void
  /** The watch has started afresh, so anything may have changed unseen. */
  onGap(): void
}

/** Follows one kind until aborted. It keeps no objects, only the version to go on from. */
export async function watch(options: Watch): Promise<void> {
  const { upstream, resource, namespace, labelSelector, signal } = options
  const path = apiPath(resource, namespace)
  const stream = { upstream, path, selectors: { labelSelector }, signal }
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    let pause = RETRY_AFTER
    try {
      let version: string | undefined = await readCurrentVersion(stream)
      if (!isFirst) options.onGap()
      while (version !== undefined) version = await follow(stream, version, options.onChange)
    } catch (error) {
      if (error instanceof Failure && (error.status === 404 || error.status === 403))
        pause = ABSENT_RETRY_AFTER
    }
    await sleep(pause, undefined, { signal }).catch(() => {})
  }
}

/** Returns the version to resume from, or undefined if the server no longer has it (410). */
async function follow(
  stream: Stream,
  from: string,
  onChange: Watch['onChange'],
): Promise<string | undefined> {
  let version = from
  for await (const event of await readEvents(stream, from, WATCH_SECONDS)) {
    if (event.type === 'ERROR') return undefined
    version = event.object.metadata.resourceVersion
    if (event.type !== 'BOOKMARK') onChange(event.object.metadata)
  }
  // A server that ends every watch at once must not be asked again in a tight loop.
  return version === from ? undefined : version
}

/** The objects of one collection that some selectors match. */
export interface Stream {
  upstream: Upstream
  path: string
  selectors: { labelSelector: string; fieldSelector?: string }
  signal: AbortSignal
}

export async function readCurrentVersion(stream: Stream): Promise<string> {
  const response = await open(stream, { limit: '1' }, 'PartialObjectMetadataList', REQUEST_TIMEOUT)
  return versionedSchema.parse(await json(response)).metadata.resourceVersion
}

/** Resolves once the server has taken the watch. The events end without an error only if the server ended them. */
export async function readEvents(
  stream: Stream,
  from: string,
  seconds: number,
): Promise<AsyncIterable<WatchEvent>> {
  const query = {
    watch: 'true',
    resourceVersion: from,
    allowWatchBookmarks: 'true',
    timeoutSeconds: String(seconds),
  }
  const timeout = seconds * 1000 + REQUEST_TIMEOUT
  return parseEvents(await open(stream, query, 'PartialObjectMetadata', timeout))
}

async function* parseEvents(response: IncomingMessage): AsyncGenerator<WatchEvent> {
  try {
    for await (const line of createInterface({ input: response }))
      yield eventSchema.parse(JSON.parse(line))
    if (!response.complete) throw new Failure('transient', 'the watch was cut off')
  } finally {
    response.destroy()
  }
}

async function open(
  { upstream, path, selectors, signal }: Stream,
  query: Record<string, string>,
  kind: string,
  timeout: number,
): ReturnType<Upstream> {
  const response = await upstream({
    method: 'GET',
    path: `${path}?${new URLSearchParams({ ...selectors, ...query })}`,
    headers: askForMetadata(kind),
    signal: AbortSignal.any([signal, AbortSignal.timeout(timeout)]),
  })
  if (response.statusCode === 200) return response
  response.resume()
  throw httpFailure(response.statusCode ?? 502, `cannot watch ${path}`)
}
