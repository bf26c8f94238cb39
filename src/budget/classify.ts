/** Gives each member its one state. Every count is derived from these states. */
import type {
  Backoff,
  Gate,
  Member,
  Policy,
  ReservedMove,
  RevisionState,
  Situation,
  State,
  UpdateMethod,
} from './types.ts'

export interface ClassifiedMember {
  member: Member
  standing: RevisionState
  state: State
  update: UpdateMethod
  /** Known not to serve, so taking it down costs nothing. */
  free: boolean
  gate: Gate | undefined
  /** The reserved move that its state counts as made. No other move may touch it meanwhile. */
  grant?: ReservedMove
}

/** Classifies every member as if each reserved move had been made, since any of them may land. */
export function classifyMembers(situation: Situation): ClassifiedMember[] {
  const { members, policy, granted = [], refused = [], now } = situation
  const reserved = new Map<string, ReservedMove>()
  // A member that has appeared may have its create still listed. The later move is what counts.
  for (const move of granted)
    if (move.action !== 'create' || !reserved.has(move.member)) reserved.set(move.member, move)
  const backoffs = new Map(
    refused.filter(({ retryAt }) => retryAt > now).map((one) => [one.member, one]),
  )
  const classified = members.map((member) => {
    const state = classifyState(member, policy, now)
    const backoff = backoffs.get(member.id)
    const one: ClassifiedMember = {
      member,
      standing: member.standing,
      state,
      update: member.update ?? policy.update,
      free:
        !member.mayServe &&
        (state === 'down' || state === 'failed' || member.health === 'starting'),
      gate: backoff ? backoffGate(backoff) : member.gate,
    }
    const move = reserved.get(member.id)
    if (!move) return one
    reserved.delete(member.id)
    return asIfMade(one, move, policy)
  })
  for (const move of reserved.values())
    if (move.action === 'create') classified.push(asIfCreated(move, policy))
  return classified
}

export const REFUSED = 'Refused'

export function backoffGate({ message, retryAt }: Backoff): Gate {
  return { reason: REFUSED, message: `was refused: ${message}`, until: retryAt }
}

/** Without a minimum, a member whose clock runs ahead of ours must not look as if it soaks. */
export function hasSoaked(
  servingSince: number,
  minReady: number | undefined,
  now: number,
): boolean {
  return !minReady || now >= servingSince + minReady
}

export function classifyState(member: Member, policy: Policy, now: number): State {
  const deadline = policy.progressDeadline ?? Infinity
  switch (member.health) {
    case 'serving':
      return hasSoaked(member.since, policy.minReady, now) ? 'available' : 'soaking'
    case 'unknown':
    case 'unreachable':
      if (member.mayServe) return 'unknown'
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

function asIfMade(one: ClassifiedMember, grant: ReservedMove, policy: Policy): ClassifiedMember {
  switch (grant.action) {
    case 'delete':
      return { ...one, state: 'leaving', grant }
    case 'update':
      return { ...one, standing: standingAfter(grant, policy), state: 'starting', grant }
    case 'create':
      // It has landed, but a late copy could land again once the member is gone: keep its place.
      return one.state === 'leaving' ? { ...one, grant } : one
  }
}

function asIfCreated(grant: ReservedMove, policy: Policy): ClassifiedMember {
  const standing = standingAfter(grant, policy)
  const at = grant.expiresAt
  const member: Member = {
    id: grant.member,
    standing,
    health: 'starting',
    since: at,
    changedAt: at,
  }
  return {
    member,
    standing,
    state: 'starting',
    update: policy.update,
    free: true,
    gate: undefined,
    grant,
  }
}

function standingAfter(grant: ReservedMove, policy: Policy): RevisionState {
  return grant.revision === policy.revision ? 'current' : 'outdated'
}
