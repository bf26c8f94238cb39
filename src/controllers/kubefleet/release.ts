/** Puts a snapshot together with the overrides in force, or says why that cannot be done. */

import { kubectl, remedy } from '../../engine/contract/index.ts'
import type { Obstacle } from './obstacle.ts'
import { type Assignment, assign, type OverrideSnapshot, touching } from './overrides.ts'
import type { LoadedPlacement } from './placement.ts'
import { CLUSTER_OVERRIDES, RESOURCE_OVERRIDES } from './schema.ts'
import type { ResourceSnapshot } from './snapshots.ts'

/** A snapshot together with today's overrides: everything that a binding can be pointed at. */
export interface SnapshotRelease {
  snapshot: ResourceSnapshot
  /** Undefined if that depends on the labels of a MemberCluster that does not exist. */
  assignmentFor(cluster: string): Assignment | undefined
}

const NO_SNAPSHOT: Obstacle = {
  reason: 'NoSnapshot',
  cause: { type: 'NoSnapshot' },
  remedy: remedy('CutSnapshot'),
  mayPass: true,
}

export function resolveRelease(
  { overrides, clusterLabels }: LoadedPlacement,
  snapshot: ResourceSnapshot | undefined,
): SnapshotRelease | Obstacle {
  if (!snapshot) return NO_SNAPSHOT
  if (overrides.length > 0 && !snapshot.isWhole) {
    return {
      reason: 'SnapshotIncomplete',
      cause: { type: 'SnapshotIncomplete', name: snapshot.name },
      remedy: remedy('CutSnapshot'),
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
function unusable(overrides: OverrideSnapshot[]): Obstacle | undefined {
  for (const { name, namespace, isLatest, problem } of overrides) {
    const path = namespace ? `${namespace}/${name}` : name
    if (isLatest && problem) {
      const cause = { type: 'InvalidOverride', name: path, problem } as const
      return { reason: cause.type, cause, remedy: remedy('EditOverride', { field: 'spec.policy' }) }
    }
    if (!isLatest) {
      const resource = namespace ? RESOURCE_OVERRIDES : CLUSTER_OVERRIDES
      const command = kubectl('delete', { resource, metadata: { name, namespace } })
      const cause = { type: 'OverrideChanging', name: path } as const
      return {
        reason: cause.type,
        cause,
        remedy: remedy('DeleteOverrideSnapshot', { command }),
        mayPass: true,
      }
    }
  }
  return undefined
}
