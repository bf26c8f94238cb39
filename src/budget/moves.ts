/** Puts a decision's moves together, and asks whether a higher limit would give any. */
import { chooseCreates } from './add.ts'
import { type Counts, countMembers } from './counts.ts'
import { chooseGoal, type Goal } from './goal.ts'
import { chooseResends } from './resend.ts'
import { chooseTakeDowns } from './take-down.ts'
import type { Move, Policy, Situation } from './types.ts'

/** A situation whose gates have been applied, with what follows from it. */
export interface Reckoning {
  situation: Situation
  counts: Counts
  goal: Goal
  moves: Move[]
}

export function reckon(situation: Situation): Reckoning {
  const counts = countMembers(situation)
  const goal = chooseGoal(counts)
  const { revision } = situation.policy
  const isFrozen = counts.refused.some(({ member, revision }) => !member && !revision)
  if (isFrozen) return { situation, counts, goal, moves: [] }

  const takeDowns = chooseTakeDowns(counts, goal).map(
    ({ action, target: { member } }): Move =>
      action === 'update' ? { action, member: member.id, revision } : { action, member: member.id },
  )
  const updates = takeDowns.filter(({ action }) => action === 'update').length
  const moves = [
    ...chooseResends(situation, counts),
    ...chooseCreates(counts, goal, updates),
    ...takeDowns,
  ]
  return { situation, counts, goal, moves }
}

/** A way out must work, so a limit is named only if something would move without it. */
export function wouldMoveWith(situation: Situation, limits: Partial<Policy>): boolean {
  return reckon({ ...situation, policy: { ...situation.policy, ...limits } }).moves.length > 0
}
