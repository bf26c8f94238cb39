/** Chooses the reserved moves to send again, after the pass that reserved them has died. */
import { chooseCreates } from './add.ts'
import type { ClassifiedMember } from './classify.ts'
import { type Counts, countMembers } from './counts.ts'
import { chooseGoal } from './goal.ts'
import { chooseTakeDowns, floorAllows } from './take-down.ts'
import type { Move, ReservedMove, Situation } from './types.ts'

/**
 * A reserved move is sent again if its own pass has run out of time, today's spec still wants it,
 * and floor and ceiling hold with every reserved move counted as made, as `counts` has them.
 */
export function chooseResends(situation: Situation, counts: Counts): Move[] {
  const { granted = [], members, now } = situation
  const seen = new Set(granted.length > 0 ? members.map(({ id }) => id) : [])
  const expired = granted.filter(
    ({ action, member, expiresAt }) =>
      expiresAt <= now && !(action === 'create' && seen.has(member)),
  )
  if (expired.length === 0) return []

  const unreserved = countMembers({ ...situation, granted: [] })
  const resends = [
    ...(counts.total <= counts.ceiling ? wantedCreates(expired, unreserved) : []),
    ...wantedTakeDowns(expired, unreserved, counts),
  ]
  return resends.map(({ action, member, revision }) => ({ action, member, revision }))
}

function wantedCreates(expired: ReservedMove[], unreserved: Counts): ReservedMove[] {
  const creates = chooseCreates(unreserved, chooseGoal(unreserved))
  const wanted = Map.groupBy(creates, (move) => move.revision)
  const isCandidate = (member: string): boolean =>
    typeof unreserved.policy.spares === 'function' ||
    unreserved.candidates.some(({ id, gate }) => id === member && !gate)
  return expired.filter(
    (move) =>
      move.action === 'create' && isCandidate(move.member) && wanted.get(move.revision)?.pop(),
  )
}

function wantedTakeDowns(
  expired: ReservedMove[],
  unreserved: Counts,
  counts: Counts,
): ReservedMove[] {
  const byMember = new Map(expired.map((move) => [move.member, move]))
  const isReserved = ({ member }: ClassifiedMember): number => Number(byMember.has(member.id))
  const wanted = chooseTakeDowns(
    unreserved,
    chooseGoal(unreserved),
    (a, b) => isReserved(b) - isReserved(a),
  )
  return wanted.flatMap((takeDown) => {
    const move = byMember.get(takeDown.target.member.id)
    if (move?.action !== takeDown.action) return []
    if (move.action === 'update' && move.revision !== counts.policy.revision) return []
    return floorAllows(takeDown, counts, counts.floor) ? [move] : []
  })
}
