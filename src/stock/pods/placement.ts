/** Which nodes a pod may run on, by its selector, its node affinity and its tolerations. */
import { matches } from '../../kube/selector.ts'
import type { Node, PodSpec, Taint } from '../schema/index.ts'

type Toleration = PodSpec['tolerations'][number]
type Requirement = { key: string; operator: string; values: string[] }

export function tolerates(
  { key, operator, value = '', effect }: Toleration,
  taint: Taint,
): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false
  return operator === 'Exists' || value === (taint.value ?? '')
}

/** The taints that keep the pod off the node. */
export function listUntolerated({ tolerations }: PodSpec, node: Node): Taint[] {
  return node.spec.taints.filter(
    (taint) =>
      taint.effect !== 'PreferNoSchedule' && !tolerations.some((one) => tolerates(one, taint)),
  )
}

export function isOpenTo(spec: PodSpec, node: Node): boolean {
  return (
    !node.spec.unschedulable && selectsNode(spec, node) && listUntolerated(spec, node).length === 0
  )
}

export function selectsNode(spec: PodSpec, { metadata }: Node): boolean {
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution
  const hasAffinity = required?.nodeSelectorTerms.some(
    ({ matchExpressions, matchFields }) =>
      matchExpressions.every((one) => meets(one, metadata.labels?.[one.key])) &&
      matchFields.every((one) => meets(one, metadata.name)),
  )
  return (hasAffinity ?? true) && matches({ matchLabels: spec.nodeSelector }, metadata.labels)
}

function meets({ operator, values }: Requirement, value: string | undefined): boolean {
  const isListed = value !== undefined && values.includes(value)
  const outcomes: Record<string, boolean> = {
    In: isListed,
    NotIn: !isListed,
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: Number(value) > Number(values[0]),
    Lt: Number(value) < Number(values[0]),
  }
  return outcomes[operator] === true
}
