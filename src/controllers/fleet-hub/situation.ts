import {
  type Gate,
  listSome,
  type Member,
  type Policy,
  type Situation,
} from '../../budget/index.ts'
import type { Turn } from '../../engine/contract/controller.ts'
import { leavingSince } from '../../fleet/bindings.ts'
import { type Approval, REMOVAL_APPROVAL, type Spec, UNDO } from '../../fleet/schema.ts'
import { canonicalJson, fnv1 } from '../../kube/json.ts'
import type { Stage } from '../../protocol/api.ts'
import { overridesFor } from '../../release/render.ts'
import { memberOf } from './members.ts'
import { pickClusters } from './pick.ts'
import type { RolloutSubject } from './read.ts'
import { stage } from './stages.ts'
import type { Valid } from './validate.ts'

export interface Assessment {
  situation: Situation
  stages: Stage[]
  pending: Approval[]
  /** What would approve today's mass removal, if there is one. */
  removal?: Approval
}

/** Turns a rollout and its bindings into members, a policy and gates. */
export function assess(
  subject: RolloutSubject,
  valid: Valid,
  lastGood: string | undefined,
  { now, granted, refused }: Turn,
): Assessment {
  const { spec, revision } = valid
  const annotations = subject.rollout.metadata.annotations ?? {}
  const bindings = new Map(subject.bindings.map((binding) => [binding.spec.cluster, binding]))
  const picked = pickClusters(subject.name, valid, bindings)
  const wanted = new Map(
    picked.map(({ name, labels }) => [
      name,
      { revision, overrides: overridesFor(spec.overrides, labels), adopt: spec.adopt },
    ]),
  )
  const members = Array.from(bindings, ([name, binding]) =>
    memberOf(binding, wanted.get(name), subject.clusters.has(name)),
  )
  const policy = { ...policyOf(spec), target: targetOf(subject, valid, now), revision, lastGood }
  const ungated = { members, policy, granted, refused, now }

  const skipsGates = revision === lastGood || annotations[UNDO] === revision
  const release = { rollout: subject.name, annotations, skipsGates }
  const staging = stage(spec.strategy.stages ?? [], picked, ungated, release)
  const removal = massRemoval(valid, members)
  const awaited = removal && annotations[removal.annotation] !== removal.value ? removal : undefined
  const freeze = awaited && removalGate(subject.name)
  const spares = picked
    .filter(({ name }) => !bindings.has(name))
    .map(({ name }) => ({ id: name, gate: freeze ?? staging.gates.get(name) }))

  // A cluster that serves stays until the one that replaces it may start.
  const closed = spares.flatMap(({ gate }) => gate ?? [])
  const replaced = members
    .filter(({ standing, health }) => standing === 'unwanted' && health === 'serving')
    .map(({ id }) => id)
    .sort()
    .slice(0, closed.length)
  const gates = new Map([...staging.gates, ...replaced.map((id, at) => [id, closed[at]] as const)])
  return {
    situation: {
      ...ungated,
      members: members.map((member) => ({ ...member, gate: freeze ?? gates.get(member.id) })),
      policy: { ...policy, spares, deferred: closed.length - replaced.length },
    },
    stages: staging.stages,
    pending: awaited ? [awaited] : staging.pending,
    removal,
  }
}

export function policyOf({
  paused,
  strategy,
}: Pick<Spec, 'paused' | 'strategy'>): Omit<Policy, 'target' | 'revision'> {
  return {
    paused,
    maxUnavailable: strategy.maxUnavailable,
    maxSurge: strategy.maxSurge,
    maxFailures: strategy.maxFailures,
    minReady: strategy.minReadySeconds * 1000,
    progressDeadline: strategy.progressDeadlineSeconds * 1000,
    deletionTimeout: strategy.deletionTimeoutSeconds * 1000,
    unreachableTimeout: strategy.unreachableTimeoutSeconds * 1000,
    rounding: 'down-when-surging',
    update: 'in-place',
    spares: [],
    noun: 'cluster',
  }
}

/** A selected cluster whose binding will not go cannot be bound again, so it stops counting. */
function targetOf({ bindings }: RolloutSubject, { spec, selected }: Valid, now: number): number {
  const cutoff = now - spec.strategy.deletionTimeoutSeconds * 1000
  const stuck = new Set(
    bindings
      .filter((binding) => (leavingSince(binding) ?? Infinity) <= cutoff)
      .map((binding) => binding.spec.cluster),
  )
  return spec.numberOfClusters ?? selected.filter(({ name }) => !stuck.has(name)).length
}

/** The approval's value stays the same while the removal goes on, and fits no other selection. */
function massRemoval({ selected, revision }: Valid, members: Member[]): Approval | undefined {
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

/** Nothing at all moves meanwhile: binding other clusters would make the removal look smaller. */
function removalGate(rollout: string): Gate {
  return {
    reason: 'AwaitingRemovalApproval',
    message: 'waits for approval to remove the rollout from most of its clusters',
    approval: true,
    wayOut: `correct the selector or the labels, or run: headroom approve ${rollout}`,
  }
}
