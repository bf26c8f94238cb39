import type { Seat } from './classify.ts'
import { type Census, count } from './counts.ts'
import { type Goal, goalOf, isHeld } from './goal.ts'
import { firstInOrder, leastUsefulFirst } from './order.ts'

export interface TakeDown {
  seat: Seat
  action: 'update' | 'delete'
  /** It goes because there are too many, so the floor protects it only if it is available. */
  excess: boolean
}

type Order = (a: Seat, b: Seat) => number

/** The floor rule: whether a member may go, given how many would be available without it. */
export function floorAllows(
  { seat, excess }: TakeDown,
  availableAfter: number,
  floor: number,
): boolean {
  return seat.free || (excess && seat.state !== 'available') || availableAfter >= floor
}

/** Picks the members to delete or update now: first the excess, then the rollout's own. */
export function chooseTakeDowns(
  census: Census,
  goal: Goal,
  order: Order = leastUsefulFirst,
): TakeDown[] {
  const { policy, floor, ceiling, current, outdated, unwanted } = census
  const chosen = new Map<Seat, TakeDown>()
  let available = census.available

  /** Takes up to `quota` of the seats, in the order given, and returns how many. */
  const take = (
    seats: Seat[],
    quota: number,
    action: TakeDown['action'],
    excess: boolean,
  ): number => {
    let taken = 0
    for (const seat of seats) {
      if (taken >= quota) break
      if (chosen.has(seat) || seat.gate) continue
      if (action === 'update' && seat.member.health === 'unreachable') continue
      const candidate = { seat, action, excess }
      const availableAfter = available - Number(seat.state === 'available')
      if (!floorAllows(candidate, availableAfter, floor)) continue
      chosen.set(seat, candidate)
      available = availableAfter
      taken++
    }
    return taken
  }

  const aboveTarget = current.length - policy.target
  const trimmed = aboveTarget > 0 ? take(current.toSorted(order), aboveTarget, 'delete', true) : 0
  const aboveCeiling = current.length - trimmed + outdated.length - ceiling
  if (aboveCeiling > 0) take(excessOrder(census, order), aboveCeiling, 'delete', true)

  const departing = unwanted.toSorted(order)
  const staying = current.length + outdated.length - chosen.size
  take(departing, staying + unwanted.length - ceiling, 'delete', true)
  const dismissed = isHeld(census) ? departing.filter((seat) => seat.member.requested) : departing
  take(dismissed, Infinity, 'delete', false)

  if (goal.update + goal.retire > 0) {
    const open = outdated.filter((seat) => !seat.gate && !chosen.has(seat))
    const candidates = shortlist(open, available - floor, order)
    const alreadyGoing = count([...chosen.keys()], ({ standing }) => standing === 'outdated')
    // Each current member that goes as excess leaves room for one more outdated member to stay.
    const { retire } = goalOf({ ...census, current: current.filter((seat) => !chosen.has(seat)) })
    take(candidates, Math.min(goal.retire, retire) - alreadyGoing, 'delete', false)
    take(candidates, goal.update - Math.max(0, alreadyGoing - goal.retire), 'update', false)
  }
  // A seat under a grant used up its share of a quota, so that no real member goes in the place
  // of one that may never exist. The move itself waits until the grant is settled.
  return [...chosen.values()].filter(({ seat }) => !seat.grant)
}

/** In order, less the available members that the floor would not let go anyway. */
function shortlist(seats: Seat[], room: number, order: Order): Seat[] {
  const affordable = firstInOrder(seats.filter(isAvailable), room, order)
  return [...seats.filter((seat) => !isAvailable(seat)), ...affordable].sort(order)
}

function isAvailable(seat: Seat): boolean {
  return seat.state === 'available'
}

/**
 * Least useful first. Among available members, the outdated ones that the partition keeps go last,
 * and a held rollout keeps all that the target has room for, so that shrinking never advances it.
 */
function excessOrder(census: Census, order: Order): Seat[] {
  const kept = isHeld(census) ? census.policy.target : census.partition
  const outdated = census.outdated.filter(isAvailable).sort(order)
  const spare = Math.max(0, outdated.length - kept)
  return [
    ...[...census.current, ...census.outdated].filter((seat) => !isAvailable(seat)).sort(order),
    ...outdated.slice(0, spare),
    ...census.current.filter(isAvailable).sort(order),
    ...outdated.slice(spare),
  ]
}
