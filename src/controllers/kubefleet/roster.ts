/** Turns a placement's bindings into the budget's members, candidates and target. */
import type { Candidate, Member } from '../../engine/contract/index.ts'
import { parseTime } from '../../kube/object.ts'
import { freshCondition, isBoundTo, type KubeFleetBinding, ROLLOUT_STARTED } from './bindings.ts'
import { judgeHealth } from './health.ts'
import type { LoadedPlacement } from './placement.ts'
import type { SnapshotRelease } from './release.ts'
import type { PlacementSettings } from './settings.ts'

/** A placement's bindings in the budget's terms. */
export interface Roster {
  members: Member[]
  /** The Scheduled bindings. To bind one is to add a member. */
  candidates: Candidate[]
  /** The bindings that are being deleted, by cluster. */
  deleting: Map<string, KubeFleetBinding>
  target: number
  /** When each Unscheduled binding whose status is behind was first seen so. */
  firstSeen: Record<string, number>
}

/**
 * Names each binding for its cluster. A cluster that is picked again while its old binding is still
 * being deleted has two, and the old one then goes by its own name.
 */
export function byMember(bindings: readonly KubeFleetBinding[]): Map<string, KubeFleetBinding> {
  const named = new Map<string, KubeFleetBinding>()
  for (const [cluster, own] of Map.groupBy(bindings, ({ spec }) => spec.targetCluster)) {
    const heirs = own.length === 1 ? own : own.filter((binding) => !isDeleting(binding))
    for (const binding of own) {
      const isHeir = heirs.length === 1 && heirs[0] === binding
      named.set(isHeir ? cluster : `binding/${binding.metadata.name}`, binding)
    }
  }
  return new Map([...named].sort(([a], [b]) => (a < b ? -1 : 1)))
}

export function isDeleting({ metadata }: KubeFleetBinding): boolean {
  return Boolean(metadata.deletionTimestamp)
}

export function listMembers(
  placement: LoadedPlacement,
  settings: PlacementSettings,
  release: SnapshotRelease,
  now: number,
): Roster {
  const all = [...placement.bindings.values()]
  const deleting = new Map(all.filter(isDeleting).map((old) => [old.spec.targetCluster, old]))
  const roster: Roster = { members: [], candidates: [], deleting, target: 0, firstSeen: {} }
  for (const [id, binding] of placement.bindings) {
    if (binding.spec.state === 'Scheduled' && !isDeleting(binding)) {
      roster.candidates.push({ id })
      continue
    }
    const member = { id, ...toMember(binding, placement, release, now) }
    roster.members.push(member)
    if (member.standing === 'unwanted' && member.health === 'unknown')
      roster.firstSeen[generationKey(binding)] = member.since
  }
  const isAbandoned = (cluster: string): boolean => {
    const deletedAt = parseTime(deleting.get(cluster)?.metadata.deletionTimestamp) ?? Infinity
    return now >= deletedAt + settings.limits.deletionTimeout
  }
  return { ...roster, target: countTarget(all, settings.wanted, isAbandoned) }
}

/**
 * Under PickAll the target is the picked clusters, less those whose deletion was given up on. It is
 * never below the number of Bound bindings, since which of those go is for the scheduler to say.
 */
function countTarget(
  bindings: KubeFleetBinding[],
  wanted: number | undefined,
  isAbandoned: (cluster: string) => boolean,
): number {
  const picked = bindings.filter(({ spec }) => spec.state !== 'Unscheduled')
  const bound = picked.filter((binding) => binding.spec.state === 'Bound' && !isDeleting(binding))
  const clusters = new Set(picked.map(({ spec }) => spec.targetCluster))
  return Math.max(bound.length, wanted ?? [...clusters].filter((one) => !isAbandoned(one)).length)
}

function toMember(
  binding: KubeFleetBinding,
  placement: LoadedPlacement,
  release: SnapshotRelease,
  now: number,
): Omit<Member, 'id'> {
  const isCurrent = isBoundTo(binding, release.assignmentFor(binding.spec.targetCluster))
  const isUnwanted = binding.spec.state === 'Unscheduled' || isDeleting(binding)
  const { since, ...finding } = judgeHealth(binding, isCurrent, now)
  // KubeFleet's own controller does not date a RolloutStarted that was true already.
  const earliest = isCurrent ? release.snapshot.createdAt : 0
  const changedAt = Math.max(lastChange(binding, placement, now), earliest)
  const good = placement.record?.good
  const wasGood = isCurrent && good?.index === release.snapshot.index && changedAt <= good.through
  return {
    ...finding,
    standing: isUnwanted ? 'unwanted' : isCurrent ? 'current' : 'outdated',
    since: since ?? changedAt,
    changedAt,
    hasServed: wasGood || finding.health === 'down',
  }
}

/**
 * When a binding's present generation began. Unscheduling is given no condition and no date, and to date
 * it too early would pass a serving cluster off as long silent, so the record keeps that time.
 */
function lastChange(
  binding: KubeFleetBinding,
  { record, isDriven }: LoadedPlacement,
  now: number,
): number {
  const startedAt = parseTime(freshCondition(binding, ROLLOUT_STARTED)?.lastTransitionTime)
  if (startedAt !== undefined) return startedAt
  const { metadata, conditions } = binding
  const isReported = conditions.some((one) => one.observedGeneration === metadata.generation)
  if (isDriven && !isReported) return record?.firstSeen?.[generationKey(binding)] ?? now
  const times = [metadata.creationTimestamp, ...conditions.map((one) => one.lastTransitionTime)]
  return Math.max(...times.map((time) => parseTime(time) ?? 0))
}

function generationKey({ metadata }: KubeFleetBinding): string {
  return `${metadata.name}@${metadata.generation}`
}
