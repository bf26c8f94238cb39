/** Parses a Kubernetes request's path, and decides whether the proxy's rules allow it. */
import { RBAC_GROUP } from '../kube/rbac.ts'
import {
  allowsNamespace,
  coversResource,
  isForAnyKind,
  type Rule,
  type Verb,
} from '../kube/rule.ts'

/** A request as Kubernetes' authorizer would see it. */
export interface Route {
  verb: Verb
  group: string
  version: string
  plural: string
  namespace?: string
  name?: string
  subresource?: string
  /** Rebuilt from the parts above, so that what is sent is exactly what was checked. */
  path: string
}

const PATH =
  /^\/(?:api|apis\/([^/]+))\/([^/]+)(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+)(?:\/([^/]+))?)?$/
const DISCOVERY_PATH = /^\/(?:api|apis\/([^/]+))\/([^/]+)$/
const SEGMENT = /^[A-Za-z0-9][-A-Za-z0-9_.:]{0,252}$/
/** Kubernetes lets a role or a binding have any name that can be one segment of a path. */
const RBAC_NAME = /^(?!\.\.?$)[^/%\p{Cc}\p{Cs}]+$/u
/** Where a plural would stand, the API server reads these as a verb or a namespace's subresource. */
const NOT_PLURALS = ['watch', 'proxy', 'status', 'finalize']

/** The query parameters that are sent on. Any other is dropped. */
const PARAMETERS = [
  'limit',
  'continue',
  'labelSelector',
  'fieldSelector',
  'resourceVersion',
  'watch',
  'allowWatchBookmarks',
  'timeout',
  'timeoutSeconds',
  'fieldManager',
  'force',
  'dryRun',
]

/** Gives undefined for anything but a plain request for a resource. */
export function parseRoute(
  method: string,
  rawPath: string,
  query: URLSearchParams,
): Route | undefined {
  const [, group = '', version, namespace, plural, rawName, subresource] = PATH.exec(rawPath) ?? []
  if (!version || !plural || NOT_PLURALS.includes(plural)) return undefined
  if (!arePlain([group, version, namespace, plural, subresource])) return undefined
  const name = rawName && decodeName(group, rawName)
  if (rawName && !name) return undefined
  const verb = inferVerb(method, name !== undefined, query.has('watch'))
  if (!verb) return undefined

  const segments = [
    formatDiscoveryPath({ group, version }),
    namespace && `namespaces/${namespace}`,
    plural,
    name && encodeURIComponent(name).replaceAll('%3A', ':'),
    subresource,
  ]
  const path = segments.filter(Boolean).join('/')
  const kept = new URLSearchParams([...query].filter(([key]) => PARAMETERS.includes(key)))
  return {
    verb,
    group,
    version,
    plural,
    namespace,
    name,
    subresource,
    path: kept.size > 0 ? `${path}?${kept}` : path,
  }
}

export type GroupVersion = Pick<Route, 'group' | 'version'>

/** Gives undefined for anything but a request for the kinds of one group and version. */
export function parseDiscoveryRoute(method: string, rawPath: string): GroupVersion | undefined {
  const [, group = '', version] = DISCOVERY_PATH.exec(rawPath) ?? []
  return method === 'GET' && version && arePlain([group, version]) ? { group, version } : undefined
}

export function formatDiscoveryPath({ group, version }: GroupVersion): string {
  return group ? `/apis/${group}/${version}` : `/api/${version}`
}

function arePlain(segments: (string | undefined)[]): boolean {
  return segments.every((segment) => !segment || SEGMENT.test(segment))
}

/** Decodes once. The result holds no `%` and no `/`, so nothing further on can read another path in it. */
function decodeName(group: string, rawName: string): string | undefined {
  try {
    const name = decodeURIComponent(rawName)
    return (group === RBAC_GROUP ? RBAC_NAME : SEGMENT).test(name) ? name : undefined
  } catch {
    return undefined
  }
}

function inferVerb(method: string, isNamed: boolean, isWatch: boolean): Verb | undefined {
  if (method === 'GET') return isWatch ? 'watch' : isNamed ? 'get' : 'list'
  if (method === 'POST') return isNamed ? undefined : 'create'
  if (!isNamed) return undefined
  return method === 'PATCH' ? 'patch' : method === 'DELETE' ? 'delete' : undefined
}

/** Whether some rule allows the request. `name` is the object's: from the path, or from the body of a create. */
export function isAllowed(rules: readonly Rule[], route: Route, name: string | undefined): boolean {
  const namespace = route.group === '' && route.plural === 'namespaces' ? name : route.namespace
  const asked = { ...route, namespaced: route.namespace !== undefined }
  return rules.some((rule) => {
    const { subresource, verbs, namespaces, namePrefix } = rule
    return (
      coversResource(rule, asked) &&
      subresource === route.subresource &&
      verbs.includes(route.verb) &&
      (!namespaces || (namespace !== undefined && allowsNamespace(namespaces, namespace))) &&
      (!namePrefix || name?.startsWith(namePrefix) === true)
    )
  })
}

/**
 * Whether a list is allowed only if its kind has no namespace. Its path does not tell: `/api/v1/nodes`
 * lists such a kind, and `/api/v1/secrets` lists the Secrets of every namespace.
 */
export function dependsOnScope(rules: readonly Rule[], route: Route): boolean {
  if (route.verb !== 'list' || route.namespace !== undefined) return false
  const byName = rules.filter((rule) => !isForAnyKind(rule))
  return !isAllowed(byName, route, undefined)
}
