/**
 * The ways out that the budget itself can suggest. It does not know any kind's fields or commands:
 * the engine adds those, and drops a remedy that the kind does not offer.
 */
import type { Remedy } from './types.ts'

const ADVICE = {
  Resume: () => 'resume the rollout',
  ReleaseFix: () => 'release a fix',
  RollBack: () => 'return to the last good revision',
  RepairMember: (noun: string) => `repair or remove the ${noun}`,
  AddMember: (noun: string) => `add a ${noun}`,
  LowerTarget: () => 'lower the target',
  RaiseMaxFailures: () => 'raise maxFailures',
  RaiseMaxUnavailable: () => 'raise maxUnavailable',
  RaiseMaxSurge: () => 'raise maxSurge',
  RaiseMaxStarting: () => 'raise the limit on how many start at once',
  RemoveCause: () => 'remove the cause, and it is tried again by itself',
  OpenGate: () => 'open the gate',
}
export type BudgetAction = keyof typeof ADVICE
export const BUDGET_ACTIONS = Object.keys(ADVICE) as BudgetAction[]

const COSTLY: BudgetAction[] = ['RaiseMaxFailures', 'RaiseMaxUnavailable', 'LowerTarget']

export function budgetRemedy(action: BudgetAction, noun = 'member'): Remedy<BudgetAction> {
  const remedy = { action, advice: ADVICE[action](noun) }
  return COSTLY.includes(action) ? { ...remedy, costsAvailability: true } : remedy
}
