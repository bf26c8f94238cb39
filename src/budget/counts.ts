import { refusalGate, type Seat, seatMembers } from './classify.ts'
import { type Limits, resolveLimits } from './limits.ts'
import type { Policy, Refusal, Situation, Spare } from './types.ts'

/** Every count that a decision rests on, derived from the seats and nothing else. */
export interface Census extends Limits {
  policy: Policy
  now: number
  /** These three are the members that are not leaving, by standing. */
  current: Seat[]
  outdated: Seat[]
  unwanted: Seat[]
  /** Leaving, and still holding a place under the ceiling. */
  leaving: Seat[]
  abandoned: Seat[]
  /** Unreachable for so long that the rollout goes on without them. A subset of `outdated`. */
  setAside: Seat[]
  /** Members that failed on the revision being rolled out. A subset of `current`. */
  failed: Seat[]
  /** The fixed list of spares that are still to be added, in the policy's order. */
  spares: Spare[]
  /** Refusals that are still backing off. */
  refused: Refusal[]
  available: number
  total: number
  floor: number
  ceiling: number
  stopped: boolean
}

/**
 * With a target of 10, maxUnavailable 2 and maxSurge 1, the floor is 8 and the ceiling 11. If
 * three members have failed and maxFailures allows it, one fits in the surge and the other two
 * lower the floor to 6, so that the rollout keeps its two slots.
 */
export function takeCensus(situation: Situation): Census {
  const { policy, now } = situation
  const seats = seatMembers(situation)
  const groups = Object.groupBy(seats, (seat) => groupOf(seat, policy, now))
  const { current = [], outdated = [], unwanted = [], leaving = [], abandoned = [] } = groups
  const total = seats.length - abandoned.length
  const refused = situation.refused?.filter((refusal) => refusal.retryAt > now) ?? []
  const spares = remainingSpares(policy, seats, refused)

  // An update in place uses no surge: only a swap of one member for another does.
  const usesSurge = policy.update !== 'in-place' || unwanted.length + leaving.length > 0
  const canGrow = typeof policy.spares === 'function' || total + spares.length > policy.target
  const limits = resolveLimits(policy, usesSurge && canGrow)

  const failed = current.filter((seat) => seat.state === 'failed')
  const setAside = outdated.filter((seat) => now >= setAsideAt(seat, policy))
  const maxFailures = policy.maxFailures ?? 0
  const writeOffs = Math.min(failed.length, maxFailures)
  const excused =
    Math.max(0, writeOffs - limits.maxSurge) + setAside.length + (policy.deferred ?? 0)
  return {
    ...limits,
    policy,
    now,
    current,
    outdated,
    unwanted,
    leaving,
    abandoned,
    setAside,
    failed,
    spares,
    refused,
    total,
    available: count(seats, (seat) => seat.state === 'available'),
    floor: Math.max(0, policy.target - limits.maxUnavailable - excused),
    ceiling: policy.target + limits.maxSurge,
    stopped: failed.length > maxFailures,
  }
}

/** Only a member that fell silent before it took the revision is ever set aside. */
export function setAsideAt({ member, standing, state }: Seat, policy: Policy): number {
  const qualifies =
    standing === 'outdated' && state === 'unknown' && member.health === 'unreachable'
  return qualifies ? member.since + (policy.unreachableTimeout ?? Infinity) : Infinity
}

export function count(seats: readonly Seat[], test: (seat: Seat) => boolean): number {
  let matches = 0
  for (const seat of seats) if (test(seat)) matches++
  return matches
}

function groupOf(
  seat: Seat,
  policy: Policy,
  now: number,
): Seat['standing'] | 'leaving' | 'abandoned' {
  if (seat.state !== 'leaving') return seat.standing
  // A granted delete may never land, so no timeout frees its place.
  if (seat.grant) return 'leaving'
  const timeout = policy.deletionTimeout ?? 0
  return timeout > 0 && now < seat.member.since + timeout ? 'leaving' : 'abandoned'
}

function remainingSpares(policy: Policy, seats: Seat[], refused: Refusal[]): Spare[] {
  if (typeof policy.spares === 'function' || policy.spares.length === 0) return []
  const taken = new Set(seats.map((seat) => seat.member.id))
  return policy.spares
    .filter((spare) => !taken.has(spare.id))
    .map((spare) => {
      const refusal = refused.find(({ member }) => member === spare.id)
      return refusal ? { ...spare, gate: refusalGate(refusal.message, refusal.retryAt) } : spare
    })
}
