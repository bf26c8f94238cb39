/** A Kubernetes client over `fetch`: paged lists, and conditional writes. */
import * as z from 'zod'
import { Coalescer, MAX_BATCH } from './coalesce.ts'
import { parseDiscovery } from './discovery.ts'
import { Failure, hasCode } from './errors.ts'
import { canonicalJson, isRecord, parseExactJson, parseJson } from './json.ts'
import { isUndiscovered } from './not-found.ts'
import { formatApiVersion, type Resource } from './object.ts'
import { growLimit, MAX_PAGE_OBJECTS, maxPageBytes, shrinkLimit } from './page-size.ts'
import { apiPath } from './path.ts'
import type { LiveReader, Preview, Query } from './reader.ts'
import { redactSecret } from './redact.ts'
import { formatSelector } from './selector.ts'
import { Throttle } from './throttle.ts'
import {
  type Call,
  type Connection,
  isSuccess,
  REQUEST_TIMEOUT,
  type Reply,
  type Runtime,
  replyFailure,
  send,
  strayReply,
} from './transport.ts'
import { isConflict, type Write } from './write.ts'

const FIELD_MANAGER = 'headroom'
const WIDTH = 16
/** Carries a query's `keep`. Any other proxy ignores it. */
export const KEEP_HEADER = 'headroom-keep'
/** Carries a query's `notOlderThan`. Any other proxy ignores this too, and so the list is live. */
export const FLOOR_HEADER = 'headroom-not-older-than'

/** Asks for a list of metadata alone. A proxy that does not pass this on gets whole objects. */
export const METADATA_LIST =
  'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json'
/** The same for the reply to a write. */
export const METADATA_OBJECT =
  'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json'

const blameSchema = z.object({
  details: z.object({ causes: z.array(z.object({ field: z.string().optional() })) }),
})

const pageSchema = z.object({
  apiVersion: z.string().optional(),
  kind: z.string().optional(),
  metadata: z.object({ continue: z.string().optional() }),
  items: z.array(z.unknown()).nullable(),
})

const WIRE: Record<Write['verb'], { method: string; type: string }> = {
  create: { method: 'POST', type: 'application/json' },
  merge: { method: 'PATCH', type: 'application/merge-patch+json' },
  'strategic-merge': { method: 'PATCH', type: 'application/strategic-merge-patch+json' },
  apply: { method: 'PATCH', type: 'application/apply-patch+yaml' },
  delete: { method: 'DELETE', type: 'application/json' },
}

/** A Kubernetes client over `fetch`, made for one pass and then dropped. */
export class Client implements LiveReader {
  readonly #connection: Connection
  readonly #coalescer: Coalescer
  readonly #throttle = new Throttle()
  /**
   * Once a read goes unanswered, or the server still says 429 after the retries, every further
   * request fails at once: a dead cluster costs one timeout, and a busy one is left alone.
   */
  #outage: Error | undefined
  readonly #discovery = new Map<string, Promise<Reply>>()
  readonly #fieldManager: string

  constructor(connection: Connection, fieldManager = FIELD_MANAGER) {
    this.#fieldManager = fieldManager
    const coalescer = new Coalescer(connection.url, connection.runtime)
    const runtime: Runtime = {
      ...connection.runtime,
      fetch: (url, init) => coalescer.fetch(url, init),
    }
    this.#coalescer = coalescer
    this.#connection = { ...connection, runtime }
  }

  /** How many writes are worth having in flight at once. */
  get width(): number {
    return this.#coalescer.isSupported ? MAX_BATCH : WIDTH
  }

  async list<T>(resource: Resource, query: Query, parse: (item: unknown) => T): Promise<T[]> {
    try {
      return await this.#listPages(resource, query, parse)
    } catch (error) {
      // The snapshot behind a page token has expired. Pages of two snapshots must not be mixed.
      if (hasCode(error, 'Expired')) return this.#listPages(resource, query, parse)
      throw error
    }
  }

