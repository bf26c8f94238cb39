/** Decides whether a placement can be rolled at all, and describes its bindings to the budget. */
import {
  type Blocked,
  editRemedy,
  Failure,
  invalidSpec,
  type Observation,
  type ObserveContext,
  type Observed,
  remedy,
} from '../../engine/contract/index.ts'
import { blockBy, type Obstacle } from './obstacle.ts'
import type { LoadedPlacement } from './placement.ts'
import { resolveRelease, type SnapshotRelease } from './release.ts'
import { isDeleting, listMembers, type Roster } from './roster.ts'
import type { PlacementSettings } from './settings.ts'

export interface PlacementSpec extends PlacementSettings {
  /** What every binding is to be pointed at. */
  release: SnapshotRelease
}

export interface PlacementObservation extends Observation {
  roster: Roster
  lastGood: SnapshotRelease | undefined
}

export type ObservedPlacement = Observed<LoadedPlacement, PlacementSpec, PlacementObservation>

export function parse(placement: LoadedPlacement, now: number): PlacementSpec | Blocked {
  const { owner, settings, latest } = placement
  if (settings instanceof Failure) return invalidSpec(owner, settings, { noun: 'bindings' })
  const release = findFaultyBinding(placement) ?? resolveRelease(placement, latest)
  return 'reason' in release ? blockBy(placement, release, now) : { ...settings, release }
}

export function observe(
  placement: LoadedPlacement,
  spec: PlacementSpec,
  { now }: ObserveContext,
): PlacementObservation {
  const roster = listMembers(placement, spec, spec.release, now)
  const lastGood = findLastGood(placement, spec.release)
  return {
    members: roster.members,
    policy: {
      ...spec.limits,
      target: roster.target,
      spares: roster.candidates,
      revision: spec.release.snapshot.name,
      lastGood: lastGood?.snapshot.name,
      rounding: 'up',
      zeroCountsAsOne: false,
      update: 'in-place',
      noun: 'cluster',
    },
    roster,
    lastGood,
  }
}

function findLastGood(
  placement: LoadedPlacement,
  latest: SnapshotRelease,
): SnapshotRelease | undefined {
  if (placement.record?.good?.index === latest.snapshot.index) return latest
  const older = resolveRelease(placement, placement.lastGood)
  return 'reason' in older ? undefined : older
}

/** With one of these the bindings cannot be counted, so no move is known to be within budget. */
function findFaultyBinding({ malformed, bindings, family }: LoadedPlacement): Obstacle | undefined {
  const twins = [...bindings].filter(
    ([id, one]) => id !== one.spec.targetCluster && !isDeleting(one),
  )
  const [first] = [
    ...malformed.map(({ metadata, problem }) => ({
      metadata,
      cause: { type: 'MalformedBinding', name: metadata.name, problem } as const,
    })),
    ...twins.map(([, { metadata, spec }]) => ({
      metadata,
      cause: { type: 'SecondBinding', name: metadata.name, cluster: spec.targetCluster } as const,
    })),
  ].sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
  if (!first) return undefined
  const { command } = editRemedy({ resource: family.binding, metadata: first.metadata })
  return {
    reason: 'InvalidBinding',
    cause: first.cause,
    remedy: remedy('RepairBinding', { command }),
  }
}
