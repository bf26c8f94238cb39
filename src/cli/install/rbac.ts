/** Builds the proxy's service account, RBAC and admission policy from the rules that the controllers declare. */
import type { JsonObject } from '../../kube/json.ts'
import { isRead, type Rule } from '../../kube/rule.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'

export const ACCOUNT = 'headroom-proxy'
const RBAC = 'rbac.authorization.k8s.io'
const ADMISSION = 'admissionregistration.k8s.io/v1'

/** The proxy's service account, allowed exactly what the rules say. */
export function buildRbac(rules: readonly Rule[]): JsonObject[] {
  const scoped = rules.flatMap((rule) =>
    (listPlainNamespaces(rule) ?? ['']).map((namespace) => ({ rule, namespace })),
  )
  const roles = Array.from(
    Map.groupBy(scoped, ({ namespace }) => namespace),
    ([namespace, own]) =>
      buildRoleAndBinding(
        namespace || undefined,
        own.map(({ rule }) => rule),
      ),
  )
  const account = {
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name: ACCOUNT, namespace: SYSTEM_NAMESPACE },
  }
  return [account, ...roles.flat(), ...buildAdmissionPolicy(rules)]
}

/** A rule's namespaces, if all are plain names, so that a Role in each can grant it. Patterns need a ClusterRole. */
function listPlainNamespaces({ resource, namespaces }: Rule): string[] | undefined {
  return resource.namespaced && namespaces?.every((pattern) => !/[*!]/.test(pattern))
    ? namespaces
    : undefined
}

function formatResource({ resource, subresource }: Rule): string {
  return subresource ? `${resource.plural}/${subresource}` : resource.plural
}

function groupByResource(rules: readonly Rule[]): [Rule, Rule[]][] {
  const groups = Map.groupBy(rules, (rule) => `${rule.resource.group} ${formatResource(rule)}`)
  return Array.from(groups.values(), (same) => [same[0] as Rule, same])
}

function buildRoleAndBinding(namespace: string | undefined, rules: Rule[]): JsonObject[] {
  const kind = namespace ? 'Role' : 'ClusterRole'
  const metadata = { name: ACCOUNT, namespace }
  const granted = groupByResource(rules).map(([first, same]) => ({
    apiGroups: [first.resource.group],
    resources: [formatResource(first)],
    verbs: [...new Set(same.flatMap(({ verbs }) => verbs))].sort(),
  }))
  return [
    { apiVersion: `${RBAC}/v1`, kind, metadata, rules: granted },
    {
      apiVersion: `${RBAC}/v1`,
      kind: `${kind}Binding`,
      metadata,
      roleRef: { apiGroup: RBAC, kind, name: ACCOUNT },
      subjects: [{ kind: 'ServiceAccount', name: ACCOUNT, namespace: SYSTEM_NAMESPACE }],
    },
  ]
}

/**
 * RBAC can say neither "all namespaces but kube-*" nor "names that start with headroom-". For the
 * writes that are limited in such a way, an admission policy makes the API server enforce the rest.
 */
function buildAdmissionPolicy(rules: readonly Rule[]): JsonObject[] {
  const writes = rules.filter(({ verbs }) => !verbs.every(isRead))
  const limited = groupByResource(writes).filter(([, same]) =>
    same.every((rule) => rule.namespaces || rule.namePrefix),
  )
  if (limited.length === 0) return []

  const joinConditions = (same: Rule[]): string => [...new Set(same.map(toCel))].join(' || ')
  const validations = Array.from(
    Map.groupBy(limited, ([, same]) => joinConditions(same)),
    ([condition, kinds]) => {
      const names = JSON.stringify(
        kinds.map(([{ resource }]) => `${resource.group}/${resource.plural}`),
      )
      return {
        expression: `!(request.resource.group + "/" + request.resource.resource in ${names}) || ${condition}`,
        message: 'Headroom may not write this name or in this namespace',
        reason: 'Forbidden',
      }
    },
  )
  const resourceRules = limited.map(([first]) => ({
    apiGroups: [first.resource.group],
    apiVersions: ['*'],
    resources: [formatResource(first)],
    operations: ['CREATE', 'UPDATE', 'DELETE'],
  }))
  const isOurs = `request.userInfo.username == "system:serviceaccount:${SYSTEM_NAMESPACE}:${ACCOUNT}"`
  const metadata = { name: ACCOUNT }
  const spec = {
    matchConstraints: { resourceRules },
    matchConditions: [{ name: 'headroom-only', expression: isOurs }],
    validations,
  }
  return [
    { apiVersion: ADMISSION, kind: 'ValidatingAdmissionPolicy', metadata, spec },
    {
      apiVersion: ADMISSION,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: ACCOUNT, validationActions: ['Deny'] },
    },
  ]
}

/** A CEL expression that is true of a request within the rule's namespaces and name prefix. */
function toCel({ resource, namespaces, namePrefix }: Rule): string {
  const field = resource.namespaced ? 'request.namespace' : 'request.name'
  const fits = (pattern: string): string =>
    pattern.endsWith('*')
      ? `${field}.startsWith(${JSON.stringify(pattern.slice(0, -1))})`
      : `${field} == ${JSON.stringify(pattern)}`
  const { allowed = [], excluded = [] } = Object.groupBy(namespaces ?? [], (pattern) =>
    pattern.startsWith('!') ? 'excluded' : 'allowed',
  )
  const terms = [
    namespaces && `(${allowed.map(fits).join(' || ') || 'false'})`,
    ...excluded.map((pattern) => `!(${fits(pattern.slice(1))})`),
    namePrefix && `request.name.startsWith(${JSON.stringify(namePrefix)})`,
  ]
  return `(${terms.filter(Boolean).join(' && ')})`
}
