/** A pod that has no node. The scheduler's own message is the cause, and the nodes give the way out. */
import { listSome } from '../../budget/index.ts'
import { findCondition } from '../../kube/conditions.ts'
import { parseTime } from '../../kube/object.ts'
import { detail } from '../../workloads/pod-causes.ts'
import { type Blame, OTHERS_PATIENCE, stalledAfter } from '../finding.ts'
import { kubectl, target } from '../kubectl.ts'
import { editTemplate, rollBack, WHOLE_SPEC } from '../template-fixes.ts'
import { diagnoseClaims } from './claims.ts'
import { listUntolerated, selectsNode } from './placement.ts'
import { listSchedulingFixes } from './scheduling-fixes.ts'
import { findEvent, type PodCase, type PodFault } from './state.ts'

/** How long a new pod may find no node, as in the rules for health. An autoscaler speaks up in that time. */
const GRACE = 15_000
/** Events by which the cluster autoscaler and Karpenter say that a node is on its way. */
export const SCALE_UP_REASONS = ['TriggeredScaleUp', 'Nominated']

export function diagnoseScheduling(podCase: PodCase): PodFault {
  const { pod, view } = podCase
  if (pod.spec.schedulingGates.length > 0) return diagnoseGates(podCase)
  const condition = findCondition(pod.status.conditions, 'PodScheduled')
  const said = condition?.message?.replace(/ (no new claims to deallocate, )?preemption:.*/s, '')
  const claim = (!said || /volume|claim/i.test(said)) && diagnoseClaims(podCase)
  if (claim) return claim
  if (!said) return diagnoseSilence(podCase)

  const relief = findRelief(podCase)
  const why = `cannot be scheduled${detail(said)}${nameTaints(podCase, said)}${relief ? `, but ${relief.what}` : ''}`
  const cause = { reason: 'Unschedulable' as const, why, fixes: listSchedulingFixes(podCase, said) }
  const deadline = Math.max(pod.metadata.createdAt + GRACE, relief?.until ?? 0)
  return { ...stalledAfter(deadline, view.now, cause), blame: WHOLE_SPEC }
}

/** The scheduler only counts the nodes whose taints are in the way. */
function nameTaints({ pod: { spec }, view }: PodCase, said: string): string {
  const taints = view.lists.nodes
    .filter((node) => said.includes('untolerated taint') && selectsNode(spec, node))
    .flatMap((node) => listUntolerated(spec, node))
    .map(({ key, value, effect }) => `${key}${value ? `=${value}` : ''}:${effect}`)
  return taints.length > 0 ? `; it does not tolerate ${listSome([...new Set(taints)], String)}` : ''
}

/** Room that is about to come without anybody acting. */
function findRelief(podCase: PodCase): { what: string; until: number } | undefined {
  const { pod, workload, view } = podCase
  const patientUntil = pod.metadata.createdAt + workload.patience
  const scaleUp = findEvent(podCase, ({ reason = '' }) => SCALE_UP_REASONS.includes(reason))
  const reliefs = [
    scaleUp && { what: 'a node is being added', until: patientUntil },
    pod.status.nominatedNodeName && { what: 'other pods are being preempted', until: patientUntil },
    ...workload.pods.map(({ metadata, spec }) => {
      const goneAt = spec.nodeName && parseTime(metadata.deletionTimestamp)
      return goneAt && { what: 'an old pod is making room', until: goneAt + GRACE }
    }),
  ]
  return reliefs.find((relief) => relief && relief.until > view.now) || undefined
}

function diagnoseGates(podCase: PodCase): PodFault {
  const { pod, view } = podCase
  const names = pod.spec.schedulingGates.map(({ name }) => name).join(', ')
  const changes = JSON.stringify({ spec: { schedulingGates: null } })
  const steps = [kubectl('patch', target('pod', pod.metadata), '--type=merge', '-p', changes)]
  const fixes = [
    { action: 'OpenGate', advice: `get the controller that lifts ${names} going` },
    { action: 'RemoveGate', advice: 'lift the gate yourself', steps },
  ]
  const cause = {
    reason: 'SchedulingGated' as const,
    why: `waits for its scheduling gate ${names}`,
    fixes,
  }
  return stalledAfter(pod.metadata.createdAt + OTHERS_PATIENCE, view.now, cause)
}

function diagnoseSilence(podCase: PodCase): PodFault {
  const { pod, view } = podCase
  const { schedulerName = 'default-scheduler' } = pod.spec
  const deadline = pod.metadata.createdAt + OTHERS_PATIENCE
  const blame: Blame = (spec) => spec.schedulerName
  const useDefault = { action: 'UseDefaultScheduler', advice: 'use the default scheduler' }
  const fixes = [
    rollBack(podCase, blame),
    schedulerName !== 'default-scheduler' &&
      editTemplate(podCase, useDefault, { schedulerName: null }),
    { action: 'CheckController', advice: `get the scheduler ${schedulerName} going` },
  ]
  const why = `waits to be looked at by its scheduler (${schedulerName})`
  return {
    ...stalledAfter(deadline, view.now, { reason: 'NoScheduler', why, fixes }, 'Progressing'),
    blame,
  }
}
