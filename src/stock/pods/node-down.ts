/** A node that has stopped reporting or is not ready, and the pods that are left on it. */
import { findCondition } from '../../kube/conditions.ts'
import { detail } from '../../workloads/pod-causes.ts'
import { type Fix, stalled } from '../finding.ts'
import { deletePod, kubectl, target } from '../kubectl.ts'
import type { Node, Pod } from '../schema/index.ts'
import type { View } from '../view.ts'
import { tolerates } from './placement.ts'
import { findEvent, isReady, type PodCase, type PodFault } from './state.ts'

/** A node that joins is not ready until its network is, which a DaemonSet's pod may have to set up. */
const JOINING = 300_000

/** Completes a sentence that starts with the node's name. Undefined if nothing says that it is down. */
export function describeOutage({ metadata, status }: Node, now: number): string | undefined {
  const ready = findCondition(status.conditions, 'Ready')
  if (!ready || ready.status === 'True') return undefined
  if (ready.status === 'False' && now < metadata.createdAt + JOINING) return undefined
  const state = ready.status === 'False' ? 'is not ready' : 'has stopped reporting'
  return `${state}${detail(ready.lastTransitionTime && `since ${ready.lastTransitionTime}`, ready.message)}`
}

/** A clause on the pod's node, if that is down. Without the right to read nodes, the pod has to tell. */
export function describeDownNode(pod: Pod, view: View): string | undefined {
  const { nodeName } = pod.spec
  if (!nodeName) return undefined
  const node = view.find('nodes', nodeName)
  if (node) {
    const outage = describeOutage(node, view.now)
    return outage && `its node ${nodeName} ${outage}`
  }
  // The node controller marks the pod unready, and leaves what the kubelet said of its containers.
  const { conditions, containerStatuses } = pod.status
  const isOverruled =
    !isReady(pod) &&
    containerStatuses.length > 0 &&
    containerStatuses.every(({ ready }) => ready) &&
    (findEvent({ pod, view }, ({ reason }) => reason === 'NodeNotReady') ||
      (pod.spec.readinessGates.length === 0 && findCondition(conditions, 'ContainersReady')))
  return isOverruled
    ? `its node ${nodeName} seems to be down, as the pod was marked unready from outside`
    : undefined
}

export function diagnoseDownNode({ pod, workload, view }: PodCase): PodFault | undefined {
  const down = describeDownNode(pod, view)
  if (!down) return undefined
  const node = view.find('nodes', pod.spec.nodeName)
  const name = pod.spec.nodeName ?? ''
  // A DaemonSet would only make another pod for the same node.
  const fix = workload.kind === 'DaemonSet' ? deleteNode(name, [pod]) : forceDelete(pod)
  const fault = stalled({
    reason: 'NodeDown',
    why: `is lost: ${down}`,
    fixes: [fix, repairNode(name)],
  })
  const evictedAt = node && findEvictionTime(pod, node)
  return evictedAt && evictedAt > view.now
    ? { ...fault, why: `${fault.why}, and the pod is not evicted`, until: evictedAt }
    : fault
}

export function forceDelete(pod: Pod): Fix {
  return {
    action: 'ForceDelete',
    advice: 'once the pod is sure to have stopped, or its machine to be off, delete it by force',
    steps: [deletePod(pod.metadata, '--force', '--grace-period=0', '--ignore-not-found')],
  }
}

/** Kubernetes removes a deleted node's pods by itself in a minute or so. Those that are given go at once. */
export function deleteNode(name: string, pods: Pod[] = []): Fix {
  const removals = pods.flatMap((pod) => forceDelete(pod).steps ?? [])
  const steps = [kubectl('delete', target('node', { name })), ...removals]
  return { action: 'DeleteNode', advice: 'if the machine is gone for good, delete the node', steps }
}

export function repairNode(name: string): Fix {
  return { action: 'RepairNode', advice: `get the kubelet of node ${name} going again` }
}

/** When the first of its tolerations of the node's `NoExecute` taints runs out, if any does. */
function findEvictionTime({ spec }: Pod, node: Node): number | undefined {
  const ends = node.spec.taints.flatMap((taint) => {
    const seconds = spec.tolerations.find((one) => tolerates(one, taint))?.tolerationSeconds
    const isTimed = taint.effect === 'NoExecute' && typeof seconds === 'number'
    return isTimed && taint.timeAdded ? taint.timeAdded + seconds * 1000 : []
  })
  return ends.length > 0 ? Math.min(...ends) : undefined
}
