/** Follows a protected sandbox through a drain: warned, released, evicted, and protected again. */
import type { Member, Note, ReservedMove } from '../../engine/contract/index.ts'
import { type Drain, recordedDrain } from './claim.ts'
import type { Claimed } from './link.ts'
import { isGuarded } from './marks.ts'

/** Where a protected sandbox stands in a drain. */
export type DrainCourse =
  | { stage: 'clear'; drain?: undefined }
  /** Its node is cordoned, and it is still protected. */
  | { stage: 'warned'; drain: Drain }
  /** These three hold a slot: open to eviction, evicted, and being protected again. */
  | { stage: 'released' | 'replacing' | 'restoring'; drain: Required<Drain> }

export type Protected = Claimed & DrainCourse

/** How long a slot is held at most. Of the templates in a drain, the most patient decides. */
export function slotDeadline(claims: Claimed[], now: number): number {
  return claims
    .filter(({ claim, isCordoned }) => isCordoned || recordedDrain(claim.metadata, now))
    .reduce((longest, { terms }) => Math.max(longest, terms.deadline), 0)
}

export function judgeCourse(claimed: Claimed, deadline: number, now: number): DrainCourse {
  const { claim, runs, isCordoned } = claimed
  const pod = claimed.pod?.metadata.deletionTimestamp ? undefined : claimed.pod
  const recorded = recordedDrain(claim.metadata, now)
  const isSamePod = pod !== undefined && pod.metadata.uid === recorded?.pod

  if (recorded?.releasedAt !== undefined && runs) {
    const drain = { ...recorded, releasedAt: recorded.releasedAt }
    if (isSamePod && isCordoned) {
      // A release that never reached the pod starts again, or its slot would be free from the start.
      const isLate = isGuarded(pod) && now >= drain.releasedAt + deadline
      return { stage: 'released', drain: isLate ? { ...drain, releasedAt: now } : drain }
    }
    if (isSamePod && !isGuarded(pod)) return { stage: 'restoring', drain }
    if (!isSamePod && !pod?.ready) return { stage: 'replacing', drain }
  }
  if (!pod?.node || !isCordoned) return { stage: 'clear' }
  const seenAt = isSamePod ? recorded.seenAt : now
  return { stage: 'warned', drain: { pod: pod.metadata.uid, node: pod.node, seenAt } }
}

export function release(sandbox: Protected, now: number): Protected {
  if (sandbox.stage !== 'warned') return sandbox
  return { ...sandbox, stage: 'released', drain: { ...sandbox.drain, releasedAt: now } }
}

/**
 * A sandbox that is unready for reasons of its own is no member. The PDB lets it go anyway, and in
 * a busy namespace some sandbox is always starting, which would hold the slot for ever. One whose
 * release is reserved stays a member, since that may yet land.
 */
export function toMember(sandbox: Protected, reserved: ReservedMove[]): Member | undefined {
  const { claim, terms, pod, stage, drain } = sandbox
  const id = claim.metadata.name
  if (stage !== 'clear' && stage !== 'warned') {
    const at = drain.releasedAt
    return {
      id,
      standing: 'current',
      health: 'changing',
      since: at,
      changedAt: at,
      detail: describeCourse(sandbox),
    }
  }
  if (!pod?.ready && !reserved.some(({ member }) => member === id)) return undefined
  const serving = { id, health: 'serving', since: 0, changedAt: 0 } as const
  if (stage === 'clear') return { ...serving, standing: 'current' }
  // The longest overdue goes first.
  return { ...serving, standing: 'outdated', updateRank: drain.seenAt + terms.drainDelay }
}

function describeCourse({ stage, pod }: Protected): string {
  if (stage !== 'replacing') return 'released, and not yet evicted'
  return `its replacement is not ready${pod?.fault ? `: ${pod.fault}` : ''}`
}

/** What the claim's owner is told. */
export function drainNote(sandbox: Protected, deadline: number, now: number): Note | undefined {
  const { terms, stage, drain } = sandbox
  if (stage === 'clear') return undefined
  const { node } = drain
  const cause =
    stage === 'warned'
      ? ({ type: 'DrainPending', node, from: drain.seenAt + terms.drainDelay } as const)
      : now < drain.releasedAt + deadline
        ? ({ type: 'Released', node } as const)
        : ({ type: 'ReleaseOverdue', node, seconds: deadline / 1000 } as const)
  return { reason: cause.type, causes: [cause], remedies: [] }
}