  async get(resource: Resource, namespace: string | undefined, name: string): Promise<unknown> {
    try {
      const { text } = await this.#read(resource, { path: apiPath(resource, namespace, name) })
      const object = parseExactJson(text)
      if (readMetadata(object)?.name !== name) throw strayReply(200)
      return object
    } catch (error) {
      if (hasCode(error, 'NotFound')) return undefined
      throw error
    }
  }

  /**
   * Every attempt carries the same `key`. Throws only if nothing that was sent can land. An applied
   * object may be megabytes, so only its metadata is asked for in reply.
   */
  write(write: Write, key: string, sendBy?: number, isSentOnce = false): Promise<Reply> {
    return this.#write(write, { key, sendBy, isSentOnce, metadataOnly: write.verb === 'apply' })
  }

  /** Why the API server would turn a write down, if it would. A lost race is no reason. */
  async dryRun(write: Write): Promise<Failure | undefined> {
    // A delete with a body takes its options from there alone.
    const body = write.verb === 'delete' ? { ...write.body, dryRun: ['All'] } : write.body
    const reply = await this.#write({ ...write, body }, { isDryRun: true })
    return isSuccess(reply) || isConflict(write, reply) ? undefined : replyFailure(reply)
  }

  async preview(
    write: Write,
    { metadataOnly }: Pick<Query, 'metadataOnly'> = {},
  ): Promise<Preview> {
    const reply = await this.#write(write, { isDryRun: true, metadataOnly })
    const body = parseExactJson(reply.text)
    if (isSuccess(reply) && isRecord(body)) return { object: body }
    const failure = replyFailure(reply)
    if (failure.code === 'Unreachable' || failure.code === 'Throttled') throw failure
    const causes = blameSchema.safeParse(body).data?.details.causes ?? []
    return { failure, fields: causes.flatMap(({ field }) => field ?? []) }
  }

