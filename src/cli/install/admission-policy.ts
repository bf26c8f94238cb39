/**
 * RBAC can say neither "all namespaces but kube-*" nor "names that start with headroom-". For the
 * writes that are limited in such a way, an admission policy makes the API server enforce the rest.
 */
import type { JsonObject } from '../../kube/json.ts'
import type { Resource } from '../../kube/object.ts'
import { coversResource, isForAnyKind, isRead, type Rule, type Verb } from '../../kube/rule.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'

const ADMISSION = 'admissionregistration.k8s.io/v1'
const REQUESTED = 'request.resource.group + "/" + request.resource.resource'
/** An apply that creates its object is a CREATE, so `patch` alone does not allow it. */
const OPERATIONS: Partial<Record<Verb, string>> = {
  create: 'CREATE',
  patch: 'UPDATE',
  delete: 'DELETE',
}

export const POLICY_MESSAGE = 'Headroom may not write this name or in this namespace'

/** One kind, with every rule that lets Headroom write it. */
interface Written {
  resource: Resource
  rules: Rule[]
}

/** The policy and its binding have the account's name whatever the rules, so they replace earlier ones. */
export function buildAdmissionPolicy(rules: readonly Rule[], account: string): JsonObject[] {
  const writes = rules.filter(({ verbs, subresource }) => !subresource && !verbs.every(isRead))
  const limited = groupByKind(writes).filter((kind) => kind.rules.some(isLimited))
  if (limited.length === 0) return []

  const expressions = Array.from(
    Map.groupBy(limited, (kind) => joinConditions(kind.rules)),
    ([condition, kinds]) => `!(${isAmong(kinds)}) || ${condition}`,
  )
  const matched: JsonObject[] = limited.map(({ resource }) => ({
    apiGroups: [resource.group],
    resources: [resource.plural],
  }))
  const forOthers = writes.filter(isForAnyKind).filter(isLimited)
  if (forOthers.length > 0) {
    expressions.push(`${isAmong(limited)} || ${joinConditions(forOthers)}`)
    matched.push({ apiGroups: ['*'], resources: ['*'], scope: 'Namespaced' })
  }

  const operations = Object.values(OPERATIONS)
  const isOurs = `request.userInfo.username == "system:serviceaccount:${SYSTEM_NAMESPACE}:${account}"`
  const metadata = { name: account }
  const spec = {
    matchConstraints: {
      resourceRules: matched.map((match) => ({ ...match, apiVersions: ['*'], operations })),
    },
    matchConditions: [{ name: 'headroom-only', expression: isOurs }],
    validations: expressions.map((expression) => ({
      expression,
      message: POLICY_MESSAGE,
      reason: 'Forbidden',
    })),
  }
  return [
    { apiVersion: ADMISSION, kind: 'ValidatingAdmissionPolicy', metadata, spec },
    {
      apiVersion: ADMISSION,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: account, validationActions: ['Deny'] },
    },
  ]
}

function isLimited({ namespaces, namePrefix }: Rule): boolean {
  return namespaces !== undefined || namePrefix !== undefined
}

function formatKind({ group, plural }: Resource): string {
  return `${group}/${plural}`
}

/** A kind that some rule names also gets the rules for any kind, which may allow more of it. */
function groupByKind(writes: Rule[]): Written[] {
  const named = writes.filter((rule) => !isForAnyKind(rule))
  return Array.from(Map.groupBy(named, ({ resource }) => formatKind(resource)).values(), (own) => {
    const { resource } = own[0] as Rule
    const wider = writes.filter((rule) => isForAnyKind(rule) && coversResource(rule, resource))
    return { resource, rules: [...own, ...wider] }
  })
}

function isAmong(kinds: Written[]): string {
  return `${REQUESTED} in ${JSON.stringify(kinds.map(({ resource }) => formatKind(resource)))}`
}

/** A CEL expression that is true of a request that one of the rules allows. */
function joinConditions(rules: Rule[]): string {
  return Array.from(Map.groupBy(rules, formatLimits), ([limits, same]) => {
    const operations = new Set(
      same.flatMap(({ verbs }) => verbs.flatMap((verb) => OPERATIONS[verb] ?? [])),
    )
    const terms = [`request.operation in ${JSON.stringify([...operations])}`, limits]
    return `(${terms.filter(Boolean).join(' && ')})`
  }).join(' || ')
}

/** A CEL expression for the rule's namespaces and name prefix. It is empty if the rule has neither. */
function formatLimits({ resource, namespaces, namePrefix }: Rule): string {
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
  return terms.filter(Boolean).join(' && ')
}
