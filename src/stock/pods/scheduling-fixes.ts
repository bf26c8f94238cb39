/** The ways to find a node for a pod that the scheduler has turned down. */
import type { Fix } from '../finding.ts'
import { kubectl, target } from '../kubectl.ts'
import type { Node, Taint } from '../schema/index.ts'
import {
  editTemplate,
  releaseFix,
  replaceOldPodsFirst,
  rollBackForRoom,
} from '../template-fixes.ts'
import { isOpenTo, listUntolerated, selectsNode } from './placement.ts'
import { lowerRequests } from './room.ts'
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
  const hasOpenNode = selected.some((node) => isOpenTo(pod.spec, node))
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
    lowerRequests(podCase, said),
    tolerate(podCase, selected, said, hasOpenNode),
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
  if (!said.includes('untolerated taint')) return undefined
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
