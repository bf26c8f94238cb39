import { type Assignment, assign, type Override, touching } from './overrides.ts'
import type { Placement } from './read.ts'
import type { Obstacle } from './settings.ts'
import type { Snapshot } from './snapshots.ts'

/** A snapshot together with today's overrides: everything that a binding can be pointed at. */
export interface Release {
  snapshot: Snapshot
  /** Undefined if that depends on the labels of a MemberCluster that does not exist. */
  assignmentFor(cluster: string): Assignment | undefined
}

const NO_SNAPSHOT: Obstacle = {
  reason: 'NoSnapshot',
  message: 'No resource snapshot is labelled as the latest',
  wayOut: 'have KubeFleet cut one; under the strategy External, initialise a staged update run',
  mayPass: true,
}

export function releaseOf(
  { overrides, clusterLabels }: Placement,
  snapshot: Snapshot | undefined,
): Release | Obstacle {
  if (!snapshot) return NO_SNAPSHOT
  if (overrides.length > 0 && !snapshot.isWhole) {
    return {
      reason: 'SnapshotIncomplete',
      message: `A part of snapshot ${snapshot.name} is missing, so its overrides cannot be chosen`,
      wayOut: 'have KubeFleet cut the snapshot again',
      mayPass: true,
    }
  }
  const relevant = touching(overrides, snapshot)
  return (
    unusable(relevant) ?? {
      snapshot,
      assignmentFor: (cluster) =>
        relevant.length === 0 || clusterLabels.has(cluster)
          ? assign(snapshot.name, relevant, clusterLabels.get(cluster))
          : undefined,
    }
  )
}

/** Going on without one of these would roll its clusters to something that nobody asked for. */
function unusable(overrides: Override[]): Obstacle | undefined {
  for (const { name, namespace, isLatest, problem } of overrides) {
    const which = `Override snapshot ${namespace ? `${namespace}/` : ''}${name}`
    if (isLatest && problem) {
      const message = `${which} is malformed: ${problem}`
      return { reason: 'InvalidOverride', message, wayOut: 'edit the override' }
    }
    if (!isLatest) {
      return {
        reason: 'OverrideChanging',
        message: `${which} is no longer the latest, and has no successor`,
        wayOut: "check KubeFleet's hub agent, or delete that snapshot if its override is gone",
        mayPass: true,
      }
    }
  }
  return undefined
}
