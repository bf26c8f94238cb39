/** The budget rules: members, a policy and the time go in, and moves and a ledger come out. */
import { applyGates } from './gates.ts'
import { writeLedger } from './ledger.ts'
import { reckon } from './moves.ts'
import type { Decision, Situation } from './types.ts'

export * from './aliases.ts'
export { type ClassifiedMember, classifyMembers, classifyState, hasSoaked } from './classify.ts'
export { listExcused, setAsideAt } from './counts.ts'
export { PATIENCE } from './holders.ts'
export { bareLedger, blankFigures, earliest } from './ledger.ts'
export { scaleAmount, strictestAmount, updateQuota } from './limits.ts'
export {
  composeMessage,
  describeBudgetCause,
  describeHolder,
  describeMember,
  describeRemedy,
  groupByCause,
  listMembers,
  listSome,
  plural,
} from './prose.ts'
export { BUDGET_ACTIONS, type BudgetAction, budgetRemedy } from './remedies.ts'
export * from './stock.ts'
export type * from './types.ts'
export { BUDGET_REASONS } from './verdict.ts'

/**
 * Decides the next moves of a rollout, and explains them. It is pure and has no memory: the same
 * members, policy and time give the same decision, in whatever order the members come.
 *
 * @example
 * const { moves, ledger } = decide({
 *   members: [{ id: 'a', standing: 'outdated', health: 'serving', since: 0, changedAt: 0 }],
 *   policy: {
 *     target: 1, maxUnavailable: 0, maxSurge: 1, rounding: 'up',
 *     update: 'replace', revision: 'v2', spares: (index) => `new-${index}`,
 *   },
 *   now: Date.now(),
 * })
 * // moves: [{ action: 'create', member: 'new-0', revision: 'v2' }]
 */
export function decide(asked: Situation): Decision {
  const reckoning = reckon(applyGates(asked))
  return { moves: reckoning.moves, ledger: writeLedger(reckoning) }
}
