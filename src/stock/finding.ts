/** One thing that holds a stock object, with what would mend it. */
import type { Holder, Verdict } from '../budget/index.ts'
import type { Step } from './kubectl.ts'
import type { StockReason } from './reasons.ts'
import type { PodSpec } from './schema/index.ts'

/** A way out. Those of several pods that give the same advice are printed as one command. */
export interface Fix {
  action: string
  advice: string
  /** The field to edit, where only its author can know the right value. */
  field?: string
  steps?: Step[]
  costsAvailability?: boolean
  /** It shows more and mends nothing, so it comes last, and for one pod only. */
  onlyLooks?: boolean
}

export interface Finding extends Pick<Holder, 'member' | 'state' | 'until'> {
  /** What the object's verdict would be for this alone. */
  verdict: Exclude<Verdict, 'Complete'>
  reason: StockReason
  /** Completes a sentence that starts with the member's name. */
  why: string
  fixes: Fix[]
}

/** A finding about a member that the caller will name. */
export type Fault = Omit<Finding, 'member' | 'state'>

/** The part of a pod's spec that is at fault. Another revision is a cure only if it differs there. */
export type Blame = (spec: PodSpec) => unknown

/** A fault before it is judged. A fix that does not apply may be left in the list as false or undefined. */
export type Cause = Pick<Fault, 'reason' | 'why'> & { fixes: (Fix | undefined | false)[] }

export function stalled({ fixes, ...cause }: Cause): Fault {
  return { ...cause, verdict: 'Stalled', fixes: fixes.filter((fix) => !!fix) }
}

/** For what is often over by itself: it has until the deadline before it counts as a stall. */
export function stalledAfter(
  deadline: number,
  now: number,
  cause: Cause,
  meanwhile: 'Progressing' | 'Waiting' = 'Waiting',
): Fault {
  const fault = stalled(cause)
  if (now >= deadline) return fault
  // The time is printed after this. It is when patience ends, and the cause may well outlast it.
  const why = meanwhile === 'Waiting' ? `${fault.why}, and is given` : fault.why
  return { ...fault, why, verdict: meanwhile, until: deadline }
}

export function isStuck({ verdict }: Pick<Fault, 'verdict'>): boolean {
  return verdict === 'Stalled' || verdict === 'Failed'
}

/** How long another controller is given to do its part, such as provisioning a volume. */
export const OTHERS_PATIENCE = 120_000
