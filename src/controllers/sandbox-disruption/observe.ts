/**
 * Describes a drain to the budget. A sandbox on a cordoned node is outdated, its drain delay is a
 * gate, and releasing it is an update. One that misses its deadline is written off, which frees its slot.
 */
import {
  commandLine,
  kubectl,
  type Note,
  type Observation,
  type ObserveContext,
  type Observed,
  type RolloutGate,
  remedy,
  strictestAmount,
} from '../../engine/contract/index.ts'
import type { Write } from '../../kube/write.ts'
import { judgeCourse, type Protected, slotDeadline, toMember } from './drain.ts'
import { findObstacle, settingsNote, wantsProtection } from './eligibility.ts'
import type { Claimed } from './link.ts'
import { mark, unmark } from './marks.ts'
import type { SandboxNamespace } from './read.ts'

/** With the write that brings its pod's marks up to date, if they are not. */
type WithMarks<T> = T & { marks: Write[] }

export interface DrainObservation extends Observation {
  /** The claims that are to be protected, by name and in order. */
  holders: Map<string, WithMarks<Protected>>
  /** The other claims, each with why it is not protected if it asked to be. */
  others: WithMarks<Claimed & { note: Note | undefined }>[]
  /** How long a released sandbox holds its slot at most. */
  deadline: number
}

export type ObservedDrain = Observed<SandboxNamespace, undefined, DrainObservation>

export function observe(
  namespace: SandboxNamespace,
  _: undefined,
  { now, reserved }: ObserveContext,
): DrainObservation {
  const { eligible, others } = sortOut(namespace)
  const deadline = slotDeadline(eligible, now)
  const holders = eligible.map((claimed) => {
    const holder = { ...claimed, ...judgeCourse(claimed, deadline, now) }
    return { ...holder, marks: updateMarks(holder) }
  })
  const members = holders.flatMap((holder) => toMember(holder, reserved) ?? [])
  // Templates share the namespace's budget, so the strictest of those in the drain decides.
  const limits = holders.flatMap(({ drain, terms }) => (drain ? terms.maxUnavailable : []))
  return {
    members,
    policy: {
      target: members.length,
      maxUnavailable: strictestAmount(limits, members.length) ?? 1,
      rounding: 'up',
      update: 'in-place',
      spares: [],
      revision: 'released',
      maxFailures: Infinity,
      progressDeadline: deadline,
      noun: 'sandbox',
      outcome: 'out of the way',
    },
    holders: new Map(holders.map((holder) => [holder.claim.metadata.name, holder])),
    others,
    deadline,
  }
}

export const DRAIN_DELAY: RolloutGate<ObservedDrain> = {
  passesRollback: false,
  holds(name, { holders, now }) {
    const holder = holders.get(name)
    if (holder?.stage !== 'warned') return undefined
    const {
      claim,
      drain: { node, seenAt },
      terms,
    } = holder
    const until = seenAt + terms.drainDelay
    if (now >= until) return undefined
    const remedies = [
      remedy('DeleteClaim', { command: kubectl('delete', claim) }),
      remedy('Uncordon', { command: commandLine('kubectl', 'uncordon', node) }),
    ]
    return { cause: { type: 'DrainDelay', node }, until, remedies }
  },
}

/** In order of name, so that the order of a list changes no message. */
function sortOut({
  claims,
  otherPdbs,
}: SandboxNamespace): Pick<DrainObservation, 'others'> & { eligible: Claimed[] } {
  const eligible: Claimed[] = []
  const others: DrainObservation['others'] = []
  for (const claimed of claims.toSorted((a, b) =>
    a.claim.metadata.name < b.claim.metadata.name ? -1 : 1,
  )) {
    const wants = wantsProtection(claimed)
    const note = wants ? findObstacle(claimed, otherPdbs) : settingsNote(claimed)
    if (wants && !note) eligible.push(claimed)
    else others.push({ ...claimed, note, marks: claimed.pod ? unmark(claimed.pod) : [] })
  }
  return { eligible, others }
}

/** The marks follow what the claim records, and so change only after a release has landed there. */
function updateMarks({ pod, stage }: Protected): Write[] {
  if (!pod || pod.metadata.deletionTimestamp) return []
  return stage === 'released' ? unmark(pod) : mark(pod)
}
