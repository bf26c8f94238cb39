/** Adds to a status what the budget cannot know: the snapshot, and what KubeFleet itself is doing. */
import {
  type Cause,
  describeHold,
  type GateHold,
  kubectl,
  type Remedies,
  type Status,
  type StatusFields,
  settingField,
} from '../../engine/contract/index.ts'
import { GATES } from './gates.ts'
import type { ObservedPlacement } from './observe.ts'
import type { PlacementRecord } from './record.ts'

type BlockedCandidate = GateHold & { member: string }

export function explain(placement: ObservedPlacement, decided: Status): Status {
  const {
    object,
    spec: { wanted, release },
    roster,
  } = placement
  const blocked = roster.candidates.flatMap(({ id: member }) => {
    const hold = GATES.map((gate) => gate.holds(member, placement)).find(Boolean)
    return hold ? { ...hold, member } : []
  })
  const status = decided.verdict === 'Complete' ? stallFor(blocked, decided) : decided
  const notes = object.offLimits ? upstreamNotes(status, blocked) : []
  if (wanted !== undefined && wanted < roster.target)
    notes.push({ type: 'SchedulerBehind', wanted, surplus: roster.target - wanted })
  return {
    ...status,
    causes: [{ type: 'AboutSnapshot', name: release.snapshot.name }, ...status.causes, ...notes],
    notes: [...status.notes, ...notes.map((note) => [note])],
  }
}

export function statusFields(
  { object, spec, roster }: ObservedPlacement,
  { reason }: Status,
): StatusFields & PlacementRecord {
  const changes = roster.members.flatMap((one) => (one.standing === 'current' ? one.changedAt : []))
  const isGood = reason === 'Complete' && changes.length > 0
  return {
    good: isGood
      ? { index: spec.release.snapshot.index, through: Math.max(...changes) }
      : object.record?.good,
    firstSeen: Object.keys(roster.firstSeen).length > 0 ? roster.firstSeen : undefined,
  }
}

export function remedies({ object, spec, roster }: ObservedPlacement, member = ''): Remedies {
  // While KubeFleet rolls a placement, its own fields are the ones in force.
  const limit = (field: string, setting: 'max-unavailable' | 'max-surge'): { field: string } => ({
    field: object.offLimits ? `spec.strategy.rollingUpdate.${field}` : settingField(setting),
  })
  const { members, candidates } = roster
  const hasWorkLeft = members.some(
    ({ standing, health }) => standing !== 'current' && health !== 'leaving',
  )
  // A new snapshot is no cure for a cluster that says nothing.
  const hasReportedTrouble = members.some(
    ({ health }) => !['serving', 'unknown', 'leaving'].includes(health),
  )
  // Which clusters go is for the scheduler to say, so only a binding that it has dropped is to be deleted.
  const binding = object.bindings.get(member)
  const removal = binding?.spec.state === 'Unscheduled' && {
    command: kubectl('delete', { resource: object.family.binding, metadata: binding.metadata }),
    costsAvailability: true,
  }
  return {
    ReleaseFix: hasReportedTrouble ? {} : undefined,
    RepairMember: removal || {},
    AddMember: {},
    LowerTarget: { field: spec.targetField },
    RaiseMaxUnavailable: hasWorkLeft ? limit('maxUnavailable', 'max-unavailable') : undefined,
    RaiseMaxSurge: candidates.length > 0 ? limit('maxSurge', 'max-surge') : undefined,
    RaiseMaxFailures: { field: settingField(spec.mustAbort ? 'failure-policy' : 'max-failures') },
  }
}

/** A cluster that fell out of the target with its old binding is still waiting for its new one. */
function stallFor(blocked: BlockedCandidate[], status: Status): Status {
  if (!blocked[0]) return status
  const holders = blocked.map(({ member, cause }) => ({
    member,
    state: 'absent' as const,
    reason: describeHold(cause),
  }))
  return {
    ...status,
    verdict: 'Stalled',
    reason: blocked[0].cause.type,
    causes: [...status.causes, { type: 'Holders', holders }],
    holders,
    remedies: blocked.slice(0, 3).flatMap(({ remedies = [] }) => remedies),
  }
}

/** Where KubeFleet, which is the one rolling this placement, waits although Headroom would not. */
function upstreamNotes({ verdict, abandoned }: Status, blocked: BlockedCandidate[]): Cause[] {
  const found: Cause[] = []
  if (verdict === 'Complete') return found
  if (abandoned.length > 0) found.push({ type: 'KubeFleetHasNoTimeout' })
  if (blocked.length > 0) found.push({ type: 'KubeFleetHoldsAll' })
  return found
}
