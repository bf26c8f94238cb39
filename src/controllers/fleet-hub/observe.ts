/** Describes a FleetRollout's bindings to the budget, and works out what its gates go by. */
import {
  type Blocked,
  Failure,
  invalidSpec,
  listSome,
  type Member,
  type Observation,
  type ObserveContext,
  type Observed,
  type Policy,
  rejected,
} from '../../engine/contract/index.ts'
import { freshStatus, leavingSince } from '../../fleet/bindings.ts'
import { chooseTarget } from '../../fleet/history.ts'
import { listRunRevisions } from '../../fleet/moved.ts'
import { pickClusters } from '../../fleet/pick.ts'
import { NotPulled } from '../../fleet/pulled.ts'
import {
  type Approval,
  type Binding,
  type FleetStatus,
  REMOVAL_APPROVAL,
  statusSchema,
  UNDO,
} from '../../fleet/schema.ts'
import { hasNeverServed, readServingLevel } from '../../fleet/serving.ts'
import { findNextOpening } from '../../fleet/windows.ts'
import { canonicalJson, fnv1 } from '../../kube/json.ts'
import { checkDependencies } from './dependencies.ts'
import { holdFrozen } from './freezes.ts'
import { findFrozenWait, toMember } from './members.ts'
import { listAlike } from './outputs.ts'
import { findFailure, type PendingRollback, planRollback, type ReleaseFailure } from './rollback.ts'
import type { FleetRollout } from './rollout.ts'
import { awaitPull } from './source.ts'
import type { ParsedSpec } from './spec.ts'
import { followStages, type Staging } from './stages.ts'
import { countListed, findUnlisted, type Unlisted } from './unlisted.ts'

export interface FleetObservation extends Observation {
  before: FleetStatus
  /** By cluster, for those in the configuration. */
  bindings: ReadonlyMap<string, Binding>
  /** The clusters that should have the rollout. */
  picked: ReadonlySet<string>
  unlisted: Unlisted[]
  staging: Staging
  /** For each stage of the spec whose windows are all shut, when the first opens. */
  openings: (number | undefined)[]
  /** Of the release in the spec. Both are absent once a rollback has begun. */
  failure?: ReleaseFailure
  pendingRollback?: PendingRollback
  /** What would approve today's mass removal, if there is one, and whether that has been given. */
  removal?: { approval: Approval; isApproved: boolean }
}

export type ObservedFleet = Observed<FleetRollout, ParsedSpec, FleetObservation>

export function parse(rollout: FleetRollout, now: number): ParsedSpec | Blocked {
  const { owner, spec, bindings, clusters } = rollout
  const parsed =
    spec instanceof Failure
      ? spec
      : (checkDependencies(rollout) ?? checkTarget(rollout, spec) ?? spec)
  if (!(parsed instanceof Failure)) return parsed
  const staying = bindings.filter(
    (binding) => clusters.has(binding.spec.cluster) && leavingSince(binding) === undefined,
  )
  const available = staying.filter((binding) => freshStatus(binding)?.state === 'Healthy').length
  const figures = { target: readStatus(rollout).clusters, available, total: bindings.length }
  if (parsed instanceof NotPulled) return awaitPull(parsed.source, { figures, now })
  return invalidSpec(owner, parsed, { noun: 'clusters', figures })
}

function checkTarget(rollout: FleetRollout, { revision }: ParsedSpec): Failure | undefined {
  const target = chooseTarget(revision, readStatus(rollout).history, rollout.owner.metadata)
  if (target === revision || rollout.revisions.some(({ name }) => name === target)) return undefined
  return rejected(
    `spec: revision ${revision} was rolled back to ${target}, whose ControllerRevision has been deleted; release another`,
  )
}

