import type { Seat } from './classify.ts'
import type { State } from './types.ts'

const USEFULNESS: Record<State, number> = {
  leaving: 0,
  failed: 1,
  down: 2,
  starting: 3,
  unknown: 4,
  soaking: 5,
  available: 6,
}

/** The order in which members are taken down. It is total, so input order changes nothing. */
export function leastUsefulFirst(a: Seat, b: Seat): number {
  return (
    USEFULNESS[a.state] - USEFULNESS[b.state] ||
    Number(b.free) - Number(a.free) ||
    (a.member.cost ?? 0) - (b.member.cost ?? 0) ||
    b.member.changedAt - a.member.changedAt ||
    // Timestamps have whole seconds: in a tie, the member of the newer revision is the newer.
    Number(b.standing === 'current') - Number(a.standing === 'current') ||
    compareIds(a.member.id, b.member.id)
  )
}

export function compareIds(a: string, b: string): number {
  return a < b ? -1 : Number(a > b)
}
