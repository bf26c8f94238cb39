import { decide, type Ledger, type Move } from '../../budget/index.ts'
import type { Plan, Turn } from '../../engine/contract/controller.ts'
import { withRejections } from '../../engine/status/conditions.ts'
import { remove, type Write } from '../../kube/write.ts'
import { alignStrategy, bind, isBoundTo, stamp } from './bindings.ts'
import { explain, halted } from './explain.ts'
import type { Placement } from './read.ts'
import { type RolloutRecord, recordChange } from './record.ts'
import { type Release, releaseOf } from './release.ts'
import { isDeleting, type Roster, rosterOf } from './roster.ts'
import type { Obstacle, Settings } from './settings.ts'

export function step(placement: Placement, turn: Turn): Plan {
  const { owner, settings } = placement
  // The scheduler removes the bindings of a placement that is being deleted.
  if (owner.metadata.deletionTimestamp) return {}
  if ('reason' in settings) return halt(placement, settings, turn)
  const release = faultyBinding(placement) ?? releaseOf(placement, placement.latest)
  if ('reason' in release) return halt(placement, release, turn)
  return roll(placement, settings, release, turn)
}

function roll(placement: Placement, settings: Settings, release: Release, turn: Turn): Plan {
  const { now, granted, refused } = turn
  const roster = rosterOf(placement, settings, release, now)
  const lastGood = lastGoodOf(placement, release)
  const decision = decide({
    members: roster.members,
    policy: {
      ...settings.limits,
      target: roster.target,
      spares: roster.spares,
      revision: release.snapshot.name,
      lastGood: lastGood?.snapshot.name,
      rounding: 'up',
      update: 'in-place',
      noun: 'cluster',
    },
    granted,
    refused,
    now,
  })
  const moves = decision.moves.flatMap((move) => {
    const to = move.revision === lastGood?.snapshot.name ? lastGood : release
    const write = writeFor(move, placement, settings, to ?? release)
    return write ? [{ move, write }] : []
  })
  // Any other write to one of these would move the version that its move is conditional on.
  const claimed = new Set([...granted, ...decision.moves].map(({ member }) => member))
  const ledger = withRejections(
    explain(decision.ledger, placement, settings, roster),
    turn.rejected,
  )
  return {
    ledger,
    moves,
    upkeep: upkeep(placement, settings, release, claimed, now),
    status: recordChange(placement.owner, ledger, {
      good: goodAfter(ledger, release, roster) ?? placement.record?.good,
      firstSeen: Object.keys(roster.firstSeen).length > 0 ? roster.firstSeen : undefined,
    }),
  }
}

function lastGoodOf(placement: Placement, latest: Release): Release | undefined {
  if (placement.record?.good?.index === latest.snapshot.index) return latest
  const older = releaseOf(placement, placement.lastGood)
  return 'reason' in older ? undefined : older
}

function goodAfter(ledger: Ledger, { snapshot }: Release, roster: Roster): RolloutRecord['good'] {
  const changes = roster.members.flatMap((one) => (one.standing === 'current' ? one.changedAt : []))
  if (ledger.reason !== 'Complete' || changes.length === 0) return undefined
  return { index: snapshot.index, through: Math.max(...changes) }
}

function writeFor(
  { action, member }: Move,
  { bindings, family }: Placement,
  { applyStrategy }: Settings,
  release: Release,
): Write | undefined {
  const binding = bindings.get(member)
  if (!binding) return undefined
  // Which clusters go is for the scheduler to say, even if a claimed bind makes one too many.
  if (action === 'delete')
    return binding.spec.state === 'Unscheduled'
      ? remove(family.binding, binding.metadata)
      : undefined
  const assignment = release.assignmentFor(binding.spec.targetCluster)
  return assignment && bind(family.binding, binding, assignment, applyStrategy)
}

/** At most one write a binding. A new apply strategy raises its generation, so the stamp follows. */
function upkeep(
  { bindings, family }: Placement,
  { applyStrategy }: Settings,
  release: Release,
  claimed: Set<string>,
  now: number,
): Write[] {
  return [...bindings].flatMap(([id, binding]) => {
    if (claimed.has(id) || isDeleting(binding)) return []
    const aligned = alignStrategy(family.binding, binding, applyStrategy)
    if (aligned || binding.spec.state === 'Unscheduled') return aligned ?? []
    const isCurrent = isBoundTo(binding, release.assignmentFor(binding.spec.targetCluster))
    return stamp(family.binding, binding, isCurrent, now) ?? []
  })
}

/** With one of these the bindings cannot be counted, so no move is known to be within budget. */
function faultyBinding({ malformed, bindings }: Placement): Obstacle | undefined {
  const twins = [...bindings].filter(
    ([id, one]) => id !== one.spec.targetCluster && !isDeleting(one),
  )
  const [message] = [
    ...malformed.map(
      ({ metadata, problem }) => `Binding ${metadata.name} is malformed: ${problem}`,
    ),
    ...twins.map(
      ([, { metadata, spec }]) =>
        `Binding ${metadata.name} is not the only one for ${spec.targetCluster}`,
    ),
  ].sort()
  return message === undefined
    ? undefined
    : { reason: 'InvalidBinding', message, wayOut: 'repair or delete that binding' }
}

function halt(placement: Placement, obstacle: Obstacle, { now }: Turn): Plan {
  const { owner, record, isDriven } = placement
  const since = record?.firstSeen?.[obstacle.reason] ?? (isDriven ? now : 0)
  const ledger = halted(obstacle, since, now)
  const firstSeen = { ...record?.firstSeen, [obstacle.reason]: since }
  return { ledger, status: recordChange(owner, ledger, { good: record?.good, firstSeen }) }
}