export function observe(
  rollout: FleetRollout,
  asked: ParsedSpec,
  { now, reserved }: ObserveContext,
): FleetObservation {
  const { strategy } = asked
  const before = readStatus(rollout)
  const revision = chooseTarget(asked.revision, before.history, rollout.owner.metadata)
  const isRollback = revision !== asked.revision
  const annotations = rollout.owner.metadata.annotations ?? {}
  const unlisted = findUnlisted(
    rollout.bindings,
    rollout.clusters,
    strategy.unreachableTimeoutSeconds * 1000,
    now,
  )
  const listed = rollout.bindings.filter(
    (binding) => !unlisted.some((one) => one.binding === binding),
  )
  const bindings = new Map(listed.map((binding) => [binding.spec.cluster, binding]))

  const spec = { ...asked, numberOfClusters: countListed(asked.numberOfClusters, listed, unlisted) }

  const proven = [before.lastGoodRevision, before.previousGoodRevision]
  const isReturn =
    isRollback || revision === before.lastGoodRevision || annotations[UNDO] === revision
  const picked = pickClusters(rollout.name, spec, bindings)
  const wanted = new Set(picked.map(({ name }) => name))
  const members = Array.from(bindings, ([name, binding]) => {
    const alike = listAlike(rollout, binding, [revision, ...proven])
    const release = { isGiven: alike.includes(revision), adopt: spec.adopt }
    const isProven = [binding.spec.revision, ...alike].some((one) => proven.includes(one))
    return {
      ...toMember(binding, wanted.has(name) ? release : undefined, isProven),
      waitsFor: findFrozenWait(binding, holdFrozen(rollout, name, now)),
      hasNeverServed:
        readServingLevel(binding) === 'DeletePending' ||
        // During a first install every cluster is like that, and there is no service to protect yet.
        (before.lastGoodRevision !== undefined && hasNeverServed(binding)),
      isRollback:
        isReturn &&
        binding.spec.revision !== revision &&
        listRunRevisions(binding, before, alike).includes(revision),
    }
  })
  const stored = [revision, ...rollout.revisions.map(({ metadata }) => metadata.name)]
  const policy: Policy = {
    ...readLimits(spec, proven.includes(revision)),
    target: countTarget(rollout, spec, now),
    revision,
    lastGood: stored.find((name) => name === before.lastGoodRevision),
    spares: picked.filter(({ name }) => !bindings.has(name)).map(({ name }) => ({ id: name })),
  }
  const situation = { members, policy, granted: reserved, now }
  const approval = findMassRemoval(asked, members)
  const { stages = [] } = strategy
  const staging = followStages(stages, picked, situation, { annotations, isReturn })
  const failure = isRollback ? undefined : findFailure(situation, staging.isHopeless)
  return {
    members,
    policy,
    before,
    bindings,
    picked: wanted,
    unlisted,
    staging,
    openings: stages.map(({ windows = [] }) => findNextOpening(windows, now)),
    failure,
    pendingRollback: failure && planRollback(rollout, asked, before, { failure, now }),
    removal: approval && {
      approval,
      isApproved: annotations[approval.annotation] === approval.value,
    },
  }
}

function readLimits(
  { paused, strategy }: ParsedSpec,
  isProven: boolean,
): Omit<Policy, 'target' | 'revision' | 'spares'> {
  const { maxUnavailable, maxSurge, maxFailures } = strategy
  // A first install can break a cluster too. It takes nothing down, so a limit of 0 still admits one.
  const firstInstalls = Number.parseInt(String(maxUnavailable), 10) > 0 ? maxUnavailable : 1
  return {
    paused,
    maxUnavailable,
    maxSurge,
    maxFailures,
    maxStarting: isProven ? undefined : firstInstalls,
    startsIncludeUpdates: true,
    zeroCountsAsOne: false,
    minReady: strategy.minReadySeconds * 1000,
    progressDeadline: strategy.progressDeadlineSeconds * 1000,
    deletionTimeout: strategy.deletionTimeoutSeconds * 1000,
    unreachableTimeout: strategy.unreachableTimeoutSeconds * 1000,
    rounding: 'down-when-surging',
    update: 'in-place',
    noun: 'cluster',
  }
}

function readStatus({ owner }: FleetRollout): FleetStatus {
  return statusSchema.safeParse(owner.status).data ?? {}
}

/**
 * A selected cluster whose deleted binding will not go cannot be bound again, so it stops counting.
 * One that is only withdrawn still counts, since the hub is about to delete it and make a new one.
 */
function countTarget({ bindings }: FleetRollout, spec: ParsedSpec, now: number): number {
  const cutoff = now - spec.strategy.deletionTimeoutSeconds * 1000
  const stuck = new Set(
    bindings
      .filter(({ metadata }) => metadata.deletionTimestamp)
      .filter((binding) => (leavingSince(binding) ?? Infinity) <= cutoff)
      .map((binding) => binding.spec.cluster),
  )
  return spec.numberOfClusters ?? spec.selected.filter(({ name }) => !stuck.has(name)).length
}

/** The approval's value stays the same while the removal goes on, and fits no other selection. */
function findMassRemoval(
  { selected, revision, numberOfClusters }: ParsedSpec,
  members: Member[],
): Approval | undefined {
  const staying = new Set(selected.map(({ name }) => name))
  const placed = members.filter(({ health }) => health !== 'leaving').map(({ id }) => id)
  const losing = placed.filter((name) => !staying.has(name)).sort()
  const isMost = losing.length > 1 && losing.length > placed.length / 2
  const isLastCopy = losing.length > 0 && selected.length === 0 && numberOfClusters !== 0
  if (!isMost && !isLastCopy) return undefined
  return {
    annotation: REMOVAL_APPROVAL,
    value: fnv1(canonicalJson([revision, [...staying].sort()])).toString(16),
    message: `Remove it from ${losing.length} of ${placed.length} clusters: ${listSome(losing, String)}`,
  }
}
