/** What `kubectl drain` itself refuses, before it asks the API server to evict anything. */
import { findController } from '../../kube/object.ts'
import { type Fault, type Fix, stalled } from '../finding.ts'
import { kubectl, target } from '../kubectl.ts'
import { hasEnded } from '../pods/state.ts'
import type { Node, Pod } from '../schema/index.ts'

export function mustLeave(pod: Pod): boolean {
  const { annotations, deletionTimestamp } = pod.metadata
  const isStatic = annotations?.['kubernetes.io/config.mirror'] !== undefined
  const isOver = hasEnded(pod) && !deletionTimestamp
  return !isStatic && !isOver && findController(pod.metadata)?.kind !== 'DaemonSet'
}

export function findDrainRefusal(pod: Pod, drain: Fix): Fault | undefined {
  if (isBare(pod)) {
    const why = 'has no controller to bring it back, so kubectl drain refuses it without --force'
    return stalled({ reason: 'UnmanagedPod', why, fixes: [drain] })
  }
  if (!hasLocalData(pod)) return undefined
  const why = 'has data in an emptyDir, so kubectl drain refuses it without --delete-emptydir-data'
  return stalled({ reason: 'LocalData', why, fixes: [drain] })
}

/** With each flag that these pods need, and what that flag loses. */
export function drainFix({ metadata }: Node, pods: Pod[]): Fix {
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
