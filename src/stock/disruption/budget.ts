/** Why a PodDisruptionBudget refuses evictions: for good, by how it is written, or for now. */

import { disruptionLimits, plural } from '../../budget/index.ts'
import { findCondition } from '../../kube/conditions.ts'
import { findController } from '../../kube/object.ts'
import { matches } from '../../kube/selector.ts'
import { GROUP } from '../../protocol/names.ts'
import { detail } from '../../workloads/pod-causes.ts'
import { type Fault, type Fix, stalled } from '../finding.ts'
import type { Owners } from '../kinds/workloads.ts'
import { kubectl, patch, target } from '../kubectl.ts'
import { memoize } from '../memoize.ts'
import { isActive } from '../pods/state.ts'
import type { Budget, Pod } from '../schema/index.ts'
import type { View } from '../view.ts'
import { isObserved } from '../workload.ts'

export function selects({ spec: { selector } }: Budget, pod: Pod): boolean {
  return selector ? matches(selector, pod.metadata.labels) : false
}

export const listSelected = memoize((budget: Budget, view: View): Pod[] => {
  return view
    .listIn('pods', budget.metadata.namespace)
    .filter((pod) => isActive(pod) && selects(budget, pod))
})

/** The controller's count lags behind in a rollout, so the workloads' own targets are asked too. */
function countExpected(budget: Budget, view: View, owners: Owners): number {
  const pods = listSelected(budget, view)
  const workloads = new Set(pods.flatMap((pod) => owners.get(pod) ?? []))
  const others = pods.filter((pod) => !owners.has(pod)).length
  const wanted = [...workloads].reduce(
    (sum, { kind, limits }) => sum + (kind === 'Job' ? (limits.ceiling ?? 0) : limits.target),
    others,
  )
  return others > 0 || pods.length === 0 ? Math.max(wanted, budget.status.expectedPods) : wanted
}

/** What keeps it from ever allowing an eviction. The clause starts with the budget's name. */
export const findFlaw = memoize((budget: Budget, view: View, owners: Owners): Fault | undefined => {
  const { metadata, spec, status } = budget
  const pods = listSelected(budget, view)
  const hasPods = view.gaps.pods ? status.expectedPods > 0 : pods.length > 0
  const condition = findCondition(status.conditions, 'DisruptionAllowed')
  // A sync that fails does not record the generation that it saw.
  const hasFailed = condition?.reason === 'SyncFailed'
  if (!hasFailed && !(hasPods && isObserved(metadata, status.observedGeneration))) return undefined
  if (metadata.labels?.[`${GROUP}/controller`] === 'sandbox-disruption') return describeOurs(budget)

  const isScaled = pods.every(
    (pod) => !['DaemonSet', 'Job', undefined].includes(findController(pod.metadata)?.kind),
  )
  const needsScale = typeof spec.minAvailable !== 'number'
  const isSilent = spec.minAvailable === undefined && spec.maxUnavailable === undefined
  const isUncounted = needsScale && status.expectedPods === 0 && (isSilent || !isScaled)
  const expected = countExpected(budget, view, owners)
  const allowOne = (byCount: boolean): Fix => {
    const minAvailable = Math.max(0, expected - 1)
    const changes = byCount
      ? { minAvailable, maxUnavailable: null }
      : { minAvailable: null, maxUnavailable: 1 }
    const steps = [patch(target('pdb', metadata), { spec: changes })]
    return {
      action: 'RaiseMaxUnavailable',
      advice: `make pdb/${metadata.name} let one pod go at a time`,
      steps,
      costsAvailability: true,
    }
  }
  if (hasFailed || isUncounted) {
    const problem = hasFailed
      ? condition.message
      : isSilent
        ? 'it sets neither minAvailable nor maxUnavailable'
        : 'they have no controller with a scale'
    const why = `allows no eviction, since it cannot count its pods${detail(problem)}`
    return stalled({ reason: 'BudgetCannotCount', why, fixes: [allowOne(!isSilent || !isScaled)] })
  }
  const { floor } = disruptionLimits(expected, spec)
  if (floor < expected || expected === 0 || status.disruptionsAllowed > 0) return undefined
  const setting =
    spec.maxUnavailable === undefined
      ? `minAvailable is ${spec.minAvailable}`
      : `maxUnavailable is ${spec.maxUnavailable}`
  const why = `can never allow an eviction: ${setting}, so it needs ${floor} of ${plural(expected, 'pod')}`
  return stalled({
    reason: 'BudgetNeverAllows',
    why,
    fixes: [!needsScale && addReplicas(pods, floor + 1, owners), allowOne(!isScaled)],
  })
})

function addReplicas(pods: Pod[], replicas: number, owners: Owners): Fix | undefined {
  const [only, ...others] = new Set(pods.map((pod) => owners.get(pod)))
  if (!only || others.length > 0 || !['Deployment', 'StatefulSet'].includes(only.kind))
    return undefined
  const steps = [kubectl('scale', only.target, `--replicas=${replicas}`)]
  return {
    action: 'AddMember',
    advice: `if ${only.target.name} can run as ${replicas} pods, scale it up`,
    steps,
  }
}

/** Headroom's own budget refuses every eviction on purpose, and gives a sandbox up after its drain delay. */
function describeOurs({ metadata }: Budget): Fault {
  const steps = [kubectl('delete', target('pdb', metadata))]
  return {
    verdict: 'Waiting',
    reason: 'SandboxProtected',
    why: `is how Headroom protects sandboxes, until a drain delay is over; see headroom status -n ${metadata.namespace}`,
    fixes: [
      {
        action: 'LiftProtection',
        advice: 'if Headroom is down, lift the protection',
        steps,
        costsAvailability: true,
      },
    ],
  }
}
