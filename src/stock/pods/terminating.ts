/** An object that is being deleted, and what keeps it from going. */
import { parseTime, timestamp } from '../../kube/object.ts'
import { type Fault, type Fix, stalledAfter } from '../finding.ts'
import { kubectl, target } from '../kubectl.ts'
import type { Pod, StockMetadata } from '../schema/index.ts'
import type { View } from '../view.ts'
import { describeDownNode, forceDelete } from './node-down.ts'
import { listStatuses } from './state.ts'

/** After the grace period, the kubelet has yet to clean up, and a finalizer's controller to act. */
const SLACK = 30_000

export function diagnoseTerminating(pod: Pod, view: View): Fault {
  const { metadata, spec } = pod
  const dueAt = parseTime(metadata.deletionTimestamp) ?? 0
  // The kubelet confirms by cutting the grace period to 0, which moves the timestamp back.
  const isConfirmed = !metadata.deletionGracePeriodSeconds
  const exits = listStatuses(pod).map(({ state }) => parseTime(state.terminated?.finishedAt) ?? 0)
  const down = isConfirmed ? undefined : describeDownNode(pod, view)
  const stoppedAt = Math.max(dueAt, ...exits)
  const deadline = down ? 0 : stoppedAt + SLACK
  const finalizers = metadata.finalizers ?? []
  const obstacles = [
    finalizers.length > 0 && describeFinalizers(finalizers),
    down ??
      (!isConfirmed && `the kubelet of node ${spec.nodeName} has not confirmed that it stopped`),
  ].filter(Boolean)
  const removal = removeFinalizers('pod', metadata)
  const forced = forceDelete(pod)
  const why =
    view.now < deadline
      ? `is terminating${finalizers.length > 0 ? `, and ${obstacles[0]}` : ''}`
      : `does not finish terminating: ${obstacles.join(', and ') || `it was due at ${timestamp(dueAt)}`}`
  const fix =
    isConfirmed && removal
      ? removal
      : {
          ...forced,
          advice: forced.advice + (removal ? ', past its finalizers' : ''),
          steps: [...(removal?.steps ?? []), ...(forced.steps ?? [])],
        }
  const reason = down ? 'NodeDown' : 'StuckTerminating'
  const meanwhile = view.now > stoppedAt ? 'Waiting' : 'Progressing'
  return stalledAfter(deadline, view.now, { reason, why, fixes: [fix] }, meanwhile)
}

/** For a workload. The garbage collector's own finalizers go when its pods have. */
export function diagnoseDeletion(type: string, metadata: StockMetadata, now: number): Fault {
  const finalizers = (metadata.finalizers ?? []).filter((name) => name !== 'foregroundDeletion')
  const isHeld = finalizers.length > 0
  const deadline = (parseTime(metadata.deletionTimestamp) ?? 0) + SLACK
  const why = `is being deleted, and ${isHeld ? describeFinalizers(finalizers) : 'waits for its pods to go'}`
  if (!isHeld) return { verdict: 'Progressing', reason: 'Progressing', why, fixes: [] }
  const fixes = [removeFinalizers(type, metadata)]
  return stalledAfter(deadline, now, { reason: 'StuckTerminating', why, fixes }, 'Progressing')
}

function describeFinalizers(names: string[]): string {
  return `it waits for the finalizer${names.length > 1 ? 's' : ''} ${names.join(', ')}`
}

function removeFinalizers(type: string, metadata: StockMetadata): Fix | undefined {
  if (!metadata.finalizers?.length) return undefined
  const changes = JSON.stringify({ metadata: { finalizers: null } })
  return {
    action: 'ClearFinalizers',
    advice: 'if the controller of that finalizer is gone for good, skip its clean-up',
    steps: [kubectl('patch', target(type, metadata), '--type=merge', '-p', changes)],
  }
}
