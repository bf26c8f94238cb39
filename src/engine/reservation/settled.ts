/**
 * When a rollout's members may be listed from the proxy's cache. A move that has been released is no
 * longer counted, so the list must show it. The reservation therefore keeps a version, `settled`, at
 * which every move that it ever listed has landed or never will.
 */
import type { Resource } from '../../kube/object.ts'
import { findNewVersion } from '../../kube/write.ts'
import type { Attempt } from './backoff.ts'
import type { StoredReservation } from './lease.ts'

/**
 * The highest version that a round's moves made, or undefined if any of them has not told what it
 * did. It covers earlier moves too, released or lapsed, since those were over before these were sent.
 */
export function findSettledVersion(
  attempts: Attempt[],
  members: Resource | undefined,
): string | undefined {
  const versions = attempts
    .filter(({ write }) => write.resource === members)
    .map(({ write, outcome }) =>
      outcome.result === 'landed' ? findNewVersion(write.body, outcome.text) : undefined,
    )
  return findHighest(versions)
}

/** The version that a list must have reached to serve all these rollouts. Undefined if it must be read live. */
export function findCacheFloor(reservations: StoredReservation[]): string | undefined {
  // A rollout with no Lease has never made a move.
  const moved = reservations.filter(({ state }) => state !== 'absent')
  return findHighest(moved.map(({ settled }) => settled))
}

function findHighest(versions: (string | undefined)[]): string | undefined {
  const known = versions.filter((version) => version !== undefined)
  if (known.length === 0 || known.length < versions.length) return undefined
  return known.reduce((a, b) => (BigInt(a) > BigInt(b) ? a : b))
}
