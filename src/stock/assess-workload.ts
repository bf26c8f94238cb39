/** Judges a workload: its figures, and everything that holds it. */
import { describeBudgetCause, type Figures, measureRoom, plural } from '../budget/index.ts'
import { type Finding, isStuck } from './finding.ts'
import { formatTarget } from './kubectl.ts'
import type { Assessment } from './ledger.ts'
import { examinePod } from './pods/index.ts'
import { hasEnded, isReady } from './pods/state.ts'
import { diagnoseDeletion } from './pods/terminating.ts'
import { findRefusal } from './refusals/index.ts'
import { findFailingPods, findUnexplained, findUnobserved } from './unexplained.ts'
import type { View } from './view.ts'
import type { Workload } from './workload.ts'

export function assessWorkload(workload: Workload, view: View): Assessment {
  const { kind, metadata, revision, limits, counts, overdue, isDone } = workload
  const findings = findHolds(workload, view)
  const figures = {
    ...limits,
    revision,
    ...counts,
    room: measureRoom(limits, counts),
    tally: tally(workload, findings, view),
  }
  const isOverdue = overdue !== undefined && !isDone && workload.isObserved
  const notes = [
    ...(isOverdue ? ['It is past its progress deadline (ProgressDeadlineExceeded).'] : []),
    ...workload.notes,
  ]
  return { kind, metadata, figures, summary: summarize(workload), findings, notes }
}

export function findHolds(workload: Workload, view: View): Finding[] {
  const { metadata, target, isDone } = workload
  const ofPods = workload.pods.flatMap((pod) => examinePod({ pod, workload, view }) ?? [])
  const leaving = ofPods.filter(({ state }) => state === 'leaving')
  if (metadata.deletionTimestamp) {
    const fault = diagnoseDeletion(target.type, metadata, view.now)
    return [{ ...fault, member: formatTarget(target), state: 'leaving' }, ...leaving]
  }
  // Its status and its pods are of an earlier spec, which the edit may have mended.
  if (!workload.isObserved) return [findUnobserved(target, metadata, view.now)]
  if (isDone) return [...workload.holds, ...ofPods.filter(isStuck)]

  const others = [findRefusal(workload, view), findFailingPods(workload, view)]
  const findings = [...workload.holds, ...ofPods, ...others.filter((one) => one !== undefined)]
  if (findings.length === 0) findings.push(findUnexplained(workload, view))
  return workload.overdue === undefined ? findings : findings.map(failPastDeadline)
}

/** It has failed, as `kubectl rollout status` says, unless a new pod shows that it has been mended since. */
function failPastDeadline(finding: Finding): Finding {
  const { verdict, reason } = finding
  if (reason === 'Unexplained' || (reason === 'NotStarting' && isStuck(finding)))
    return { ...finding, verdict: 'Failed', reason: 'ProgressDeadlineExceeded', until: undefined }
  return verdict === 'Stalled' ? { ...finding, verdict: 'Failed' } : finding
}

function summarize({ kind, limits, counts }: Workload): string {
  const { target, floor = 0, ceiling = 0 } = limits
  if (kind === 'Job')
    return `${counts.available} of ${plural(target, 'completion')} done, ${plural(counts.total, 'pod')} active (ceiling ${ceiling}).`
  const progress = { ...counts, target, floor, ceiling, noun: 'pod', outcome: 'updated' }
  return describeBudgetCause({ type: 'Progress', ...progress })
}

function tally(workload: Workload, findings: Finding[], view: View): Figures['tally'] | undefined {
  const { kind, pods, counts, isDone } = workload
  if (kind === 'Job' || (view.gaps.pods && isDone))
    return [{ standing: 'current', state: 'available', count: counts.available }]
  if (view.gaps.pods) return undefined
  const rows = pods
    .filter((pod) => !hasEnded(pod))
    .map((pod) => {
      const found = findings.find(({ member }) => member === pod.metadata.name)?.state
      const state = pod.metadata.deletionTimestamp
        ? 'leaving'
        : found && found !== 'absent'
          ? found
          : isReady(pod)
            ? 'available'
            : 'down'
      const standing =
        state === 'leaving' ? 'unwanted' : workload.isCurrent(pod) ? 'current' : 'outdated'
      return { standing, state } as const
    })
  const groups = Map.groupBy(rows, ({ standing, state }) => `${standing} ${state}`)
  return [...groups.keys()].sort().flatMap((key) => {
    const [first, ...rest] = groups.get(key) ?? []
    return first ? { ...first, count: rest.length + 1 } : []
  })
}
