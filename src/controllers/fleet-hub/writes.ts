/** The hub's writes: giving a cluster a revision, withdrawing it, and tidying up after both. */
import type { Decision, Move, PlannedWrite } from '../../engine/contract/index.ts'
import { leavingSince } from '../../fleet/bindings.ts'
import { RETRY } from '../../fleet/history.ts'
import { listRunRevisions, noteMove } from '../../fleet/moved.ts'
import {
  BINDINGS,
  type Binding,
  bindingName,
  CLUSTER_LABEL,
  REMOVAL_APPROVAL,
  ROLLOUT_LABEL,
  ROLLOUTS,
  STAGE_APPROVAL_PREFIX,
  UNDO,
} from '../../fleet/schema.ts'
import { ensureTombstone } from '../../fleet/tombstone.ts'
import { parseTime, timestamp } from '../../kube/object.ts'
import { LEASES } from '../../kube/resources.ts'
import { create, patch, remove, type Write } from '../../kube/write.ts'
import type { ObservedFleet } from './observe.ts'
import { chooseRendering, listAlike } from './outputs.ts'
import { ensureRevision, pruneRevisions } from './revisions.ts'
import type { FleetRollout } from './rollout.ts'
import { trackUnlisted } from './unlisted.ts'

export function prerequisites({ object, spec }: ObservedFleet): Write[] {
  return ensureRevision(object.owner.metadata, spec, object.revisions)
}

export function write(fleet: ObservedFleet, move: Move): PlannedWrite {
  const binding = fleet.bindings.get(move.member)
  const change =
    binding && move.action === 'delete' ? withdraw(binding, fleet.now) : bind(fleet, move, binding)
  return requeueing(fleet.object, move.member, change)
}

export function housekeeping(fleet: ObservedFleet, { moves, ledger }: Decision): PlannedWrite[] {
  const { object, spec, policy, before, reserved } = fleet
  const inUse = new Set([
    spec.revision,
    policy.revision,
    policy.lastGood,
    ...(before.history ?? []).map(({ revision }) => revision),
    before.previousGoodRevision,
    ...object.bindings.map((binding) => binding.spec.revision),
    ...reserved.map(({ revision }) => revision),
  ])
  // A second write to a binding in one round could only conflict with the first.
  const written = new Set([...moves.map(({ member }) => member), ...ledger.abandoned])
  const untouched = object.bindings.filter(({ spec }) => !written.has(spec.cluster))
  return [
    ...abandon(object, ledger.abandoned),
    ...trackUnlisted(untouched, fleet.unlisted, fleet.now),
    ...forgetTombstones(object),
    ...dropSpentApprovals(fleet),
    ...pruneRevisions(object.revisions, inUse),
  ]
}

/** Once the write has landed, the cluster's own pass runs without waiting for a tick. */
export function requeueing(
  { clusters }: FleetRollout,
  cluster: string,
  write: Write,
): PlannedWrite {
  return { ...write, requeues: clusters.has(cluster) ? [{ cluster, controller: 'fleet' }] : [] }
}

/**
 * A binding has no owner reference, since a foreground deletion of the rollout would then take it
 * away before its cluster had learnt what to do.
 */
function bind(
  { object, spec: wanted, policy, before, now }: ObservedFleet,
  move: Move,
  binding: Binding | undefined,
): Write {
  const { member: cluster, revision = policy.revision } = move
  const labels = object.clusters.get(cluster)?.labels ?? {}
  const { overrides, values } = chooseRendering(object, revision, cluster)
  const { [CLUSTER_LABEL]: _, ...clusterLabels } = labels
  const spec = {
    rolloutUid: object.owner.metadata.uid,
    revision,
    overrides,
    // It always differs, so that every move makes the new generation that its leave is for.
    changedAt: new Date(Math.max(now, (parseTime(binding?.spec.changedAt) ?? 0) + 1)).toISOString(),
  }
  const proven = [before.lastGoodRevision, before.previousGoodRevision]
  const hasRun = binding
    ? listRunRevisions(binding, before, listAlike(object, binding, proven))
    : []
  const annotations = noteMove(binding, { hasRun, values })
  if (!binding) {
    return create(BINDINGS, {
      metadata: {
        name: bindingName(object.name, cluster),
        labels: { [ROLLOUT_LABEL]: object.name, [CLUSTER_LABEL]: cluster },
        annotations,
      },
      spec: { ...spec, rollout: object.name, cluster, clusterLabels },
    })
  }
  const dropped = Object.keys(binding.spec.clusterLabels).map((key) => [key, null])
  return patch(BINDINGS, binding.metadata, {
    metadata: { annotations },
    spec: {
      ...spec,
      clusterLabels: { ...Object.fromEntries(dropped), ...clusterLabels },
      takeOver: wanted.adopt ? 'Any' : 'Own',
    },
  })
}

/** The cluster removes its objects and then the binding. Deleting a binding alone removes nothing. */
export function withdraw({ metadata }: Binding, now: number): Write {
  return patch(BINDINGS, metadata, { spec: { withdrawnAt: timestamp(now) } })
}

/** Replaces each binding that its cluster did not remove in time by a tombstone, in two steps. */
export function abandon(
  { owner, bindings, tombstones }: FleetRollout,
  abandoned: readonly string[],
): PlannedWrite[] {
  const overdue = new Set(abandoned)
  const byCluster = new Map(tombstones.map((one) => [one.cluster, one]))
  return bindings
    .filter(({ metadata, spec }) => overdue.has(spec.cluster) && !metadata.deletionTimestamp)
    .map(({ metadata, spec: { rollout, cluster } }) => {
      const [mark] = ensureTombstone(byCluster.get(cluster), {
        rollout,
        cluster,
        isAbandoned: true,
      })
      const event = {
        about: owner,
        type: 'Warning',
        cause: { type: 'Abandoned', cluster },
      } as const
      return mark ?? { ...remove(BINDINGS, metadata), events: [event] }
    })
}

/** A cluster that is bound again and has reported is no longer to be cleaned. */
function forgetTombstones({ tombstones, bindings }: FleetRollout): Write[] {
  if (tombstones.length === 0) return []
  const back = new Set(
    bindings
      .filter((binding) => leavingSince(binding) === undefined)
      .filter(({ status }) => status?.state && status.state !== 'Unreachable')
      .map(({ spec }) => spec.cluster),
  )
  return tombstones
    .filter(({ cluster }) => back.has(cluster))
    .map(({ metadata }) => remove(LEASES, metadata))
}

/** Otherwise an approval would count again if the same release were made a second time. */
function dropSpentApprovals(fleet: ObservedFleet): Write[] {
  const { object, spec, policy, before, removal } = fleet
  const { owner } = object
  const isSpent = ([key, value]: [string, string]): boolean => {
    if (key === REMOVAL_APPROVAL) return value !== removal?.approval.value
    if (key === RETRY) return value !== before.history?.[0]?.startedAt
    if (key === UNDO) return value !== spec.revision
    return key.startsWith(STAGE_APPROVAL_PREFIX) && value !== policy.revision
  }
  const spent = Object.entries(owner.metadata.annotations ?? {}).filter(isSpent)
  if (spent.length === 0) return []
  const annotations = Object.fromEntries(spent.map(([key]) => [key, null]))
  return [patch(ROLLOUTS, owner.metadata, { metadata: { annotations } })]
}
