/** How large a workload's pods could be, for all of them to fit in what the nodes have free. */
import { quantityValue } from '../../kube/quantity.ts'
import type { Fix } from '../finding.ts'
import { memoize } from '../memoize.ts'
import { formatQuantity, sumResource } from '../quantities.ts'
import type { Node } from '../schema/index.ts'
import { editContainers, editTemplate } from '../template-fixes.ts'
import type { View } from '../view.ts'
import type { Workload } from '../workload.ts'
import { isOpenTo } from './placement.ts'
import type { PodCase } from './state.ts'

const RESOURCES = ['cpu', 'memory'] as const
type Resource = (typeof RESOURCES)[number]
/** The kubelet's default. */
const MOST_PODS_ON_A_NODE = 110

export function lowerRequests(podCase: PodCase, said: string): Fix | undefined {
  const { pod, workload, view } = podCase
  const scarce = RESOURCES.filter((name) => said.includes(`Insufficient ${name}`))
  if (!view.tenants || scarce.length === 0) return undefined
  const shares = scarce.map((name) => {
    const size = measureLargestFit(workload, podCase)[name]
    return { name, size, share: size / sumResource(pod.spec, name, 'requests') }
  })
  if (shares.some(({ share }) => !(share > 0 && share < 1))) return undefined
  const changes = editContainers(workload.template.spec, ({ resources }) => {
    const lowered = shares.flatMap(({ name, share }) => {
      const asked = resources.requests[name] ?? resources.limits[name]
      return asked ? [[name, formatQuantity(name, quantityValue(asked) * share, Math.floor)]] : []
    })
    return lowered.length > 0 && { resources: { requests: Object.fromEntries(lowered) } }
  })
  const amounts = shares.map(
    ({ name, size }) => `${name}=${formatQuantity(name, size, Math.floor)}`,
  )
  const advice = `if it can run on that, request only what there is room for: ${amounts.join(', ')}`
  return changes && editTemplate(podCase, { action: 'LowerRequests', advice }, changes)
}

/** Nodes with 6 and 2 free can take one pod of 6, two of 3, or four of 2: the nth largest of each divided by 1, 2, 3… */
const measureLargestFit = memoize((workload: Workload, { pod, view }: PodCase) => {
  const wanted = workload.kind === 'DaemonSet' ? 1 : (workload.limits.ceiling ?? 1)
  const nodes = view.lists.nodes.filter((node) => isOpenTo(pod.spec, node))
  const length = Math.min(wanted, MOST_PODS_ON_A_NODE)
  const measure = (name: Resource): number => {
    const sizes = nodes.flatMap((node) =>
      Array.from({ length }, (_, index) => measureFree(node, view)[name] / (index + 1)),
    )
    return sizes.sort((a, b) => b - a)[wanted - 1] ?? 0
  }
  return { cpu: measure('cpu'), memory: measure('memory') }
})

const measureFree = memoize(({ metadata, status }: Node, view: View) => {
  const tenants = groupTenants(view).get(metadata.name) ?? []
  const measure = (name: Resource): number =>
    tenants.reduce(
      (free, { spec }) => free - sumResource(spec, name, 'requests'),
      quantityValue(status.allocatable[name] ?? 0),
    )
  return { cpu: measure('cpu'), memory: measure('memory') }
})

const groupTenants = memoize(({ tenants = [] }: View) =>
  Map.groupBy(tenants, ({ spec }) => spec.nodeName),
)
