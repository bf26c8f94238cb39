/** A ResourceQuota that refuses a pod: how far to raise it, or what the pod has to state. */
import { quantityValue } from '../../kube/quantity.ts'
import type { Fix } from '../finding.ts'
import { patch, target } from '../kubectl.ts'
import { isActive } from '../pods/state.ts'
import { formatQuantity, sumResource } from '../quantities.ts'
import type { PodSpec } from '../schema/index.ts'
import { editContainers, editTemplate, replaceOldPodsFirst } from '../template-fixes.ts'
import type { View } from '../view.ts'
import type { Workload } from '../workload.ts'
import type { Refusal } from './admission.ts'

const EXCEEDED = /exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)/

export function classifyQuota(said: string, workload: Workload, view: View): Refusal | undefined {
  const reason = 'QuotaExceeded'
  if (EXCEEDED.test(said))
    return {
      reason,
      mends: [raiseQuota(said, workload, view)],
      edits: [replaceOldPodsFirst(workload)],
    }
  const [, name, unstated] = /failed quota: (\S+): must specify (.*)/.exec(said) ?? []
  return name && unstated
    ? { reason, edits: [shareQuota(name, unstated, workload, view)] }
    : undefined
}

/** A quota refuses a container that does not state what it counts. Each gets an equal share of what is left. */
function shareQuota(
  name: string,
  unstated: string,
  workload: Workload,
  view: View,
): Fix | undefined {
  const { spec } = workload.template
  const quota = view.find('quotas', name, workload.metadata.namespace)
  const shares = (workload.limits.ceiling || 1) * spec.containers.length
  const findShare = (key: string): number => {
    const left =
      quantityValue(quota?.status.hard[key] ?? Infinity) -
      quantityValue(quota?.status.used[key] ?? 0)
    return left / shares
  }
  const resources = ['cpu', 'memory'].filter((resource) => unstated.includes(resource))
  const changes = editContainers(spec, ({ resources: { requests, limits } }) => {
    const added = { requests: {}, limits: {} }
    for (const resource of resources) {
      const limit = findShare(`limits.${resource}`)
      const request = Math.min(findShare(resource), findShare(`requests.${resource}`), limit)
      const state = (amount: number): object =>
        amount > 0 && amount < Infinity
          ? { [resource]: formatQuantity(resource, amount, Math.floor) }
          : {}
      if (limits[resource]) continue
      Object.assign(added.limits, state(limit))
      if (!requests[resource]) Object.assign(added.requests, state(request))
    }
    return Object.keys({ ...added.requests, ...added.limits }).length > 0 && { resources: added }
  })
  const fix = {
    action: 'StateResources',
    advice: 'give each container an equal share of what the quota has left',
  }
  return changes && editTemplate({ workload }, fix, changes)
}

/**
 * Makes room for every pod up to the ceiling. The message names only what this one pod ran out of,
 * so the quota itself, where it can be read, gives the other resources and the usage as it is now.
 */
function raiseQuota(said: string, workload: Workload, view: View): Fix | undefined {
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
