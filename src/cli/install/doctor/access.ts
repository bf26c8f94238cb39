/** Checks that the proxy's rules and the cluster's RBAC allow every request that the controllers need. */
import { CONTROLLERS } from '../../../controllers/index.ts'
import { rulesFor, type Site } from '../../../engine/index.ts'
import { apiPath } from '../../../kube/path.ts'
import { NAMESPACES } from '../../../kube/resources.ts'
import { allowsNamespace, type Rule, type Verb } from '../../../kube/rule.ts'
import { type Connection, send } from '../../../kube/transport.ts'
import { failed, type HopCheck, ok } from './check.ts'
import { identifyRefuser } from './refusal.ts'

export async function checkPermissions(
  { cluster, config }: Site,
  connection: Connection,
): Promise<HopCheck[]> {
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

/**
 * Tries one verb of a rule, and returns the refusal if there is one. A write is a dry run, with a
 * malformed body. The API server authorizes a request, then checks its form, and only then
 * runs admission. So a 403 never comes from a quota or a policy that dislikes our made-up object.
 */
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
  const body = JSON.stringify(
    verb === 'delete'
      ? { dryRun: ['All'], propagationPolicy: 'NoSuchPolicy' }
      : { metadata: { name, labels: 'not a map' } },
  )
  const reply = await send(
    connection,
    method
      ? { method, path: `${path}?dryRun=All`, headers, body }
      : { method: 'GET', path: `${path}?limit=1` },
  )
  if (reply.status !== 403) return []
  const what = `${verb} ${[resource.plural, subresource].filter(Boolean).join('/')}`
  return [{ what, byProxy: identifyRefuser(reply.text) !== 'API server' }]
}
