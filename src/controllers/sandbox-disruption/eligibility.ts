import { MANAGED } from '../../engine/pass/mode.ts'
import { type Claim, hasFinalizer, type Note } from './claim.ts'
import type { Claimed } from './link.ts'
import { contestedLabel } from './marks.ts'
import { PDB_NAME, type Pdb, wouldSelect } from './pdb.ts'

export function wantsProtection({ claim, terms }: Claimed): boolean {
  return !hasWithdrawn(claim) && (terms.enabled ?? hasFinalizer(claim.metadata))
}

/** Why a sandbox that wants protection cannot have ours. */
export function obstacleTo({ pod }: Claimed, otherPdbs: Pdb[]): Note | undefined {
  const other = pod && otherPdbs.find((pdb) => wouldSelect(pdb, pod))
  if (other) {
    const message = `Left to PodDisruptionBudget ${other.metadata.name}, which selects its pod: under two budgets, every eviction would fail.`
    return { reason: 'OtherBudget', message }
  }
  if (otherPdbs.some(({ metadata }) => metadata.name === PDB_NAME)) {
    const message = `Not protected: PodDisruptionBudget ${PDB_NAME} exists and is not Headroom's.`
    return { reason: 'BudgetNameTaken', message, wayOut: 'rename or delete that budget' }
  }
  const label = pod && contestedLabel(pod)
  if (!label) return undefined
  const message = `Not protected: something else sets the label ${label} on its pod.`
  return { reason: 'LabelTaken', message, wayOut: 'remove it from the pod and its template' }
}

export function settingsNote({ claim, terms: { problem } }: Claimed): Note | undefined {
  if (!problem || hasWithdrawn(claim)) return undefined
  const message = `${problem}. The defaults apply meanwhile.`
  return { reason: 'InvalidSettings', message, wayOut: 'edit the template' }
}

/** To look away from a claim would leave it protected for ever, so `managed: false` opts it out. */
function hasWithdrawn({ metadata }: Claim): boolean {
  return Boolean(metadata.deletionTimestamp) || metadata.annotations?.[MANAGED] === 'false'
}
