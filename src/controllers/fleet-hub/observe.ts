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
} from '../../engine/contract/index.ts'
import { freshStatus, leavingSince } from '../../fleet/bindings.ts'
import {
  type Approval,
  type Binding,
  type FleetStatus,
  REMOVAL_APPROVAL,
  statusSchema,
  UNDO,
} from '../../fleet/schema.ts'
import { canonicalJson, fnv1 } from '../../kube/json.ts'
import { chooseOverrides } from '../../release/render.ts'
import { toMember } from './members.ts'
import { pickClusters } from './pick.ts'
import type { FleetRollout } from './read.ts'
import type { ParsedSpec } from './spec.ts'
import { followStages, type Staging } from './stages.ts'

export interface FleetObservation extends Observation {
  before: FleetStatus
  /** By cluster. */
  bindings: ReadonlyMap<string, Binding>
  staging: Staging
  /** What would approve today's mass removal, if there is one, and whether that has been given. */
  removal?: { approval: Approval; isApproved: boolean }
}

export type ObservedFleet = Observed<FleetRollout, ParsedSpec, FleetObservation>

export function parse(rollout: FleetRollout): ParsedSpec | Blocked {
  const { owner, spec, bindings } = rollout
  if (!(spec instanceof Failure)) return spec
  const staying = bindings.filter((binding) => leavingSince(binding) === undefined)
  const available = staying.filter((binding) => freshStatus(binding)?.state === 'Healthy').length
  const figures = { target: readStatus(rollout).clusters, available, total: bindings.length }
  return invalidSpec(owner, spec, { noun: 'clusters', figures })
}

export function observe(
  rollout: FleetRollout,
  spec: ParsedSpec,
  { now, reserved }: ObserveContext,
): FleetObservation {
  const { revision, strategy } = spec
  const before = readStatus(rollout)
  const annotations = rollout.owner.metadata.annotations ?? {}
  const stored = [revision, ...rollout.revisions.map(({ metadata }) => metadata.name)]
  const lastGood = stored.find((name) => name === before.lastGoodRevision)
  const isRollback = revision === lastGood || annotations[UNDO] === revision

  const bindings = new Map(rollout.bindings.map((binding) => [binding.spec.cluster, binding]))
  const picked = pickClusters(rollout.name, spec, bindings)
  const wanted = new Map(
    picked.map(({ name, labels }) => [
      name,
      { revision, overrides: chooseOverrides(spec.overrides, labels), adopt: spec.adopt },
    ]),
  )
  const members = Array.from(bindings, ([name, binding]) => ({
    ...toMember(binding, wanted.get(name), rollout.clusters.has(name)),
    isRollback,
  }))
  const policy: Policy = {
    target: countTarget(rollout, spec, now),
    revision,
    lastGood,
    spares: picked
      .filter(({ name }) => !bindings.has(name))
      .map(({ name }) => ({ id: name, isRollback })),
    paused: spec.paused,
    maxUnavailable: strategy.maxUnavailable,
    maxSurge: strategy.maxSurge,
    maxFailures: strategy.maxFailures,
    minReady: strategy.minReadySeconds * 1000,
    progressDeadline: strategy.progressDeadlineSeconds * 1000,
    deletionTimeout: strategy.deletionTimeoutSeconds * 1000,
    unreachableTimeout: strategy.unreachableTimeoutSeconds * 1000,
    rounding: 'down-when-surging',
    update: 'in-place',
    noun: 'cluster',
  }
  const situation = { members, policy, granted: reserved, now }
  const approval = findMassRemoval(spec, members)
  return {
    members,
    policy,
    before,
    bindings,
    staging: followStages(strategy.stages ?? [], picked, situation, { annotations, isRollback }),
    removal: approval && {
      approval,
      isApproved: annotations[approval.annotation] === approval.value,
    },
  }
}

function readStatus({ owner }: FleetRollout): FleetStatus {
  return statusSchema.safeParse(owner.status).data ?? {}
}

/** A selected cluster whose binding will not go cannot be bound again, so it stops counting. */
function countTarget({ bindings }: FleetRollout, spec: ParsedSpec, now: number): number {
  const cutoff = now - spec.strategy.deletionTimeoutSeconds * 1000
  const stuck = new Set(
    bindings
      .filter((binding) => (leavingSince(binding) ?? Infinity) <= cutoff)
      .map((binding) => binding.spec.cluster),
  )
  return spec.numberOfClusters ?? spec.selected.filter(({ name }) => !stuck.has(name)).length
}

/** The approval's value stays the same while the removal goes on, and fits no other selection. */
function findMassRemoval(
  { selected, revision }: ParsedSpec,
  members: Member[],
): Approval | undefined {
  const staying = new Set(selected.map(({ name }) => name))
  const placed = members.filter(({ health }) => health !== 'leaving').map(({ id }) => id)
  const losing = placed.filter((name) => !staying.has(name)).sort()
  if (losing.length <= 1 || losing.length <= placed.length / 2) return undefined
  return {
    annotation: REMOVAL_APPROVAL,
    value: fnv1(canonicalJson([revision, [...staying].sort()])).toString(16),
    message: `Remove it from ${losing.length} of ${placed.length} clusters: ${listSome(losing, String)}`,
  }
}
