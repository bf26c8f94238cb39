/** Builds the proxy's service account and RBAC from the rules that the controllers declare. */
import type { JsonObject } from '../../kube/json.ts'
import { listEscalations, RBAC_GROUP } from '../../kube/rbac.ts'
import { isForAnyKind, isRead, listPlainNamespaces, type Rule } from '../../kube/rule.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { buildAdmissionPolicy } from './admission-policy.ts'

export const ACCOUNT = 'headroom-proxy'

/** The rules of Kubernetes' own `cluster-admin`. */
const ADMINISTRATOR = [
  { apiGroups: ['*'], resources: ['*'], verbs: ['*'] },
  { nonResourceURLs: ['*'], verbs: ['*'] },
]

/** Verbs on one resource: in one namespace, or with none in the whole cluster. */
interface Grant {
  namespace: string | undefined
  group: string
  resource: string
  verbs: string[]
}

/** The proxy watches these for itself, to learn when a kind comes to be served. It relays no such request. */
const DEFINITIONS: Grant = {
  namespace: undefined,
  group: 'apiextensions.k8s.io',
  resource: 'customresourcedefinitions',
  verbs: ['list', 'watch'],
}

/** The proxy's service account, allowed what the rules say. To write any kind is to be an administrator. */
export function buildRbac(rules: readonly Rule[]): JsonObject[] {
  const account = {
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name: ACCOUNT, namespace: SYSTEM_NAMESPACE },
  }
  const granted = [...rules.flatMap(listGrants), DEFINITIONS]
  const roles = rules.filter(isWrite).some(isForAnyKind)
    ? buildRoleAndBinding(undefined, ADMINISTRATOR)
    : [...Map.groupBy(granted, ({ namespace }) => namespace)].flatMap(([namespace, grants]) =>
        buildRoleAndBinding(namespace, mergeGrants(grants)),
      )
  return [account, ...roles, ...buildAdmissionPolicy(rules, ACCOUNT)]
}

/** Says what the account could do beyond placing workloads, if the rules give it any such power. */
export function warnOfRbac(rules: readonly Rule[]): string | undefined {
  if (rules.filter(isWrite).some(isForAnyKind))
    return "with --fleet-kinds all, the proxy's account is a cluster administrator. So is, in effect, whoever can write a FleetRollout on this cluster's hub, or holds this cluster's token."
  if (rules.some(isForAnyKind))
    return "with --fleet-kinds all, the proxy's account can list every object in the cluster, Secrets included."
  const placed = rules.filter(isWrite).map(({ resource }) => resource)
  const escalating = placed.filter((resource) => listEscalations(resource).length > 0)
  if (escalating.length === 0) return undefined
  const kinds = new Set(escalating.map(({ kind }) => kind))
  const verbs = new Set(escalating.flatMap(listEscalations).map(({ verb }) => verb))
  const reach = escalating.every(({ namespaced }) => namespaced)
    ? 'in the namespaces that the cluster accepts'
    : "in the whole cluster, up to a cluster administrator's"
  return `to place ${[...kinds].join(', ')}, the proxy's account may ${[...verbs].join(' and ')}. Whoever can write a FleetRollout on this cluster's hub can then grant any right ${reach}.`
}

function isWrite({ verbs }: Rule): boolean {
  return !verbs.every(isRead)
}

/** A Role in each namespace can grant a rule that lists plain names. Patterns need the ClusterRole. */
function listGrants(rule: Rule): Grant[] {
  const { resource, subresource } = rule
  // The proxy watches what a sweep lists. That shows it nothing that the list would not.
  const verbs = rule.verbs.includes('list') ? [...rule.verbs, 'watch'] : rule.verbs
  const escalations = isWrite(rule) ? listEscalations(resource) : []
  return (listPlainNamespaces(rule) ?? [undefined]).flatMap((namespace) => [
    {
      namespace,
      group: resource.group,
      resource: subresource ? `${resource.plural}/${subresource}` : resource.plural,
      verbs,
    },
    ...escalations.map(({ verb, plural }) => ({
      namespace,
      group: RBAC_GROUP,
      resource: plural,
      verbs: [verb],
    })),
  ])
}

function mergeGrants(grants: Grant[]): JsonObject[] {
  const byResource = Map.groupBy(grants, ({ group, resource }) => `${group} ${resource}`)
  return Array.from(byResource.values(), (same) => {
    const { group, resource } = same[0] as Grant
    const verbs = [...new Set(same.flatMap((grant) => grant.verbs))].sort()
    return { apiGroups: [group], resources: [resource], verbs }
  })
}

function buildRoleAndBinding(namespace: string | undefined, rules: JsonObject[]): JsonObject[] {
  const kind = namespace ? 'Role' : 'ClusterRole'
  const metadata = { name: ACCOUNT, namespace }
  return [
    { apiVersion: `${RBAC_GROUP}/v1`, kind, metadata, rules },
    {
      apiVersion: `${RBAC_GROUP}/v1`,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: RBAC_GROUP, kind, name: ACCOUNT },
      subjects: [{ kind: 'ServiceAccount', name: ACCOUNT, namespace: SYSTEM_NAMESPACE }],
    },
  ]
}
