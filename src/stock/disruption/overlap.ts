/** Two PodDisruptionBudgets that select one pod. The API server then evicts it under neither. */
import { type Fault, type Fix, stalled } from '../finding.ts'
import type { Owners } from '../kinds/workloads.ts'
import { kubectl, target } from '../kubectl.ts'
import { memoize } from '../memoize.ts'
import type { Budget, Pod } from '../schema/index.ts'
import type { View } from '../view.ts'
import { findFlaw, listSelected, selects } from './budget.ts'

export function listBudgetsOf(pod: Pod, view: View): Budget[] {
  return indexBudgets(view).get(pod) ?? []
}

/** Pods under the same budgets share one list, so that an overlap is worked out once for all of them. */
const indexBudgets = memoize((view: View) => {
  const index = new Map<Pod, Budget[]>()
  for (const budget of view.lists.budgets) {
    const alike = Map.groupBy(listSelected(budget, view), (pod) => index.get(pod))
    for (const [before = [], pods] of alike) {
      const budgets = [...before, budget]
      for (const pod of pods) index.set(pod, budgets)
    }
  }
  return index
})

/** The one to keep is the widest, so that no pod loses its protection, then one that works, then the oldest. */
export const describeOverlap = memoize((budgets: Budget[], view: View, owners: Owners): Fault => {
  const ranked = budgets
    .map((budget) => ({
      budget,
      pods: listSelected(budget, view),
      isFlawed: Boolean(findFlaw(budget, view, owners)),
    }))
    .sort(
      (a, b) =>
        b.pods.length - a.pods.length ||
        Number(a.isFlawed) - Number(b.isFlawed) ||
        a.budget.metadata.createdAt - b.budget.metadata.createdAt,
    )
  const [kept, ...extra] = ranked
  const name = ({ budget }: { budget: Budget }): string => budget.metadata.name
  const isCovered = extra.every(({ pods }) =>
    pods.every((pod) => kept && selects(kept.budget, pod)),
  )
  const fixes: Fix[] = [
    {
      action: 'DeleteBudget',
      advice: `delete ${extra.map(name).join(', ')}${isCovered && kept ? `, whose pods ${name(kept)} covers too` : ''}`,
      steps: extra.map(({ budget }) => kubectl('delete', target('pdb', budget.metadata))),
      ...(!isCovered && { costsAvailability: true }),
    },
    { action: 'CorrectSelector', advice: 'narrow one of the selectors', field: 'spec.selector' },
  ]
  const why = `is under the disruption budgets ${ranked.map(name).sort().join(' and ')}, and a pod under more than one cannot be evicted`
  return stalled({ reason: 'BudgetsOverlap', why, fixes })
})
