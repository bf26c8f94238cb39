import { CONTROLLERS } from '../../../controllers/index.ts'
import type { Site } from '../../../engine/index.ts'
import {
  CLOCK_SKEW,
  findUpstreamController,
  lastHeartbeat,
  MANAGED,
  rulesFor,
} from '../../../engine/index.ts'
import { Client } from '../../../kube/client.ts'
import { errorMessage } from '../../../kube/errors.ts'
import { apiPath } from '../../../kube/path.ts'
import { listServed } from '../../../kube/reader.ts'
import { NAMESPACES } from '../../../kube/resources.ts'
import { allowsNamespace, type Rule, type Verb } from '../../../kube/rule.ts'
import { type Connection, REQUEST_TIMEOUT, replyFailure, send } from '../../../kube/transport.ts'
import { GROUP, SYSTEM_NAMESPACE } from '../../../protocol/names.ts'

export interface Check {
  hop:
    | 'address'
    | 'Access'
    | 'token'
    | 'API server'
    | 'clock'
    | 'CRDs'
    | 'proxy rules'
    | 'RBAC'
    | 'upstream'
    | 'heartbeat'
  result: 'ok' | 'warning' | 'failed'
  detail: string
  fix?: string
}

const ok = (hop: Check['hop'], detail: string): Check => ({ hop, result: 'ok', detail })
const failed = (hop: Check['hop'], detail: string, fix: string): Check => ({
  hop,
  result: 'failed',
  detail,
  fix,
})
const warning = (hop: Check['hop'], detail: string, fix: string): Check => ({
  ...failed(hop, detail, fix),
  result: 'warning',
})

/** Walks the way from the Worker to one cluster, and changes nothing there. */
export async function* diagnose(site: Site, connection: Connection): AsyncGenerator<Check> {
  const way = await checkWay(site, connection)
  yield* way
  if (way.some(({ hop, result }) => result === 'failed' && hop !== 'clock')) return
  const permissions = await checkPermissions(site, connection)
  yield* permissions
  if (permissions.some(({ result }) => result === 'failed')) return
  const client = new Client(connection)
  yield await checkKinds(site, client)
  yield await checkUpstreamControllers(site, client)
  yield await checkHeartbeat(site, client)
}

async function checkWay(
  { cluster }: Site,
  { url, headers, runtime }: Connection,
): Promise<Check[]> {
  const sentAt = runtime.now()
  let response: Response
  try {
    response = await runtime.fetch(`${url}/version`, {
      headers,
      redirect: 'manual',
      signal: AbortSignal.timeout(REQUEST_TIMEOUT),
    })
  } catch (error) {
    const cause = errorMessage((error as Error).cause ?? error)
    return [
      failed(
        'address',
        `nothing answers at ${url}: ${cause}`,
        "start the proxy, or correct the cluster's url",
      ),
    ]
  }
  const { status } = response
  const text = await response.text()
  const { message } = replyFailure({ status, text, inDoubt: false })
  const isKubernetes = text.includes('"Status"')
  const isAccess =
    /cloudflareaccess/.test(response.headers.get('location') ?? '') ||
    ([401, 403].includes(status) && !isKubernetes)
  if (isAccess) {
    return [
      failed(
        'Access',
        `something before the proxy answered ${status}`,
        'set `access` for this cluster to a valid service token, and give the Access policy the action Service Auth',
      ),
    ]
  }
  if (status === 401 && (cluster.bearerTokenSecret || message.includes('proxy'))) {
    const fix = cluster.bearerTokenSecret
      ? `correct the secret ${cluster.bearerTokenSecret}`
      : `give the proxy the output of: headroom token ${cluster.name}, and the name ${cluster.name}`
    return [failed('token', message, fix)]
  }
  if (isKubernetes && status !== 404)
    return [failed('API server', message, "check the proxy's kubeconfig or service account")]
  if (!text.includes('gitVersion')) {
    return [
      failed(
        'address',
        `${url} answered ${status}, and not as Kubernetes would`,
        `for our proxy the url ends in /clusters/${cluster.name}`,
      ),
    ]
  }
  return [
    ok('address', `${url} leads to an API server`),
    ok('token', 'accepted'),
    checkClock(response, sentAt, runtime.now()),
  ]
}

function checkClock({ headers }: Response, sentAt: number, receivedAt: number): Check {
  const theirs = Date.parse(headers.get('date') ?? '')
  if (Number.isNaN(theirs))
    return warning('clock', 'the answer carries no date', 'compare the clocks by hand')
  // The header has whole seconds, and was written at some time between the two.
  const skew = Math.max(0, theirs - receivedAt, sentAt - (theirs + 1000))
  if (skew <= CLOCK_SKEW) return ok('clock', `within ${CLOCK_SKEW / 1000} s of this machine's`)
  return failed(
    'clock',
    `the cluster's clock is ${Math.round(skew / 1000)} s from this machine's`,
    'synchronize both with NTP: soak times and deadlines depend on it',
  )
}

