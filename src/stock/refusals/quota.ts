/** How far a ResourceQuota has to be raised for a workload's pods. */
import { quantityValue } from '../../kube/quantity.ts'
import type { Fix } from '../finding.ts'
import { patch, target } from '../kubectl.ts'
import { isActive } from '../pods/state.ts'
import { formatQuantity, sumResource } from '../quantities.ts'
import type { PodSpec } from '../schema/index.ts'
import type { View } from '../view.ts'
import type { Workload } from '../workload.ts'

const EXCEEDED = /exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)/

/**
 * Makes room for every pod up to the ceiling. The message names only what this one pod ran out of,
 * so the quota itself, where it can be read, gives the other resources and the usage as it is now.
 */
export function raiseQuota(said: string, workload: Workload, view: View): Fix | undefined {
  const [, name, ...amounts] = EXCEEDED.exec(said) ?? []
  if (!name) return undefined
  const [requested = {}, used = {}, limited = {}] = amounts.map(
    (list): Record<string, string> =>
      Object.fromEntries(list.split(',').map((entry) => entry.split('='))),
  )
  const { namespace } = workload.metadata
  const status = view.find('quotas', name, namespace)?.status ?? { used, hard: limited }
  const active = workload.pods.filter(isActive)
  const { target: wanted, ceiling = wanted } = workload.limits
  const isRolling = workload.kind === 'Job' || active.some((pod) => !workload.isCurrent(pod))
  const toCome = Math.max(1, (isRolling ? ceiling : wanted) - active.length)
  const outdated = active.filter((pod) => !workload.isCurrent(pod))

  const raised = Object.entries(status.hard).flatMap(([resource, hard]) => {
    const asked = requested[resource]
    const each = asked ? quantityValue(asked) : measureUse(workload.template.spec, resource)
    // An old pod's successor may need more than it gives back.
    const growth = outdated.reduce(
      (sum, { spec }) => sum + Math.max(0, each - (measureUse(spec, resource) || each)),
      0,
    )
    const needed = quantityValue(status.used[resource] ?? 0) + toCome * each + growth
    return each > 0 && needed > quantityValue(hard)
      ? [[resource, formatQuantity(resource, needed)]]
      : []
  })
  if (raised.length === 0) return undefined
  return {
    action: 'RaiseQuota',
    advice: `raise the quota ${name} to ${raised.map((entry) => entry.join('=')).join(', ')}`,
    steps: [
      patch(target('resourcequota', { name, namespace }), {
        spec: { hard: Object.fromEntries(raised) },
      }),
    ],
  }
}

/** What one pod adds to a resource of a quota, such as `pods`, `cpu` or `limits.memory`. */
function measureUse(spec: PodSpec, resource: string): number {
  if (resource === 'pods' || resource === 'count/pods') return 1
  const name = resource.replace(/^(requests|limits)\./, '')
  return sumResource(spec, name, resource.startsWith('limits.') ? 'limits' : 'requests')
}
