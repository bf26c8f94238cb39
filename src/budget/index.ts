import { chooseCreates } from './add.ts'
import { takeCensus } from './counts.ts'
import { goalOf } from './goal.ts'
import { writeLedger } from './ledger.ts'
import { chooseResends } from './resend.ts'
import { chooseTakeDowns } from './take-down.ts'
import type { Decision, Move, Situation } from './types.ts'

export { hasSoaked, seatMembers, stateOf } from './classify.ts'
export { setAsideAt } from './counts.ts'
export { bareLedger, earliest } from './ledger.ts'
export { updateQuota } from './limits.ts'
export type * from './types.ts'
export { describeHolder, listSome, plural } from './words.ts'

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
export function decide(situation: Situation): Decision {
  const census = takeCensus(situation)
  const goal = goalOf(census)
  const { revision } = situation.policy
  const isFrozen = census.refused.some((refusal) => !refusal.member && !refusal.revision)
  const moves: Move[] = isFrozen
    ? []
    : [
        ...chooseResends(situation, census),
        ...chooseCreates(census, goal),
        ...chooseTakeDowns(census, goal).map(({ action, seat: { member } }) =>
          action === 'update'
            ? { action, member: member.id, revision }
            : { action, member: member.id },
        ),
      ]
  return { moves, ledger: writeLedger(census, goal, moves) }
}
