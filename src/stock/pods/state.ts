/** Plain facts about a pod, and what a diagnosis of one is given and gives. */
import { findCondition } from '../../kube/conditions.ts'
import { parseTime } from '../../kube/object.ts'
import type { Blame, Fault, Fix } from '../finding.ts'
import { kubectl, target } from '../kubectl.ts'
import type { ContainerStatus, Event, Pod } from '../schema/index.ts'
import type { View } from '../view.ts'
import type { Workload } from '../workload.ts'

export interface PodCase {
  pod: Pod
  workload: Workload
  view: View
}

/** `blame` is absent where the fault does not come from the pod's spec. */
export type PodFault = Fault & { blame?: Blame }

export function isReady({ status }: Pod): boolean {
  return findCondition(status.conditions, 'Ready')?.status === 'True'
}

export function hasEnded({ status }: Pod): boolean {
  return status.phase === 'Succeeded' || status.phase === 'Failed'
}

export function isActive(pod: Pod): boolean {
  return !hasEnded(pod) && !pod.metadata.deletionTimestamp
}

/** When it last turned ready or unready. */
export function readinessChangedAt({ metadata, status }: Pod): number {
  const ready = findCondition(status.conditions, 'Ready')
  return parseTime(ready?.lastTransitionTime) ?? metadata.createdAt
}

export function listStatuses({ status }: Pod): ContainerStatus[] {
  return [...status.initContainerStatuses, ...status.containerStatuses]
}

export function findEvent(
  { pod, view }: Pick<PodCase, 'pod' | 'view'>,
  isWanted: (event: Event) => boolean | undefined,
): Event | undefined {
  return view.listEvents('Pod', pod.metadata).find(isWanted)
}

export function isAboutContainer({ involvedObject: { fieldPath } }: Event, name: string): boolean {
  return !fieldPath || fieldPath.endsWith(`{${name}}`)
}

export function readLog(pod: Pod, container: string, ...flags: string[]): Fix {
  const steps = [kubectl('logs', target('pod', pod.metadata), '-c', container, ...flags)]
  return { action: 'ReadLog', advice: 'read its log for the cause', steps, onlyLooks: true }
}

export function describeObject(type: string, metadata: Pod['metadata']): Fix {
  const steps = [kubectl('describe', target(type, metadata))]
  return {
    action: 'Describe',
    advice: `see what else is known of the ${type}`,
    steps,
    onlyLooks: true,
  }
}
