/**
 * The proxy's routes. It runs inside a cluster and relays the Worker's requests to the API server:
 * it checks the cluster's token, then its own rules, and sends the request on with its own credentials.
 */
import { hash } from 'node:crypto'
import { type Context, Hono } from 'hono'
import { bodyLimit } from 'hono/body-limit'
import * as z from 'zod'
import { BATCH_HEADER, BATCH_PATH } from '../kube/batch-route.ts'
import { FLOOR_HEADER, KEEP_HEADER, METADATA_LIST, METADATA_OBJECT } from '../kube/client.ts'
import { parseJson } from '../kube/json.ts'
import type { Rule } from '../kube/rule.ts'
import { equalInConstantTime } from '../protocol/crypto.ts'
import { REST_PATH } from '../protocol/rest.ts'
import { TOKEN_HEADER } from '../protocol/token.ts'
import { relayBatch } from './batch.ts'
import { PodCaches } from './cache/pod-caches.ts'
import { answerFromCache, noteWrite } from './cache/routes.ts'
import { discover, refuseUnlessClusterScoped } from './discovery.ts'
import { exchange, makeStatusReply, respond, stream } from './forward.ts'
import { confirm404 } from './not-found.ts'
import { ReplyStore, type StoredReply } from './replies.ts'
import type { Rest } from './rest/index.ts'
import { answerRest, watchRead } from './rest/routes.ts'
import { dependsOnScope, isAllowed, parseDiscoveryRoute, parseRoute } from './route.ts'
import type { Upstream } from './upstream.ts'

/** The API server's own limit. */
const MAX_BODY = 3 * 1024 * 1024
const MAX_KEY = 255

export interface ProxiedCluster {
  name: string
  token: string
  rules: readonly Rule[]
  upstream: Upstream
  /** Without it, every tick sweeps. */
  rest?: Rest
  /** Told of each write that the API server accepted, except for dry runs. */
  onWrite?(reply: StoredReply): void
  /** Told of each write as it is sent on, with its answer to come. */
  onSend?(answer: Promise<unknown>): void
}

type ProxyEnv = {
  Variables: { cluster: ProxiedCluster & { replies: ReplyStore; pods: PodCaches } }
}

/** Serves each cluster's declared resources under `/clusters/<name>/`, to whoever has its token. */
export function createProxy(clusters: readonly ProxiedCluster[]): Hono<ProxyEnv> {
  const byName = new Map(
    clusters.map((cluster) => [
      cluster.name,
      { ...cluster, replies: new ReplyStore(), pods: new PodCaches(cluster.upstream) },
    ]),
  )
  const app = new Hono<ProxyEnv>()
  app.get('/healthz', (c) => c.text('ok'))

  app.use('/clusters/:name/*', async (c, next) => {
    const cluster = byName.get(c.req.param('name'))
    const offered = [
      c.req.header('authorization')?.replace(/^Bearer /i, ''),
      ...(c.req.header(TOKEN_HEADER)?.split(',', 2) ?? []),
    ]
    // Never a 404 for an unknown name: the Worker would take that for a kind that is not installed.
    if (!cluster || !offered.some((token) => equalInConstantTime(token ?? '', cluster.token))) {
      return respond(
        makeStatusReply(401, 'the proxy has no such cluster, or this is not its token'),
      )
    }
    c.set('cluster', cluster)
    return next()
  })
  // `bodyLimit` copies a request that has no Content-Length. The Node adapter's request class cannot
  // be copied, so such a request is first turned into a standard one.
  app.use((c, next) => {
    const { url, method, headers, body, signal } = c.req.raw
    if (body && !headers.has('content-length'))
      c.req.raw = new Request(url, { method, headers, body, signal, duplex: 'half' })
    return next()
  })
  app.use(
    bodyLimit({
      maxSize: MAX_BODY,
      onError: () => respond(makeStatusReply(413, 'the body is larger than 3 MiB')),
    }),
  )

  app.get('/clusters/:name/version', async (c) =>
    respond(
      await exchange(c.get('cluster').upstream, { method: 'GET', path: '/version', headers: {} }),
    ),
  )
  app.post(`/clusters/:name${BATCH_PATH}`, (c) => relayBatch(c.req.raw, app.fetch))
  app.on(['GET', 'POST'], `/clusters/:name${REST_PATH}`, (c) =>
    answerRest(c.get('cluster').rest, c.req.raw),
  )
  app.all('/clusters/:name/*', relay)
  app.notFound(() =>
    respond(makeStatusReply(404, 'Kubernetes paths are served under /clusters/<name>/')),
  )
  return app
}

