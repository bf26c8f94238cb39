/** Gathers what the engine and the controllers need in a cluster, for RBAC and for the proxy. */
import { EVENTS, LEASES, NAMESPACES } from '../kube/resources.ts'
import { type Rule, readOnly } from '../kube/rule.ts'
import type { FleetAccess } from '../protocol/config.ts'
import { type ControllerName, RELEASES_NAMESPACE, SYSTEM_NAMESPACE } from '../protocol/names.ts'
import type { Controller } from './contract/controller.ts'

/** What the owner of a cluster lets Headroom do there. */
export interface Permissions {
  manage: readonly ControllerName[]
  observe: boolean
  fleet: FleetAccess
}

const ENGINE_NEEDS: Rule[] = [
  { resource: LEASES, verbs: ['get', 'list'] },
  { resource: LEASES, verbs: ['create', 'patch'], namePrefix: 'headroom-' },
  { resource: EVENTS, verbs: ['create'] },
  { resource: NAMESPACES, verbs: ['get'], namePrefix: SYSTEM_NAMESPACE },
  { resource: NAMESPACES, verbs: ['get'], namePrefix: RELEASES_NAMESPACE },
]

/** Everything that Headroom needs in a cluster, each rule with the controller that asked for it. */
export function rulesFor(
  controllers: readonly Controller[],
  { manage, observe, fleet }: Permissions,
): (Rule & { controller?: ControllerName })[] {
  const declared = controllers.flatMap(({ name, needs }) =>
    needs({ managed: manage.includes(name), fleet }).map((rule) => ({ ...rule, controller: name })),
  )
  const rules = [...ENGINE_NEEDS, ...declared]
  return observe ? readOnly(rules) : rules
}
