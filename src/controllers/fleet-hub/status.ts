/** A FleetRollout's own status fields, and the fields and commands behind its ways out. */
import {
  commandLine,
  type Remedies,
  type Status,
  type StatusFields,
  type StatusFormat,
} from '../../engine/contract/index.ts'
import { chooseTarget } from '../../fleet/history.ts'
import { UNDO } from '../../fleet/schema.ts'
import { showFreezes } from './freezes.ts'
import { recordHistory } from './history.ts'
import type { ObservedFleet } from './observe.ts'

export const STATUS_FORMAT: StatusFormat = {
  baseFields: (_, { figures }) => ({
    availableClusters: figures.available,
    // These describe a release that is under way, so they go while the spec is refused or unread.
    revision: null,
    targetRevision: null,
    stage: null,
    stages: null,
    pendingApprovals: null,
  }),
}

export function statusFields(fleet: ObservedFleet, status: Status): StatusFields {
  const { object, spec, before, staging, removal } = fleet
  const { revision } = spec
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
  const history = recordHistory(fleet, status)
  const targetRevision = chooseTarget(revision, history, object.owner.metadata)
  const freezes = showFreezes(fleet)
  return {
    revision,
    targetRevision: targetRevision === revision ? null : targetRevision,
    history,
    freezes: freezes.length > 0 ? freezes : null,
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

export function remedies({
  object: { name, owner },
  spec,
  policy,
  before,
  staging,
}: ObservedFleet): Remedies {
  const { lastGoodRevision } = before
  const isUndone = owner.metadata.annotations?.[UNDO] === spec.revision
  const canUndo =
    lastGoodRevision !== undefined &&
    lastGoodRevision !== policy.revision &&
    !isUndone &&
    policy.revision === spec.revision
  return {
    Resume: { command: commandLine('headroom', 'resume', name) },
    RollBack: canUndo ? { command: commandLine('headroom', 'undo', name) } : undefined,
    ReleaseFix: { field: spec.source ? 'spec.source' : 'spec.manifests' },
    RepairMember: { field: 'spec.clusterSelector' },
    AddMember: { field: 'spec.clusterSelector' },
    LowerTarget:
      spec.numberOfClusters === undefined ? undefined : { field: 'spec.numberOfClusters' },
    RaiseMaxUnavailable: { field: 'spec.strategy.maxUnavailable' },
    RaiseMaxSurge: { field: 'spec.strategy.maxSurge' },
    RaiseMaxStarting: { field: 'spec.strategy.maxUnavailable' },
    RaiseMaxFailures: staging.isHopeless ? undefined : { field: 'spec.strategy.maxFailures' },
  }
}
