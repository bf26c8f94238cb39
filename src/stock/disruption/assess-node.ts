/** Judges a node by what `kubectl drain` meets there. A cordon is the only sign that a drain is wanted. */
import { plural } from '../../budget/index.ts'
import { findController } from '../../kube/object.ts'
import { type Fault, type Finding, type Fix, stalled } from '../finding.ts'
import type { Owners } from '../kinds/workloads.ts'
import { formatTarget, kubectl, target } from '../kubectl.ts'
import type { Assessment } from '../ledger.ts'
import { deleteNode, describeOutage, forceDelete, repairNode } from '../pods/node-down.ts'
import { hasEnded, isReady } from '../pods/state.ts'
import { diagnoseTerminating } from '../pods/terminating.ts'
import type { Node, Pod } from '../schema/index.ts'
import type { View } from '../view.ts'
import { findEvictionRefusal } from './eviction.ts'

export function assessNode(node: Node, view: View, owners: Owners): Assessment {
  const { metadata } = node
  const isCordoned = node.spec.unschedulable
  const pods = view.listPodsOn(metadata.name).filter(mustLeave)
  const outage = describeOutage(node, view.now)
  const drain = drainFix(node, pods)
  const held = pods.flatMap((pod): Finding[] => {
    const fault = outage ? describeLost(node, pod) : findObstacle(pod, drain, view, owners)
    const state = pod.metadata.deletionTimestamp
      ? 'leaving'
      : outage
        ? 'unknown'
        : isReady(pod)
          ? 'available'
          : 'down'
    const member = `${pod.metadata.namespace}/${pod.metadata.name}`
    return fault ? [{ ...fault, member, state }] : []
  })

  const self = { member: formatTarget(target('node', metadata)), state: 'absent' } as const
  const findings = [...held]
  const isDrained = isCordoned && pods.length === 0 && !view.gaps.pods
  if (outage && !isDrained) {
    const fixes = [
      pods.length > 0 && evacuate(node, pods),
      deleteNode(metadata.name),
      repairNode(metadata.name),
    ]
    findings.push({ ...stalled({ reason: 'NodeDown', why: outage, fixes }), ...self })
  } else if (isCordoned && !isDrained && held.length < Math.max(pods.length, 1)) {
    const why = `is cordoned, and nothing keeps a drain from evicting ${plural(pods.length - held.length, 'pod')}`
    findings.push({
      verdict: 'Waiting',
      reason: 'Cordoned',
      why,
      fixes: held.length > 0 ? [] : [drain],
      ...self,
    })
  }
  const left = view.gaps.pods
    ? 'Its pods are not known.'
    : `${plural(pods.length, 'pod')} ${isCordoned ? 'left to go' : 'would have to go in a drain'}, apart from DaemonSets' and static ones.`
  return {
    kind: 'Node',
    metadata,
    figures: view.gaps.pods ? {} : { total: pods.length },
    summary: `${isCordoned ? 'Cordoned' : 'Not cordoned'}. ${left}`,
    findings,
    notes: outage && isDrained ? [`It ${outage}.`] : [],
    restsAs: isDrained ? 'Drained' : isCordoned || outage ? undefined : 'NotCordoned',
  }
}

function mustLeave(pod: Pod): boolean {
  const { annotations, deletionTimestamp } = pod.metadata
  const isStatic = annotations?.['kubernetes.io/config.mirror'] !== undefined
  const isOver = hasEnded(pod) && !deletionTimestamp
  return !isStatic && !isOver && findController(pod.metadata)?.kind !== 'DaemonSet'
}

function findObstacle(pod: Pod, drain: Fix, view: View, owners: Owners): Fault | undefined {
  if (pod.metadata.deletionTimestamp) return diagnoseTerminating(pod, view)
  const refusal = findEvictionRefusal(pod, view, owners)
  if (refusal) return refusal
  if (isBare(pod)) {
    const why = 'has no controller to bring it back, so kubectl drain refuses it without --force'
    return stalled({ reason: 'UnmanagedPod', why, fixes: [drain] })
  }
  if (!hasLocalData(pod)) return undefined
  const why = 'has data in an emptyDir, so kubectl drain refuses it without --delete-emptydir-data'
  return stalled({ reason: 'LocalData', why, fixes: [drain] })
}

function describeLost(node: Node, pod: Pod): Fault {
  const why = `${pod.metadata.deletionTimestamp ? 'does not finish terminating' : 'is lost'}, since ${node.metadata.name} is down`
  return stalled({ reason: 'NodeDown', why, fixes: [] })
}

/** No kubelet will confirm that a pod has stopped, so a drain would wait for ever. */
function evacuate({ metadata }: Node, pods: Pod[]): Fix {
  const steps = [
    kubectl('cordon', target('node', metadata)),
    ...pods.flatMap((pod) => forceDelete(pod).steps ?? []),
  ]
  return {
    action: 'ForceDelete',
    advice: 'once the machine is sure to be off, delete its pods by force',
    steps,
  }
}

/** With each flag that these pods need, and what that flag loses. */
function drainFix({ metadata }: Node, pods: Pod[]): Fix {
  const needs = [
    { isNeeded: pods.some(isBare), flag: '--force', loss: 'the pods that have no controller' },
    {
      isNeeded: pods.some(hasLocalData),
      flag: '--delete-emptydir-data',
      loss: 'what is in each emptyDir',
    },
  ].filter(({ isNeeded }) => isNeeded)
  const steps = [
    kubectl(
      'drain',
      target('node', metadata),
      '--ignore-daemonsets',
      ...needs.map(({ flag }) => flag),
    ),
  ]
  const advice =
    needs.length > 0
      ? `drain it, and lose ${needs.map(({ loss }) => loss).join(' and ')}`
      : 'drain it, if no drain is running'
  return { action: 'Drain', advice, steps }
}

function isBare({ metadata }: Pod): boolean {
  return findController(metadata) === undefined
}

function hasLocalData({ spec }: Pod): boolean {
  return spec.volumes.some(({ emptyDir }) => emptyDir)
}