async function relay(c: Context<ProxyEnv>): Promise<Response> {
  const cluster = c.get('cluster')
  const { method } = c.req
  const url = new URL(c.req.url)
  const path = url.pathname.replace(/^\/clusters\/[^/]+/, '')
  const groupVersion = parseDiscoveryRoute(method, path)
  if (groupVersion) return respondToRead(await discover(cluster.upstream, groupVersion))
  const route = parseRoute(method, path, url.searchParams)
  if (!route || c.req.header('upgrade'))
    return respond(makeStatusReply(403, 'the proxy relays only plain requests for resources'))

  const body = method === 'GET' ? undefined : new Uint8Array(await c.req.arrayBuffer())
  if (
    !isAllowed(cluster.rules, route, route.verb === 'create' ? readObjectName(body) : route.name)
  ) {
    const resource = [route.plural, route.subresource].filter(Boolean).join('/')
    const where = route.namespace ? ` in namespace ${route.namespace}` : ''
    return respond(
      makeStatusReply(
        403,
        `the proxy does not allow ${route.verb} on ${resource}${where}; see its --manage and --fleet-* options`,
      ),
    )
  }
  const withToken = watchRead(cluster.rest, route, c.req.raw)
  if (dependsOnScope(cluster.rules, route)) {
    const refusal = await refuseUnlessClusterScoped(cluster.upstream, route)
    if (refusal) return respondToRead(withToken(refusal))
  }

  const metadataForm = body ? METADATA_OBJECT : METADATA_LIST
  const isMetadataOnly = c.req.header('accept') === metadataForm
  // Only these headers are sent on, so a caller's Authorization or Impersonate-* never is.
  const headers = {
    accept: isMetadataOnly ? metadataForm : 'application/json',
    'user-agent': 'headroom',
    ...(body && {
      'content-type':
        route.verb === 'patch' ? (c.req.header('content-type') ?? '') : 'application/json',
      'content-length': String(body.length),
    }),
  }
  const request = { method, path: route.path, headers, body }
  if (route.verb === 'watch')
    return stream(cluster.upstream, { ...request, signal: c.req.raw.signal })
  if (!body) {
    // Cutting a list down drops `managedFields`, which a list of metadata is read for.
    const keep = isMetadataOnly ? undefined : c.req.header(KEEP_HEADER)
    const floor = c.req.header(FLOOR_HEADER)
    const cached = await answerFromCache(cluster.pods, route, { keep, floor })
    // It gets no token, since it may lack a change that the token has counted already.
    if (cached) return respondToRead(cached)
    const answer = await exchange(cluster.upstream, request, keep)
    return respondToRead(withToken(await confirm404(cluster.upstream, route, answer)))
  }

  // The reply to a dry run carries the object's present resourceVersion, which may be somebody else's change.
  const isDryRun =
    url.searchParams.has('dryRun') || (route.verb === 'delete' && asksForDryRun(body))
  const send = async (): Promise<StoredReply> => {
    const sentAt = performance.now()
    const answer = exchange(cluster.upstream, request)
    cluster.onSend?.(answer)
    const reply = await answer
    if (reply.status >= 300 || isDryRun) return reply
    cluster.onWrite?.(reply)
    noteWrite(cluster.pods, route, { body, reply, sentAt })
    return reply
  }
  const key = c.req.header('idempotency-key')
  if (key === undefined) return respond(await send())
  if (key.length > MAX_KEY)
    return respond(makeStatusReply(400, `the Idempotency-Key is longer than ${MAX_KEY} characters`))
  const fingerprint = hash(
    'sha256',
    `${method} ${route.path} ${headers['content-type']} ${hash('sha256', body)}`,
  )
  const result = await cluster.replies.once({ key, fingerprint, now: Date.now() }, send)
  if (!result)
    return respond(makeStatusReply(422, 'this Idempotency-Key was used for a different request'))
  const { reply, replayed } = result
  return respond(
    replayed ? { ...reply, headers: { ...reply.headers, 'idempotent-replayed': 'true' } } : reply,
  )
}

/** The header says that the proxy takes batches, and that it has made sure of a 404. */
function respondToRead(reply: StoredReply): Response {
  return respond({ ...reply, headers: { ...reply.headers, [BATCH_HEADER]: 'true' } })
}

const dryRunSchema = z.object({ dryRun: z.array(z.string()).min(1) })

/** A delete may carry its options in its body. */
function asksForDryRun(body: Uint8Array): boolean {
  return dryRunSchema.safeParse(parseJson(new TextDecoder().decode(body))).success
}

const namedSchema = z.object({ metadata: z.object({ name: z.string() }) })

function readObjectName(body: Uint8Array | undefined): string | undefined {
  return namedSchema.safeParse(parseJson(new TextDecoder().decode(body))).data?.metadata.name
}
