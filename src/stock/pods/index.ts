/** Why one pod of a workload does not serve, and whether that holds the workload. */
import type { State } from '../../budget/index.ts'
import { diagnosePod } from '../../workloads/pod-causes.ts'
import { type Finding, isStuck, stalled } from '../finding.ts'
import { deletePod } from '../kubectl.ts'
import type { StockReason } from '../reasons.ts'
import { differsIn } from '../template-fixes.ts'
import { diagnoseImage, diagnoseStart } from './containers.ts'
import { diagnoseCrash, isBetweenCrashes } from './crashes.ts'
import { diagnoseReferences } from './missing-reference.ts'
import { diagnoseDownNode } from './node-down.ts'
import { diagnoseReadiness } from './readiness.ts'
import { diagnoseScheduling } from './scheduling.ts'
import { diagnoseStarting } from './starting.ts'
import {
  hasEnded,
  isReady,
  listStatuses,
  type PodCase,
  type PodFault,
  readinessChangedAt,
} from './state.ts'
import { diagnoseTerminating } from './terminating.ts'

const STATES: Partial<Record<StockReason, State>> = { Soaking: 'soaking', NodeDown: 'unknown' }

/** Undefined if the pod is available, has ended, or is broken and will be replaced in its turn. */
export function examinePod(podCase: PodCase): Finding | undefined {
  const { pod, workload, view } = podCase
  const member = pod.metadata.name
  if (pod.metadata.deletionTimestamp)
    return { ...diagnoseTerminating(pod, view), member, state: 'leaving' }
  const found = hasEnded(pod) ? undefined : diagnose(podCase)
  if (!found) return undefined
  const { blame, ...fault } = found
  const state = STATES[fault.reason] ?? (isStuck(fault) ? 'failed' : 'starting')
  if (workload.isCurrent(pod) || fault.reason === 'NodeDown') return { ...fault, member, state }

  const treatment = workload.treatsOutdated(pod)
  if (treatment === 'replaces') return undefined
  const isCured = blame && differsIn(blame, pod.spec, workload.template.spec)
  if (!isCured || !isStuck(fault)) return { ...fault, member, state }
  // The template may have the cure, and a pause or a partition keeps it from the pod.
  if (treatment === 'keeps') {
    const fixes = [...workload.holds.flatMap((hold) => hold.fixes), ...fault.fixes]
    return { ...fault, fixes, member, state }
  }
  const steps = [...(workload.around(pod).before ?? []), deletePod(pod.metadata)]
  const advice = 'delete the old pod, which comes back on the new revision'
  const why = `${fault.why}; it is on an old revision, and the ${workload.kind} does not replace it`
  const fixes = [{ action: 'DeletePod', advice, steps }]
  return { ...stalled({ reason: 'BrokenOldPod', why, fixes }), member, state: 'down' }
}

function diagnose(podCase: PodCase): PodFault | undefined {
  const { pod, workload, view } = podCase
  if (!pod.spec.nodeName && listStatuses(pod).length === 0 && !isReady(pod))
    return diagnoseScheduling(podCase)
  const { kind, container, message = '' } = diagnosePod(pod) ?? {}
  const status = listStatuses(pod).find(
    (one) => one.name === container || isBetweenCrashes(one, view.now),
  )
  const fault =
    diagnoseDownNode(podCase) ??
    (kind === 'Image' && status ? diagnoseImage(podCase, status) : undefined) ??
    (kind === 'Start' || kind === 'Pending' ? diagnoseReferences(podCase) : undefined) ??
    (kind === 'Start' ? diagnoseStart(podCase, message) : status && diagnoseCrash(podCase, status))
  if (fault) return fault
  // A Job's pod need only run.
  if (workload.kind === 'Job' && pod.status.phase === 'Running') return undefined
  if (kind)
    return (
      (pod.status.phase === 'Running' && diagnoseReadiness(podCase)) || diagnoseStarting(podCase)
    )

  const until = readinessChangedAt(pod) + workload.minReady
  if (workload.minReady === 0 || until <= view.now) return undefined
  return { verdict: 'Waiting', reason: 'Soaking', why: 'is soaking', until, fixes: [] }
}
