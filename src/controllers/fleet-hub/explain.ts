/** Adds to a FleetRollout's status what the budget cannot know. */
import {
  type Cause,
  commandLine,
  earliest,
  findStall,
  remedy,
  type Status,
} from '../../engine/contract/index.ts'
import { freshStatus } from '../../fleet/bindings.ts'
import { findSource } from '../../fleet/pulled.ts'
import { DRIFTED } from '../../fleet/schema.ts'
import { findCondition } from '../../kube/conditions.ts'
import { withFreezes } from './freezes.ts'
import { GATES } from './gates.ts'
import type { ObservedFleet } from './observe.ts'
import { withPendingRollback, withRollback } from './rollback.ts'
import { withSource } from './source.ts'

export function explain(fleet: ObservedFleet, decided: Status): Status {
  const status = { ...withUpdatedClusters(decided), stages: fleet.staging.stages }
  const judged = withNoClusters(fleet, status) ?? withClusterTrouble(fleet, status)
  return withSource(fleet, withOnFailure(fleet, withFreezes(fleet, withNotes(fleet, judged))))
}

function withOnFailure(fleet: ObservedFleet, status: Status): Status {
  const { object, spec, policy, before, staging, pendingRollback, now } = fleet
  if (pendingRollback) {
    const canRecord = before.history !== undefined || before.revision !== spec.revision
    return withPendingRollback(status, pendingRollback, { now, canRecord })
  }
  if (policy.revision !== spec.revision) {
    const to = policy.revision
    const command = commandLine('headroom', 'undo', object.name, '--to', to)
    const { cause, endedAt } = before.history?.[0] ?? {}
    return withRollback(status, { failed: spec.revision, to, cause, hasEnded: Boolean(endedAt) }, [
      remedy('ReleaseFix', { field: spec.source ? 'spec.source' : 'spec.manifests' }),
      remedy('AcceptRollback', { command }),
    ])
  }
  // A complete release is good for ever, so one that may yet be rolled back sits out every soak.
  const { soak } = staging
  const isOnTrial = spec.strategy.onFailure === 'Undo' && spec.revision !== before.lastGoodRevision
  if (!soak || !isOnTrial || status.verdict !== 'Complete') return status
  return {
    ...status,
    verdict: 'Waiting',
    reason: 'StageSoaking',
    causes: [...status.causes, { type: 'StillSoaking', ...soak }],
    nextDeadline: earliest([status.nextDeadline, soak.until]),
  }
}

/** The budget counts a cluster as updated once it is moved. `status.updatedClusters` waits until it is healthy. */
function withUpdatedClusters(status: Status): Status {
  const healthy = status.figures.tally?.find(
    ({ standing, state }) => standing === 'current' && state === 'available',
  )
  const updated = healthy?.count ?? 0
  const causes = status.causes.map((one) => (one.type === 'Progress' ? { ...one, updated } : one))
  return { ...status, causes }
}

/** A selector that matches nothing is a mistake, and no target of none. */
function withNoClusters(
  { spec, members, unlisted }: ObservedFleet,
  status: Status,
): Status | undefined {
  if (spec.selected.length > 0 || spec.numberOfClusters === 0 || unlisted.length > 0)
    return undefined
  const stalled = { ...status, verdict: 'Stalled', reason: 'NoClusters' } as const
  if (status.verdict === 'Complete') {
    const remedies = [
      remedy('CorrectSelector', { field: 'spec.clusterSelector' }),
      remedy('LabelCluster'),
    ]
    return { ...stalled, causes: [{ type: 'NoClusters' }], remedies }
  }
  const isLastCopy = status.reason === 'AwaitingRemovalApproval' && members.length === 1
  return isLastCopy ? { ...stalled, causes: [{ type: 'NoClusters' }, ...status.causes] } : undefined
}

