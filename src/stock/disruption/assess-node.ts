/** Judges a node by what `kubectl drain` meets there. A cordon is the only sign that a drain is wanted. */
import { plural } from '../../budget/index.ts'
import { type Fault, type Finding, type Fix, stalled } from '../finding.ts'
import type { Owners } from '../kinds/workloads.ts'
import { formatTarget, kubectl, target } from '../kubectl.ts'
import type { Assessment } from '../ledger.ts'
import { deleteNode, describeOutage, forceDelete, repairNode } from '../pods/node-down.ts'
import { isReady } from '../pods/state.ts'
import { diagnoseTerminating } from '../pods/terminating.ts'
import type { Node, Pod } from '../schema/index.ts'
import type { View } from '../view.ts'
import { drainFix, findDrainRefusal, mustLeave } from './drain.ts'
import { findEvictionRefusal } from './eviction.ts'

export function assessNode(node: Node, view: View, owners: Owners): Assessment {
  const {
    metadata,
    spec: { unschedulable: isCordoned },
  } = node
  const pods = view.listPodsOn(metadata.name).filter(mustLeave)
  const outage = describeOutage(node, view.now)
  const drain = drainFix(node, pods)
  const held = pods.flatMap((pod): Finding[] => {
    const fault = outage ? describeLost(node, pod) : findObstacle(pod, drain, view, owners)
    const member = `${pod.metadata.namespace}/${pod.metadata.name}`
    return fault ? [{ ...fault, member, state: findState(pod, outage) }] : []
  })

  const isDrained = isCordoned && pods.length === 0 && !view.gaps.pods
  const free = view.gaps.pods ? undefined : pods.length - held.length
  let own: Fault | undefined
  if (outage && !isDrained) own = describeDown(node, outage, pods)
  else if (isCordoned && free !== 0) own = describeCordon(free, held.length > 0 ? [] : [drain])
  const member = formatTarget(target('node', metadata))

  const fate = isCordoned ? 'left to go' : 'would have to go in a drain'
  const left = view.gaps.pods
    ? 'Its pods are not known.'
    : `${plural(pods.length, 'pod')} ${fate}, apart from DaemonSets' and static ones.`
  return {
    kind: 'Node',
    metadata,
    figures: view.gaps.pods ? {} : { total: pods.length },
    summary: `${isCordoned ? 'Cordoned' : 'Not cordoned'}. ${left}`,
    findings: own ? [...held, { ...own, member, state: 'absent' }] : held,
    notes: outage && isDrained ? [`It ${outage}.`] : [],
    restsAs: isDrained ? 'Drained' : isCordoned || outage ? undefined : 'NotCordoned',
  }
}

function describeDown(node: Node, why: string, pods: Pod[]): Fault {
  const { name } = node.metadata
  const fixes = [pods.length > 0 && evacuate(node, pods), deleteNode(name), repairNode(name)]
  return stalled({ reason: 'NodeDown', why, fixes })
}

/** `free` is how many of its pods could be evicted now, if that is known. */
function describeCordon(free: number | undefined, fixes: Fix[]): Fault {
  const evictable = free ? `, and nothing keeps a drain from evicting ${plural(free, 'pod')}` : ''
  return { verdict: 'Waiting', reason: 'Cordoned', why: `is cordoned${evictable}`, fixes }
}

function findState(pod: Pod, outage: string | undefined): Finding['state'] {
  if (pod.metadata.deletionTimestamp) return 'leaving'
  if (outage) return 'unknown'
  return isReady(pod) ? 'available' : 'down'
}

function findObstacle(pod: Pod, drain: Fix, view: View, owners: Owners): Fault | undefined {
  if (pod.metadata.deletionTimestamp) return diagnoseTerminating(pod, view)
  return findEvictionRefusal(pod, view, owners) ?? findDrainRefusal(pod, drain)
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
