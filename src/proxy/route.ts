/** Parses a Kubernetes request's path, and decides whether the proxy's rules allow it. */
import { allowsNamespace, type Rule, type Verb } from '../kube/rule.ts'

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
/** Names of RBAC objects may hold a colon, which is the one escape that is let through. */
const SEGMENT = /^[A-Za-z0-9][-A-Za-z0-9_.:]{0,252}$/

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
  const path = rawPath.replace(/%3a/gi, ':')
  const parts: (string | undefined)[] = PATH.exec(path)?.slice(1) ?? []
  const [group = '', version, namespace, plural, name, subresource] = parts
  if (!version || !plural || parts.some((part) => part !== undefined && !SEGMENT.test(part)))
    return undefined
  const verb = inferVerb(method, name !== undefined, query.has('watch'))
  if (!verb) return undefined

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

function inferVerb(method: string, isNamed: boolean, isWatch: boolean): Verb | undefined {
  if (method === 'GET') return isWatch ? 'watch' : isNamed ? 'get' : 'list'
  if (method === 'POST') return isNamed ? undefined : 'create'
  if (!isNamed) return undefined
  return method === 'PATCH' ? 'patch' : method === 'DELETE' ? 'delete' : undefined
}

/** Whether some rule allows the request. `name` is the object's: from the path, or from the body of a create. */
export function isAllowed(rules: readonly Rule[], route: Route, name: string | undefined): boolean {
  const namespace = route.group === '' && route.plural === 'namespaces' ? name : route.namespace
  return rules.some(
    ({ resource, subresource, verbs, namespaces, namePrefix }) =>
      resource.group === route.group &&
      resource.version === route.version &&
      resource.plural === route.plural &&
      subresource === route.subresource &&
      verbs.includes(route.verb) &&
      (!namespaces || (namespace !== undefined && allowsNamespace(namespaces, namespace))) &&
      (!namePrefix || name?.startsWith(namePrefix) === true),
  )
}
