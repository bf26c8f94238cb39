import type { Gate, Grant, Member, Policy, Situation, Standing, State } from './types.ts'

/** A member with its one state decided. */
export interface Seat {
  member: Member
  standing: Standing
  state: State
  /** Known not to serve, so taking it down costs nothing. */
  free: boolean
  gate: Gate | undefined
  /** The granted move that this seat counts as made. Nothing else may touch it meanwhile. */
  grant?: Grant
}

/** Gives every member its state, with each granted move counted as made. */
export function seatMembers({
  members,
  policy,
  granted = [],
  refused = [],
  now,
}: Situation): Seat[] {
  const grants = new Map<string, Grant>()
  // A member that has appeared may have its create still listed. The later move is what counts.
  for (const grant of granted)
    if (grant.action !== 'create' || !grants.has(grant.member)) grants.set(grant.member, grant)
  const refusals = new Map(refused.filter((r) => r.retryAt > now).map((r) => [r.member, r]))
  const seats = members.map((member) => {
    const state = stateOf(member, policy, now)
    const refusal = refusals.get(member.id)
    const seat: Seat = {
      member,
      standing: member.standing,
      state,
      free: state === 'down' || state === 'failed' || member.health === 'starting',
      gate: refusal ? refusalGate(refusal.message, refusal.retryAt) : member.gate,
    }
    const grant = grants.get(member.id)
    if (!grant) return seat
    grants.delete(member.id)
    return asIfMade(seat, grant, policy)
  })
  for (const grant of grants.values()) {
    if (grant.action === 'create') seats.push(unborn(grant, policy))
  }
  return seats
}

export const REFUSED = 'Refused'

export function refusalGate(message: string, until: number): Gate {
  return { reason: REFUSED, message: `was refused: ${message}`, until }
}

/** Without a minimum, a member whose clock runs ahead of ours must not look as if it soaks. */
export function hasSoaked(
  servingSince: number,
  minReady: number | undefined,
  now: number,
): boolean {
  return !minReady || now >= servingSince + minReady
}

export function stateOf(member: Member, policy: Policy, now: number): State {
  const deadline = policy.progressDeadline ?? Infinity
  switch (member.health) {
    case 'serving':
      return hasSoaked(member.since, policy.minReady, now) ? 'available' : 'soaking'
    case 'unknown':
    case 'unreachable':
      return member.standing === 'unwanted' && now >= member.since + deadline ? 'down' : 'unknown'
    case 'starting':
    case 'changing':
    case 'down':
      if (!member.hasServed && now >= member.changedAt + deadline) return 'failed'
      return member.health === 'down' ? 'down' : 'starting'
    case 'failed':
    case 'leaving':
      return member.health
  }
}

function asIfMade(seat: Seat, grant: Grant, policy: Policy): Seat {
  switch (grant.action) {
    case 'delete':
      return { ...seat, state: 'leaving', grant }
    case 'update':
      return { ...seat, standing: standingAfter(grant, policy), state: 'starting', grant }
    case 'create':
      // It has landed, but a late copy could land again once the member is gone: keep its place.
      return seat.state === 'leaving' ? { ...seat, grant } : seat
  }
}

function unborn(grant: Grant, policy: Policy): Seat {
  const standing = standingAfter(grant, policy)
  const at = grant.expiresAt
  const member: Member = {
    id: grant.member,
    standing,
    health: 'starting',
    since: at,
    changedAt: at,
  }
  return { member, standing, state: 'starting', free: true, gate: undefined, grant }
}

function standingAfter(grant: Grant, policy: Policy): Standing {
  return grant.revision === policy.revision ? 'current' : 'outdated'
}
