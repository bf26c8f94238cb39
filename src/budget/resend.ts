import { chooseCreates } from './add.ts'
import type { Seat } from './classify.ts'
import { type Census, takeCensus } from './counts.ts'
import { goalOf } from './goal.ts'
import { leastUsefulFirst } from './order.ts'
import { chooseTakeDowns, floorAllows } from './take-down.ts'
import type { Grant, Move, Situation } from './types.ts'

/**
 * The granted moves to send again: those whose own pass ran out of time, that today's spec still
 * wants, and that keep floor and ceiling with every grant counted as made (as `census` has them).
 */
export function chooseResends(situation: Situation, census: Census): Move[] {
  const seen = new Set(situation.granted?.length ? situation.members.map(({ id }) => id) : [])
  const expired = (situation.granted ?? []).filter(
    (grant) =>
      grant.expiresAt <= situation.now && !(grant.action === 'create' && seen.has(grant.member)),
  )
  if (expired.length === 0) return []

  const ungranted = takeCensus({ ...situation, granted: [] })
  const resends = [
    ...(census.total <= census.ceiling ? wantedCreates(expired, ungranted) : []),
    ...wantedTakeDowns(expired, ungranted, census),
  ]
  return resends.map(({ action, member, revision }) => ({ action, member, revision }))
}

function wantedCreates(expired: Grant[], ungranted: Census): Grant[] {
  const wanted = Map.groupBy(chooseCreates(ungranted, goalOf(ungranted)), (move) => move.revision)
  const isSpare = (member: string): boolean =>
    typeof ungranted.policy.spares === 'function' ||
    ungranted.spares.some((spare) => spare.id === member && !spare.gate)
  return expired.filter(
    (grant) =>
      grant.action === 'create' && isSpare(grant.member) && wanted.get(grant.revision)?.pop(),
  )
}

function wantedTakeDowns(expired: Grant[], ungranted: Census, census: Census): Grant[] {
  const grants = new Map(expired.map((grant) => [grant.member, grant]))
  const isGranted = (seat: Seat): number => Number(grants.has(seat.member.id))
  const grantedFirst = (a: Seat, b: Seat): number =>
    isGranted(b) - isGranted(a) || leastUsefulFirst(a, b)
  return chooseTakeDowns(ungranted, goalOf(ungranted), grantedFirst).flatMap((takeDown) => {
    const grant = grants.get(takeDown.seat.member.id)
    if (grant?.action !== takeDown.action) return []
    if (grant.action === 'update' && grant.revision !== census.policy.revision) return []
    return floorAllows(takeDown, census.available, census.floor) ? [grant] : []
  })
}
