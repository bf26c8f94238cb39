/** What the page remembers of each read. Times are by the browser's clock, in milliseconds. */
import type { ClusterState, ClusterSummary, Rollout } from '../../../../protocol/api.ts'

export interface Records {
  clusters: Map<string, ClusterRecord>
  /** How many clusters the Worker has. Absent until it has said. */
  configured?: number
  /** When the Worker last answered anything. */
  heardAt: number
  /** Why the last check of the Worker failed, if it did. */
  fault?: { message: string; isSignedOut: boolean }
  /** The Worker's clock less the browser's. */
  skew: number
}

export interface ClusterRecord {
  config: ClusterSummary
  /** It is a hub, or on show, and so is read ahead of the others. */
  isUrgent: boolean
  /** The last answer, and when it came. */
  state?: ClusterState
  answeredAt?: number
  sightings: Sighting[]
  /** When the read that is under way began. */
  askedAt?: number
  /** When the last read ended, however it did. */
  endedAt: number
  /** How long a read of it takes when all is well. */
  took: number
  /** Why the Worker failed the last read, if it did. */
  fault?: string
}

/** A rollout as it was last seen. */
export interface Sighting {
  rollout: Rollout
  seenAt: number
  /** The last read could not confirm it. */
  isMissed: boolean
}

/** However many clusters there are, the page asks the Worker for no more than this. */
export const READS_A_SECOND = 10
/** After this long without any answer, the Worker itself is checked. */
export const WORKER_QUIET = 4000

/** The pause between two reads of a cluster. One that is costly to read gets a longer one. */
export function computeInterval({ sightings, took }: ClusterRecord): number {
  const isMoving = sightings.some((one) => !one.isMissed && one.rollout.verdict === 'Progressing')
  return Math.max(isMoving ? 3000 : 10_000, 3 * took)
}

/** The same for a rollout's namesakes in other clusters. */
export function identify({
  kind,
  namespace,
  name,
}: Pick<Rollout, 'kind' | 'namespace' | 'name'>): string {
  return [kind.toLowerCase(), namespace ?? '-', name].map(encodeURIComponent).join('/')
}

/** A rollout is forgotten only when a read that would have shown it does not. */
export function recordAnswer(
  before: ClusterRecord,
  state: ClusterState,
  askedAt: number,
  now: number,
): Partial<ClusterRecord> {
  // A resync's read may overtake one that was already under way.
  if (before.state && before.state.readAt > state.readAt) return {}
  const sightings = new Map<string, Sighting>()
  for (const one of before.sightings)
    if (!state.reachable || state.incomplete?.includes(one.rollout.controller))
      sightings.set(identify(one.rollout), { ...one, isMissed: true })
  for (const rollout of state.rollouts) {
    const earlier = sightings.get(identify(rollout))?.rollout
    if (rollout.unread && earlier && !earlier.unread) continue
    sightings.set(identify(rollout), { rollout, seenAt: now, isMissed: false })
  }
  const isWhole = state.problems.length === 0
  return {
    state,
    answeredAt: now,
    sightings: [...sightings.values()],
    took: isWhole || (state.reachable && !before.state) ? now - askedAt : before.took,
    fault: undefined,
  }
}
