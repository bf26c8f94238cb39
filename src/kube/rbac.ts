/** What Kubernetes asks of whoever writes roles and bindings. */
import type { Resource } from './object.ts'

export const RBAC_GROUP = 'rbac.authorization.k8s.io'

/** Asks the API server what the caller may do. It stores nothing. */
export const ACCESS_REVIEWS: Resource = {
  group: 'authorization.k8s.io',
  version: 'v1',
  kind: 'SelfSubjectAccessReview',
  plural: 'selfsubjectaccessreviews',
  namespaced: false,
}

/** A verb that only the authorizer knows: no request has it. */
export interface Escalation {
  verb: 'escalate' | 'bind'
  plural: 'roles' | 'clusterroles'
}

const ESCALATIONS: Record<string, Escalation[]> = {
  Role: [{ verb: 'escalate', plural: 'roles' }],
  ClusterRole: [{ verb: 'escalate', plural: 'clusterroles' }],
  RoleBinding: [
    { verb: 'bind', plural: 'roles' },
    { verb: 'bind', plural: 'clusterroles' },
  ],
  ClusterRoleBinding: [{ verb: 'bind', plural: 'clusterroles' }],
}

/**
 * What it takes to write an object of this kind that grants more than the writer holds. Each is
 * checked in the namespace of the object that is written, even `bind` on a ClusterRole.
 */
export function listEscalations({ group, kind }: Resource): Escalation[] {
  return (group === RBAC_GROUP && ESCALATIONS[kind]) || []
}
