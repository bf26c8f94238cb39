/** A rollout's status as data. Conditions, events, the API and the command are all made from it. */
import type { Figures, Holder, Verdict } from '../../budget/index.ts'
import type { Stage } from '../../protocol/api.ts'
import type { Cause } from './causes.ts'
import type { Reason } from './reasons.ts'
import type { WayOut } from './remedies.ts'

/** What is the case, and what to do about it. */
export interface Note {
  reason: Reason
  /** In the order that they are told. */
  causes: Cause[]
  remedies: WayOut[]
}

export interface Status extends Note {
  verdict: Verdict
  /** A figure that is not known is absent, never 0. */
  figures: Partial<Figures>
  /** The most pressing first. */
  holders: Holder[]
  /** Members that are still being deleted after the deletion timeout. */
  abandoned: string[]
  /** Remarks that the API also lists on their own. Each is one or more causes. */
  notes: Cause[][]
  stages: Stage[]
  /** The next moment at which the clock alone changes something. */
  nextDeadline?: number
  /** What was read is known to be out of date, so look again soon. */
  poll?: boolean
  /** Nothing looks at the rollout once this is stored, so it is stored after every other write. */
  isFinal?: boolean
}

export type StatusParts = Pick<Status, 'verdict' | 'reason'> & Partial<Status>

export function makeStatus({ figures = {}, ...parts }: StatusParts): Status {
  return {
    causes: [],
    remedies: [],
    holders: [],
    abandoned: [],
    notes: [],
    stages: [],
    figures,
    ...parts,
  }
}

export function isStuck({ verdict }: { verdict: Verdict }): boolean {
  return verdict === 'Stalled' || verdict === 'Failed'
}
