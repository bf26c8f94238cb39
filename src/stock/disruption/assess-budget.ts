/** Judges a PodDisruptionBudget: whether it allows an eviction, and if not, what has used it up. */

import { disruptionLimits, PATIENCE, plural } from '../../budget/index.ts'
import { findCondition } from '../../kube/conditions.ts'
import { parseTime } from '../../kube/object.ts'
import { diagnosePod } from '../../workloads/pod-causes.ts'
import { findHolds } from '../assess-workload.ts'
import { type Finding, isStuck, stalledAfter } from '../finding.ts'
import type { Owners } from '../kinds/workloads.ts'
import { formatTarget, target } from '../kubectl.ts'
import { type Assessment, sortFindings } from '../ledger.ts'
import { memoize } from '../memoize.ts'
import { describeObject, isReady, readinessChangedAt } from '../pods/state.ts'
import type { Budget } from '../schema/index.ts'
import { findUnobserved } from '../unexplained.ts'
import type { View } from '../view.ts'
import { isObserved } from '../workload.ts'
import { findFlaw, listSelected } from './budget.ts'
import { describeOverlap, listBudgetsOf } from './overlap.ts'

export function assessBudget(budget: Budget, view: View, owners: Owners): Assessment {
  const { metadata, spec, status } = budget
  const { expectedPods, currentHealthy: available, disruptionsAllowed: down } = status
  const limits = disruptionLimits(expectedPods, spec)
  const pods = listSelected(budget, view)
  const findings = pods.flatMap((pod): Finding[] => {
    const budgets = listBudgetsOf(pod, view)
    if (budgets.length < 2) return []
    const state = isReady(pod) ? 'available' : 'down'
    return [{ ...describeOverlap(budgets, view, owners), member: pod.metadata.name, state }]
  })
  const flaw = findFlaw(budget, view, owners)
  const isEmpty = view.gaps.pods ? expectedPods === 0 : pods.length === 0
  if (flaw)
    findings.push({ ...flaw, member: formatTarget(target('pdb', metadata)), state: 'absent' })
  else if (!isEmpty) findings.push(...findUsers(budget, view, owners))
  return {
    kind: 'PodDisruptionBudget',
    metadata,
    figures: {
      ...limits,
      available,
      total: expectedPods,
      room: { down, up: 0 },
      tally: [{ standing: 'current', state: 'available', count: available }],
    },
    summary: `${available} of ${plural(expectedPods, 'pod')} healthy (floor ${limits.floor}), so ${down} may be evicted.`,
    findings,
    notes: isEmpty ? ['It selects no pod.'] : [],
  }
}

/** What has used up a budget that could allow an eviction: whatever holds its pods' workloads, the gravest first. */
export const findUsers = memoize((budget: Budget, view: View, owners: Owners): Finding[] => {
  const { metadata, status } = budget
  const self = target('pdb', metadata)
  if (!isObserved(metadata, status.observedGeneration))
    return [findUnobserved(self, metadata, view.now)]
  if (status.disruptionsAllowed > 0) return []
  const pods = listSelected(budget, view)
  const workloads = new Set(pods.flatMap((pod) => owners.get(pod) ?? []))
  const holds = [...workloads]
    .flatMap((workload) => findHolds(workload, view))
    .filter(({ verdict }) => verdict !== 'Paused')
  const strangers = pods
    .filter((pod) => !owners.has(pod) && !isReady(pod))
    .map((pod): Finding => {
      const cause = {
        reason: 'BudgetExhausted' as const,
        why: diagnosePod(pod)?.message ?? 'is not ready',
        fixes: [describeObject('pod', pod.metadata)],
      }
      return {
        ...stalledAfter(readinessChangedAt(pod) + PATIENCE, view.now, cause),
        member: pod.metadata.name,
        state: 'down',
      }
    })
  const users = [...holds, ...strangers].map(
    (finding): Finding => ({
      ...finding,
      reason: 'BudgetExhausted',
      verdict: isStuck(finding) ? 'Stalled' : 'Waiting',
      fixes: finding.verdict === 'Progressing' ? [] : finding.fixes,
    }),
  )
  if (users.length > 0) return sortFindings(users)

  const since =
    parseTime(findCondition(status.conditions, 'DisruptionAllowed')?.lastTransitionTime) ?? view.now
  const why = 'has no eviction left, and Headroom cannot tell which pod it waits for'
  const fault = stalledAfter(since + PATIENCE, view.now, {
    reason: 'BudgetExhausted',
    why,
    fixes: [describeObject('pdb', metadata)],
  })
  return [{ ...fault, member: formatTarget(self), state: 'unknown' }]
})
