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
    (a.state === b.state ? 0 : USEFULNESS[a.state] - USEFULNESS[b.state]) ||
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

/** The first `count` of a sort, without sorting the many that cannot be among them. */
export function firstInOrder<T>(
  items: readonly T[],
  count: number,
  order: (a: T, b: T) => number,
): T[] {
  if (count <= 0) return []
  let best: T[] = []
  let last: T | undefined
  for (const item of items) {
    if (last !== undefined && order(item, last) > 0) continue
    if (best.push(item) < 2 * count) continue
    best = best.sort(order).slice(0, count)
    last = best.at(-1)
  }
  return best.sort(order).slice(0, count)
}
