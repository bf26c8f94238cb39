/** The ways to find a node for a pod that the scheduler has turned down. */
import { quantityValue } from '../../kube/quantity.ts'
import type { Fix } from '../finding.ts'
import { kubectl, target } from '../kubectl.ts'
import { formatQuantity, sumResource } from '../quantities.ts'
import type { Node, Taint } from '../schema/index.ts'
import {
  editContainers,
  editTemplate,
  releaseFix,
  replaceOldPodsFirst,
  rollBackForRoom,
} from '../template-fixes.ts'
import { listUntolerated, selectsNode } from './placement.ts'
import { isActive, isReady, type PodCase } from './state.ts'

/** Kubernetes sets these for a node's state. To tolerate one would be to run on a node that is unfit. */
const STATE_TAINT = /^node\.(cloudprovider\.)?kubernetes\.io\//
const CONTROL_PLANE_TAINT = /^node-role\.kubernetes\.io\//
/** What old pods of the same workload can be the cause of. */
const CROWDING =
  /Insufficient|Too many pods|anti-affinity|free ports|topology spread|ReadWriteOncePod/

export function listSchedulingFixes(podCase: PodCase, said: string): (Fix | undefined | false)[] {
  const { pod, workload, view } = podCase
  const selected = view.lists.nodes.filter((node) => selectsNode(pod.spec, node))
  const open = selected.filter(
    (node) => !node.spec.unschedulable && listUntolerated(pod.spec, node).length === 0,
  )
  const cordoned = selected.find(
    (node) =>
      node.spec.unschedulable &&
      listUntolerated(pod.spec, node).every(({ key }) => key.endsWith('/unschedulable')),
  )
  const isCrowded = CROWDING.test(said)
  const hasOldPods = workload.pods.some((one) => isActive(one) && !workload.isCurrent(one))
  const isSelectorAtFault = view.gaps.nodes
    ? /^0\/(\d+) nodes are available: \1 node\(s\) didn't match Pod's node/.test(said)
    : selected.length === 0 && view.lists.nodes.length > 0
  return [
    cordoned && {
      action: 'Uncordon',
      advice: `uncordon node ${cordoned.metadata.name}`,
      steps: [kubectl('uncordon', target('node', cordoned.metadata))],
    },
    rollBackForRoom(podCase),
    isCrowded && hasOldPods && replaceOldPodsFirst(workload),
    isSelectorAtFault && dropNodeSelector(podCase),
    lowerRequests(podCase, open, said),
    tolerate(podCase, selected, said, open.length > 0),
    isCrowded && !hasOldPods && scaleDown(podCase),
    releaseFix(
      podCase,
      'change what it asks of a node',
      /Insufficient/.test(said) ? 'containers[*].resources' : '',
    ),
    { action: 'AddNode', advice: 'add a node that fits the pod' },
  ]
}

function dropNodeSelector(podCase: PodCase): Fix | undefined {
  const { nodeSelector, affinity } = podCase.workload.template.spec
  const nodes = podCase.view.lists.nodes
  const unmet = Object.entries(nodeSelector).filter(
    ([key, value]) => !nodes.some(({ metadata }) => metadata.labels?.[key] === value),
  )
  if (unmet.length > 0) {
    const advice = `stop asking for a node with ${unmet.map((label) => label.join('=')).join(', ')}`
    const changes = { nodeSelector: Object.fromEntries(unmet.map(([key]) => [key, null])) }
    return editTemplate(podCase, { action: 'DropNodeSelector', advice }, changes)
  }
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: null }
  const changes = affinity?.nodeAffinity ? { affinity: { nodeAffinity } } : { nodeSelector: null }
  return editTemplate(
    podCase,
    { action: 'DropNodeSelector', advice: 'stop asking for such a node' },
    changes,
  )
}

/** Without the nodes, the scheduler's message is all that names a taint. */
function tolerate(
  podCase: PodCase,
  selected: Node[],
  said: string,
  hasOtherNodes: boolean,
): Fix | undefined {
  const quoted = Array.from(
    said.matchAll(/untolerated taint \{([^:}]+): ([^}]*)\}/g),
    ([, key = '', value]) => [{ key, value }],
  )
  const choices: Partial<Taint>[][] = podCase.view.gaps.nodes
    ? quoted
    : selected.map((node) => listUntolerated(podCase.pod.spec, node))
  const isUnfit = ({ key = '' }: Partial<Taint>): boolean =>
    STATE_TAINT.test(key) ||
    ((hasOtherNodes || choices.length > 1) && CONTROL_PLANE_TAINT.test(key))
  const taints = choices.find((ofNode) => ofNode.length > 0 && !ofNode.some(isUnfit))
  if (!taints) return undefined
  const added = taints.map(({ key, value, effect }) =>
    value ? { key, value, effect } : { key, operator: 'Exists', effect },
  )
  const tolerations = [...podCase.workload.template.spec.tolerations, ...added]
  const advice = `if the pod belongs on such a node, tolerate ${taints.map(({ key }) => key).join(', ')}`
  return editTemplate(podCase, { action: 'Tolerate', advice }, { tolerations })
}

/** To the largest request with which all of its pods fit in what the nodes have free now. */
function lowerRequests(podCase: PodCase, nodes: Node[], said: string): Fix | undefined {
  const { pod, workload, view } = podCase
  const scarce = ['cpu', 'memory'].filter((name) => said.includes(`Insufficient ${name}`))
  if (!view.tenants || scarce.length === 0) return undefined
  const byNode = Map.groupBy(view.tenants, ({ spec }) => spec.nodeName)
  const wanted = workload.kind === 'DaemonSet' ? 1 : (workload.limits.ceiling ?? 1)
  const shares = scarce.map((name) => {
    const sizes = nodes.flatMap(({ metadata, status }) => {
      const used = (byNode.get(metadata.name) ?? []).reduce(
        (sum, { spec }) => sum + sumResource(spec, name, 'requests'),
        0,
      )
      const free = quantityValue(status.allocatable[name] ?? 0) - used
      return Array.from({ length: Math.min(wanted, 110) }, (_, index) => free / (index + 1))
    })
    const size = sizes.sort((a, b) => b - a)[wanted - 1] ?? 0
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
    ({ name, size }) => `${formatQuantity(name, size, Math.floor)} of ${name}`,
  )
  const advice = `if it can run on that, request only the ${amounts.join(' and ')} that there is room for`
  return changes && editTemplate(podCase, { action: 'LowerRequests', advice }, changes)
}

function scaleDown({ workload }: PodCase): Fix | undefined {
  const replicas = workload.pods.filter((pod) => isActive(pod) && isReady(pod)).length
  if (replicas === 0 || !['Deployment', 'StatefulSet'].includes(workload.kind)) return undefined
  const steps = [kubectl('scale', workload.target, `--replicas=${replicas}`)]
  return {
    action: 'LowerTarget',
    advice: `make do with the ${replicas} that run`,
    steps,
    costsAvailability: true,
  }
}
