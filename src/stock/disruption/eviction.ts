/** What the API server would answer to the eviction of a pod, in the order that it checks. */
import { describeHolder, disruptionLimits } from '../../budget/index.ts'
import { type Fault, type Fix, isStuck, stalled } from '../finding.ts'
import type { Owners } from '../kinds/workloads.ts'
import { kubectl, patch, target } from '../kubectl.ts'
import { MOST_MEMBERS } from '../ledger.ts'
import { isReady } from '../pods/state.ts'
import type { Budget, Pod } from '../schema/index.ts'
import type { View } from '../view.ts'
import { findUsers } from './assess-budget.ts'
import { findFlaw } from './budget.ts'
import { describeOverlap, listBudgetsOf } from './overlap.ts'

/** Undefined if the pod would be evicted. */
export function findEvictionRefusal(pod: Pod, view: View, owners: Owners): Fault | undefined {
  const budgets = listBudgetsOf(pod, view)
  const [budget] = budgets
  if (!budget || pod.status.phase === 'Pending') return undefined
  if (budgets.length > 1) return describeOverlap(budgets, view, owners)

  const { metadata, spec, status } = budget
  const { floor } = disruptionLimits(status.expectedPods, spec)
  const isIntact = floor > 0 && status.currentHealthy >= floor
  if (!isReady(pod) && (isIntact || spec.unhealthyPodEvictionPolicy === 'AlwaysAllow'))
    return undefined
  const under = `is under the disruption budget ${metadata.name}`
  const flaw = findFlaw(budget, view, owners)
  if (flaw) {
    const fixes = [
      isReady(pod) ? moveBySurge(pod, view, owners) : allowUnhealthy(budget),
      ...flaw.fixes,
    ]
    return {
      ...flaw,
      why: `${under}, which ${flaw.why}`,
      fixes: fixes.filter((fix) => fix !== undefined),
    }
  }
  const users = findUsers(budget, view, owners)
  const [user] = users
  if (!user) return undefined
  const counts = `${status.currentHealthy} healthy, floor ${floor}`
  const fixes = users.slice(0, MOST_MEMBERS).flatMap((one) => one.fixes)
  if (!isReady(pod) && isStuck(user)) {
    const why = `is not ready, and ${under}, which keeps even such pods while it is short (${counts})`
    return stalled({
      reason: 'UnhealthyPodProtected',
      why,
      fixes: [allowUnhealthy(budget), ...fixes],
    })
  }
  const why = `${under}, which has no eviction left (${counts}): ${describeHolder({ ...user, reason: user.why, until: undefined })}`
  return { verdict: user.verdict, reason: user.reason, why, until: user.until, fixes }
}

function allowUnhealthy({ metadata }: Budget): Fix {
  const steps = [
    patch(target('pdb', metadata), { spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } }),
  ]
  return {
    action: 'AllowUnhealthy',
    advice: `make pdb/${metadata.name} let go of pods that are not ready`,
    steps,
  }
}

/** A rollout is no eviction, and one that surges starts the new pod elsewhere before it stops the old. */
function moveBySurge(pod: Pod, view: View, owners: Owners): Fix | undefined {
  const workload = owners.get(pod)
  if (!view.find('nodes', pod.spec.nodeName)?.spec.unschedulable) return undefined
  if (workload?.kind !== 'Deployment' || workload.limits.maxUnavailable !== 0) return undefined
  const advice = `restart ${workload.target.name}, which starts each new pod on another node first`
  const steps = [...(workload.around().before ?? []), kubectl('rollout restart', workload.target)]
  return { action: 'Restart', advice, steps }
}
