import { type Decision, decide, type Member } from '../../budget/index.ts'
import type { Turn } from '../../engine/contract/controller.ts'
import { timestamp } from '../../kube/object.ts'
import { type Drain, type Note, recordedDrain } from './claim.ts'
import type { Claimed } from './link.ts'
import { isGuarded } from './marks.ts'

/** Where a protected sandbox stands in a drain. */
export type Course =
  | { stage: 'clear'; drain?: undefined }
  /** Its node is cordoned, and it is still protected. */
  | { stage: 'warned'; drain: Drain }
  /** These three hold a slot: open to eviction, evicted, and being protected again. */
  | { stage: 'released' | 'replacing' | 'restoring'; drain: Required<Drain> }

export type Protected = Claimed & Course

/** How long a slot is held at most. Of the templates in a drain, the most patient decides. */
export function deadlineOf(claims: Claimed[], now: number): number {
  return claims
    .filter(({ claim, isCordoned }) => isCordoned || recordedDrain(claim.metadata, now))
    .reduce((longest, { terms }) => Math.max(longest, terms.deadline), 0)
}

export function courseOf(claimed: Claimed, deadline: number, now: number): Course {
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
 * Whom to release. To the core, a sandbox on a cordoned node is outdated, its drain delay is a gate,
 * and releasing it is an update. One that misses its deadline is written off, which frees its slot.
 */
export function decideReleases(sandboxes: Protected[], deadline: number, turn: Turn): Decision {
  const members = sandboxes.flatMap((sandbox) => memberOf(sandbox, turn) ?? [])
  const terms = sandboxes.filter(({ drain }) => drain).map((sandbox) => sandbox.terms)
  const limits = new Set(terms.length > 0 ? terms.map((asked) => asked.maxUnavailable) : [1])
  const decisions = Array.from(limits, (maxUnavailable) =>
    decide({
      ...turn,
      members,
      policy: {
        target: members.length,
        maxUnavailable,
        rounding: 'up',
        update: 'in-place',
        spares: [],
        revision: 'released',
        maxFailures: Infinity,
        progressDeadline: deadline,
        noun: 'sandbox',
        outcome: 'out of the way',
      },
    }),
  )
  // Templates share the namespace's budget, so the strictest of those in the drain decides.
  return decisions.reduce((a, b) => (b.ledger.maxUnavailable < a.ledger.maxUnavailable ? b : a))
}

/**
 * A sandbox that is unready for reasons of its own is no member. The PDB lets it go anyway, and in
 * a busy namespace some sandbox is always starting, which would hold the slot for ever. One that a
 * pass was granted stays a member, since its release may yet land.
 */
function memberOf(sandbox: Protected, { now, granted }: Turn): Member | undefined {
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
      detail: detailOf(sandbox),
    }
  }
  if (!pod?.ready && !granted.some(({ member }) => member === id)) return undefined
  const serving = { id, health: 'serving', since: 0, changedAt: 0 } as const
  if (stage === 'clear') return { ...serving, standing: 'current' }

  const until = drain.seenAt + terms.drainDelay
  const gate = {
    reason: 'DrainDelay',
    message: `is protected on cordoned node ${drain.node}`,
    until,
    wayOut: 'delete the claim, or uncordon the node',
  }
  // The longest overdue goes first.
  return { ...serving, standing: 'outdated', cost: until, gate: now < until ? gate : undefined }
}

function detailOf({ stage, pod }: Protected): string {
  if (stage !== 'replacing') return 'released, and not yet evicted'
  return `its replacement is not ready${pod?.fault ? `: ${pod.fault}` : ''}`
}

/** What the claim's owner is told. */
export function noteOf(sandbox: Protected, deadline: number, now: number): Note | undefined {
  const { terms, stage, drain } = sandbox
  if (stage === 'clear') return undefined
  if (stage === 'warned') {
    const from = timestamp(drain.seenAt + terms.drainDelay)
    const message = `Node ${drain.node} is cordoned. This sandbox can be evicted from ${from} on: save its work, or delete the claim.`
    return { reason: 'DrainPending', message }
  }
  if (now < drain.releasedAt + deadline) {
    const message = `The drain delay on node ${drain.node} is over, and this sandbox is no longer protected there.`
    return { reason: 'Released', message }
  }
  const message = `Released from node ${drain.node}, but not running elsewhere within ${deadline / 1000} s. Other sandboxes no longer wait for it.`
  return { reason: 'ReleaseOverdue', message }
}