/** What stops a cluster's own pass stops the rollout that waits for that cluster. */
function withClusterTrouble(fleet: ObservedFleet, status: Status): Status {
  const { bindings, spec, now } = fleet
  const held = status.holders.flatMap(({ member }) => bindings.get(member) ?? [])
  const isOccupied =
    !spec.adopt && held.some((binding) => freshStatus(binding)?.occupant?.needs === 'Any')
  if (isOccupied && status.verdict === 'Failed')
    return { ...status, remedies: [remedy('Adopt', { field: 'spec.adopt' }), ...status.remedies] }

  // The hub's own refused move comes first, since it may be the very fix.
  if (status.reason === 'Refused') return status
  // What a cluster meets on its old revision is not what keeps it from the new one.
  if (status.remedies.some(({ action }) => action === 'Approve')) return status
  for (const binding of held) {
    const stall = findStall(freshStatus(binding)?.conditions, now)
    // An unreachable cluster has a timeout of its own.
    if (!stall || binding.status?.state === 'Unreachable' || status.verdict === 'Paused') continue
    if (isKeptFromRelease(fleet, binding.spec.cluster)) continue
    if (status.verdict === 'Failed')
      return { ...status, remedies: [...stall.remedies, ...status.remedies] }
    const others = status.causes.filter(({ type }) => type !== 'Holders')
    const causes: Cause[] = [
      { type: 'InCluster', cluster: binding.spec.cluster },
      ...stall.causes,
      ...others,
    ]
    return { ...status, ...stall, verdict: 'Stalled', causes }
  }
  return status
}

/** Whether it is on an old revision, behind a gate that somebody has to open. */
function isKeptFromRelease(fleet: ObservedFleet, cluster: string): boolean {
  return (
    GATES.some((gate) => gate.holds(cluster, fleet)?.remedies) &&
    fleet.members.some(({ id, standing }) => id === cluster && standing === 'outdated')
  )
}

/** Where the clusters differ, or may differ, from the spec, although nothing is waited for. */
function withNotes({ object, spec, bindings, unlisted }: ObservedFleet, status: Status): Status {
  const abandoned = object.tombstones.filter(
    ({ isAbandoned, cluster }) => isAbandoned && object.clusters.has(cluster),
  )
  // A healthy cluster has nothing to say, unless something there has yet to be pruned.
  const unpruned = [...bindings].flatMap(([id, binding]) => {
    const { state, message: detail } = freshStatus(binding) ?? {}
    return state === 'Healthy' && detail ? { id, detail } : []
  })
  const drifted = [...bindings].flatMap(([id, binding]) => {
    const { status, message: detail } =
      findCondition(freshStatus(binding)?.conditions, DRIFTED) ?? {}
    return status === 'True' ? { id, detail } : []
  })
  const notes: Cause[] = []
  const source = findSource(spec, object.owner.status)
  if (source?.isUndone) notes.push({ type: 'PullUndone', url: source.url })
  if (drifted.length > 0)
    notes.push({ type: 'DriftedOn', clusters: drifted.sort((a, b) => (a.id < b.id ? -1 : 1)) })
  if (spec.summary?.leftOut[0]) notes.push({ type: 'HooksLeftOut', hooks: spec.summary.leftOut })
  if (abandoned.length > 0)
    notes.push({ type: 'LeftBehind', clusters: abandoned.map(({ cluster }) => cluster).sort() })
  if (unpruned.length > 0)
    notes.push({ type: 'NotPruned', clusters: unpruned.sort((a, b) => (a.id < b.id ? -1 : 1)) })
  if (unlisted.length > 0)
    notes.push({
      type: 'Unlisted',
      clusters: unlisted.map(({ binding }) => binding.spec.cluster).sort(),
    })
  return {
    ...status,
    reason: status.reason === 'Complete' && unpruned.length > 0 ? 'ObjectsLeft' : status.reason,
    causes: [...status.causes, ...notes],
    notes: [...status.notes, ...notes.map((note) => [note])],
    nextDeadline: earliest([status.nextDeadline, ...unlisted.map(({ until }) => until)]),
  }
}