  async discover(apiVersion: string): Promise<Resource[]> {
    if (this.#outage) throw this.#outage
    const path = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`
    return parseDiscovery(apiVersion, await send(this.#connection, { method: 'GET', path }))
  }

  async #write(
    write: Write,
    options: Pick<Call, 'sendBy' | 'isSentOnce'> & {
      key?: string
      isDryRun?: boolean
      metadataOnly?: boolean
    },
  ): Promise<Reply> {
    if (this.#outage) throw this.#outage
    const { key, sendBy, isSentOnce, isDryRun, metadataOnly } = options
    const { verb, resource, namespace, name, subresource } = write
    const { method, type } = WIRE[verb]
    const path = apiPath(resource, namespace, verb === 'create' ? undefined : name, subresource)
    // The server gives up when we do, which bounds how late a write can land.
    const search = new URLSearchParams({ timeout: `${REQUEST_TIMEOUT / 1000}s` })
    if (verb !== 'delete') search.set('fieldManager', this.#fieldManager)
    if (verb === 'apply') search.set('force', 'true')
    if (isDryRun) search.set('dryRun', 'All')
    const headers = {
      'content-type': type,
      ...(key && { 'idempotency-key': key }),
      ...(metadataOnly && { accept: METADATA_OBJECT }),
    }
    const body = canonicalJson(write.body)
    const call = { method, path: `${path}?${search}`, headers, body, sendBy, isSentOnce }
    const answer = await this.#throttle.run(
      body.length,
      () => send(this.#connection, call),
      () => this.#confirmStillDue(sendBy),
    )
    const reply = isSuccess(answer) ? answer : { ...answer, text: redactSecret(write, answer.text) }
    if (reply.status === 429) this.#outage = replyFailure(reply)
    // A sign-in page, for one. Whether the write got past it is not known.
    if (isSuccess(reply) && !readMetadata(parseJson(reply.text)))
      return { status: 0, text: strayReply(reply.status).message, inDoubt: true }
    const isUnserved = reply.origin === 'unknown' && (await this.#isUnserved(write))
    return isUnserved ? { ...reply, origin: 'API server' } : reply
  }

  /** For a write that has had to wait its turn. Throws if it may no longer be sent. */
  #confirmStillDue(sendBy = Infinity): void {
    if (this.#outage) throw this.#outage
    if (this.#connection.runtime.now() >= sendBy)
      throw new Failure('transient', 'the time for this write ran out while it waited')
  }

  /** Our proxy marks only the reads that it relays, so a read settles a write's bare 404. */
  async #isUnserved({ resource, namespace }: Write): Promise<boolean> {
    return this.#read(resource, { path: `${apiPath(resource, namespace)}?limit=1` }).then(
      () => false,
      (error) => hasCode(error, 'NotFound'),
    )
  }

  async #listPages<T>(resource: Resource, query: Query, parse: (item: unknown) => T): Promise<T[]> {
    let limit = MAX_PAGE_OBJECTS
    const search = new URLSearchParams({ limit: String(limit) })
    if (query.selector) search.set('labelSelector', formatSelector(query.selector))
    const byName = query.name && `metadata.name=${query.name.replace(/[\\,=]/g, '\\$&')}`
    const fields = [byName, query.fields].filter(Boolean).join(',')
    if (fields) search.set('fieldSelector', fields)
    const headers = {
      ...(query.keep && { [KEEP_HEADER]: query.keep.join(',') }),
      ...(query.metadataOnly && { accept: METADATA_LIST }),
      ...(query.notOlderThan && { [FLOOR_HEADER]: query.notOlderThan }),
    }
    const decode = query.exact ? parseExactJson : parseJson
    const items: T[] = []
    for (;;) {
      const path = `${apiPath(resource, query.namespace)}?${search}`
      const maxBytes = maxPageBytes(limit)
      const { text, isCutShort } = await this.#read(resource, { path, headers, maxBytes })
      limit = isCutShort ? shrinkLimit(limit, text) : growLimit(limit, text.length)
      search.set('limit', String(limit))
      if (isCutShort) continue
      const page = parsePage(resource, decode(text))
      for (const item of page.items ?? []) items.push(parse(item))
      if (!page.metadata.continue) return items
      search.set('continue', page.metadata.continue)
    }
  }

  async #read(resource: Resource, call: Omit<Call, 'method'>): Promise<Reply> {
    if (this.#outage) throw this.#outage
    const reply = await send(this.#connection, { method: 'GET', ...call })
    if (isSuccess(reply)) return reply
    const isUnserved =
      reply.origin === 'unknown' && (await isUndiscovered(resource, (path) => this.#discover(path)))
    const error = replyFailure(isUnserved ? { ...reply, origin: 'API server' } : reply)
    if (error.code === 'Unreachable' || error.code === 'Throttled') this.#outage = error
    throw error
  }

  /** Each discovery document is asked for once. */
  async #discover(path: string): Promise<unknown> {
    const reply = this.#discovery.get(path) ?? send(this.#connection, { method: 'GET', path })
    this.#discovery.set(path, reply)
    return parseJson((await reply).text)
  }
}

function parsePage(resource: Resource, body: unknown): z.infer<typeof pageSchema> {
  const page = pageSchema.safeParse(body).data
  const asked = formatApiVersion(resource)
  // A CRD may name its list's kind, so the ending is left open.
  const { apiVersion = asked, kind = resource.kind } = page ?? {}
  if (page && kind === 'PartialObjectMetadataList') return page
  if (page && apiVersion === asked && kind.startsWith(resource.kind)) return page
  throw strayReply(200, `it is no list of ${resource.plural}`)
}

function readMetadata(body: unknown): Record<string, unknown> | undefined {
  return isRecord(body) && isRecord(body.metadata) ? body.metadata : undefined
}
