/** A FleetRollout's own status fields, what its status adds to the budget's, and its ways out. */
import {
  type Cause,
  commandLine,
  type Remedies,
  remedy,
  type Status,
  type StatusFields,
  type StatusFormat,
} from '../../engine/contract/index.ts'
import { undoTarget } from '../../fleet/schema.ts'
import type { ObservedFleet } from './observe.ts'

export const STATUS_FORMAT: StatusFormat = {
  // These describe a release that is under way, so they go while the spec is refused or unread.
  baseFields: () => ({ revision: null, stage: null, stages: null, pendingApprovals: null }),
}

export function statusFields(
  { spec: { revision }, before, staging, removal }: ObservedFleet,
  status: Status,
): StatusFields {
  const {
    verdict,
    stages,
    figures: { target, available, tally = [] },
  } = status
  const updated =
    tally.find(({ standing, state }) => standing === 'current' && state === 'available')?.count ?? 0
  const isNewlyGood = verdict === 'Complete' && updated > 0 && revision !== before.lastGoodRevision
  const underWay = stages.find(({ state }) => state !== 'passed')
  const pending = removal && !removal.isApproved ? [removal.approval] : staging.pending
  return {
    revision,
    ...(isNewlyGood && {
      lastGoodRevision: revision,
      previousGoodRevision: before.lastGoodRevision,
    }),
    clusters: target,
    updatedClusters: updated,
    availableClusters: available,
    stage: (verdict !== 'Complete' && underWay?.name) || null,
    stages: stages.length > 0 ? stages : null,
    pendingApprovals: pending.length > 0 ? pending : null,
  }
}

/** Adds what the budget cannot know: that a target of none is a mistake, and what was left behind. */
export function explain({ object, spec, staging }: ObservedFleet, decided: Status): Status {
  const status = { ...decided, stages: staging.stages }
  if (status.verdict === 'Complete' && spec.selected.length === 0 && spec.numberOfClusters !== 0) {
    const remedies = [
      remedy('CorrectSelector', { field: 'spec.clusterSelector' }),
      remedy('LabelCluster'),
    ]
    return {
      ...status,
      verdict: 'Stalled',
      reason: 'NoClusters',
      causes: [{ type: 'NoClusters' }],
      remedies,
    }
  }
  const clusters = object.tombstones
    .filter(({ isAbandoned, cluster }) => isAbandoned && object.clusters.has(cluster))
    .map(({ cluster }) => cluster)
  if (clusters.length === 0) return status
  const cause: Cause = { type: 'LeftBehind', clusters: clusters.sort() }
  return { ...status, causes: [...status.causes, cause], notes: [...status.notes, [cause]] }
}

export function remedies({ object: { name }, spec, before }: ObservedFleet): Remedies {
  const canUndo =
    spec.revision !== before.lastGoodRevision && undoTarget({ ...before, revision: spec.revision })
  return {
    Resume: { command: commandLine('headroom', 'resume', name) },
    RollBack: canUndo ? { command: commandLine('headroom', 'undo', name) } : undefined,
    ReleaseFix: { field: 'spec.manifests' },
    RepairMember: {},
    AddMember: {},
    LowerTarget:
      spec.numberOfClusters === undefined ? undefined : { field: 'spec.numberOfClusters' },
    RaiseMaxUnavailable: { field: 'spec.strategy.maxUnavailable' },
    RaiseMaxSurge: { field: 'spec.strategy.maxSurge' },
    RaiseMaxFailures: { field: 'spec.strategy.maxFailures' },
  }
}
