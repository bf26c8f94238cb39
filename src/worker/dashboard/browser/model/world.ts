/** Everything that the page shows, worked out from the records and the time. */
import type { Rollout } from '../../../../protocol/api.ts'
import { type Cell, listFleetCells } from './cells.ts'
import { type Cluster, judgeCluster } from './clusters.ts'
import { asLastSeen, type Condition, rank } from './condition.ts'
import { identify, type Records, type Sighting } from './records.ts'
import { judgeRollout } from './rollouts.ts'
import { compareNames } from './words.ts'

export interface World {
  fault: Records['fault']
  /** How many clusters the Worker has. Absent until it has said. */
  configured?: number
  clusters: ReadonlyMap<string, Cluster>
  /** The most pressing first. */
  entries: Entry[]
  /** By the Worker's clock, as are all times from here on. */
  now: number
}

/** One rollout. */
export interface Entry extends Condition {
  rollout: Rollout
  /** Its page's path. */
  path: string
  /** Present if it cannot be confirmed now. */
  lastSeenAt?: number
  /** One for each cluster of a fleet, and otherwise one for its own cluster. */
  cells: Cell[]
}

export function judgeWorld(records: Records, now: number): World {
  const { fault, configured, skew } = records
  const clusters = new Map<string, Cluster>()
  for (const [name, record] of records.clusters)
    clusters.set(name, judgeCluster(record, records, now))

  const toEntry = ({ rollout, seenAt, isMissed }: Sighting): Entry => {
    const { cluster, revision } = rollout
    const members = listFleetCells(rollout, (name) => clusters.get(name))
    const condition = judgeRollout(rollout, members)
    const cells = members[0] ? members : [{ ...condition, cluster, revision: revision || null }]
    const entry = {
      ...condition,
      rollout,
      cells,
      path: `/dashboard/${cluster}/${identify(rollout)}`,
    }
    if (rollout.unread || (!isMissed && clusters.get(cluster)?.isCurrent)) return entry
    return {
      ...entry,
      ...asLastSeen(condition),
      cells: cells.map((cell) => ({ ...cell, ...asLastSeen(cell) })),
      lastSeenAt: seenAt + skew,
    }
  }

  const entries = [...records.clusters.values()]
    .flatMap(({ sightings }) => sightings.map(toEntry))
    .sort((a, b) => rank(a) - rank(b) || compareNames(a.path, b.path))
  return { fault, configured, clusters, entries, now: now + skew }
}