async function checkPermissions(
  { cluster, config }: Site,
  connection: Connection,
): Promise<Check[]> {
  const rules = rulesFor(CONTROLLERS, { ...cluster, observe: config.observe })
  const refusals = await Promise.all(
    rules.flatMap((rule) =>
      rule.verbs.filter((verb) => verb !== 'watch').map((verb) => probe(connection, rule, verb)),
    ),
  )
  const { proxy = [], rbac = [] } = Object.groupBy(refusals.flat(), ({ byProxy }) =>
    byProxy ? 'proxy' : 'rbac',
  )
  const list = (refused: typeof proxy): string =>
    `refuses to ${[...new Set(refused.map(({ what }) => what))].slice(0, 8).join(', ')}`
  const manage = cluster.manage.length > 0 ? ` --manage ${cluster.manage.join(',')}` : ''
  return [
    proxy.length > 0
      ? failed(
          'proxy rules',
          list(proxy),
          `start the proxy with${manage || ' no --observe'}, and the same --fleet-* options as this cluster's configuration`,
        )
      : ok('proxy rules', 'allow all that is needed'),
    rbac.length > 0
      ? failed('RBAC', list(rbac), `headroom manifests --rbac${manage} | kubectl apply -f -`)
      : ok('RBAC', 'allows all that is needed'),
  ]
}

const METHODS: Partial<Record<Verb, string>> = { create: 'POST', patch: 'PATCH', delete: 'DELETE' }

/** A dry run against an object that does not exist. Authorization comes first, so only a refusal says "cannot". */
async function probe(
  connection: Connection,
  rule: Rule,
  verb: Verb,
): Promise<{ what: string; byProxy: boolean }[]> {
  const { resource, subresource, namespaces = ['*'], namePrefix = '' } = rule
  const candidates = ['default', ...namespaces.map((pattern) => pattern.replace('*', 'a'))]
  const namespace = candidates.find(
    (candidate) => !candidate.startsWith('!') && allowsNamespace(namespaces, candidate),
  )
  const name =
    resource.kind === NAMESPACES.kind && rule.namespaces ? namespace : `${namePrefix}doctor`
  const isCollection = verb === 'list' || verb === 'create'
  const path = apiPath(
    resource,
    verb === 'list' && !rule.namespaces ? undefined : namespace,
    isCollection ? undefined : name,
    subresource,
  )
  const method = METHODS[verb]
  const headers = {
    'content-type': verb === 'patch' ? 'application/merge-patch+json' : 'application/json',
  }
  const body = JSON.stringify(verb === 'delete' ? { dryRun: ['All'] } : { metadata: { name } })
  const reply = await send(
    connection,
    method
      ? { method, path: `${path}?dryRun=All`, headers, body }
      : { method: 'GET', path: `${path}?limit=1` },
  )
  const { message } = replyFailure(reply)
  const byProxy = message.startsWith('the proxy')
  const what = `${verb} ${[resource.plural, subresource].filter(Boolean).join('/')}`
  return reply.status === 403 && (byProxy || message.includes(' cannot '))
    ? [{ what, byProxy }]
    : []
}

async function checkKinds({ cluster }: Site, client: Client): Promise<Check> {
  const missing: string[] = []
  for (const { name, kinds } of CONTROLLERS) {
    for (const { versions } of kinds) {
      const isOurs = versions[0]?.group === GROUP
      if (!isOurs && !cluster.manage.includes(name)) continue
      // A kind that is declared only for its stand-in may not be listable, which proves nothing.
      const found = await listServed(client, versions, { name: 'doctor' }, () => null).catch(
        () => true,
      )
      if (!found) missing.push(`${versions[0]?.plural}.${versions[0]?.group}`)
    }
  }
  if (!(await client.get(NAMESPACES, undefined, SYSTEM_NAMESPACE)))
    missing.push(`the namespace ${SYSTEM_NAMESPACE}`)
  if (missing.length === 0) return ok('CRDs', 'installed')
  const standIns =
    cluster.manage.length > 0
      ? `; for upstream's kinds install upstream's CRDs, or add --crds ${cluster.manage.join(',')}`
      : ''
  return failed(
    'CRDs',
    `missing: ${missing.join(', ')}`,
    `headroom manifests | kubectl apply -f -${standIns}`,
  )
}

async function checkUpstreamControllers(site: Site, client: Client): Promise<Check> {
  const managed = CONTROLLERS.filter(({ name }) => site.cluster.manage.includes(name))
  const found = await findUpstreamController(managed, { site, cluster: client, now: Date.now() })
  if (!found) return ok('upstream', 'no live controller is in the way')
  return warning(
    'upstream',
    `${found.sign}, so ${found.kind} ${found.name} and its like are only observed`,
    `stop upstream's controller for it, then annotate it ${MANAGED}=true`,
  )
}

/** Three missed heartbeats. */
const SILENT_AFTER = 900_000

async function checkHeartbeat({ config }: Site, client: Client): Promise<Check> {
  if (config.observe) return ok('heartbeat', 'none is written in observe mode')
  const age = Date.now() - ((await lastHeartbeat(client)) ?? -Infinity)
  const when = `${Math.round(age / 60_000)} min ago`
  if (age < SILENT_AFTER + config.intervalSeconds * 1000) return ok('heartbeat', when)
  return warning(
    'heartbeat',
    age === Infinity ? 'no Worker has swept this cluster yet' : `the last was ${when}`,
    'deploy the Worker, and read its log with: wrangler tail',
  )
}
