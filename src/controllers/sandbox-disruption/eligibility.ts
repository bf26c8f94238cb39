/** Whether a claim asks for protection, and whether it can have ours. */
import { editRemedy, kubectl, MANAGED, type Note, remedy } from '../../engine/contract/index.ts'
import { type Claim, wasProtected } from './claim.ts'
import type { Claimed } from './link.ts'
import { contestedLabel } from './marks.ts'
import { PDB_NAME, type Pdb, wouldSelect } from './pdb.ts'
import { PDBS } from './schema.ts'

export function wantsProtection({ claim, terms }: Claimed): boolean {
  return !hasWithdrawn(claim) && (terms.enabled ?? wasProtected(claim.metadata))
}

/** Why a sandbox that wants protection cannot have ours. */
export function findObstacle({ pod }: Claimed, otherPdbs: Pdb[]): Note | undefined {
  const other = pod && otherPdbs.find((pdb) => wouldSelect(pdb, pod))
  if (other)
    return {
      reason: 'OtherBudget',
      causes: [{ type: 'OtherBudget', name: other.metadata.name }],
      remedies: [],
    }

  const namesake = otherPdbs.find(({ metadata }) => metadata.name === PDB_NAME)
  if (namesake) {
    const command = kubectl('delete', { resource: PDBS, metadata: namesake.metadata })
    return {
      reason: 'BudgetNameTaken',
      causes: [{ type: 'BudgetNameTaken', name: PDB_NAME }],
      remedies: [remedy('RenameBudget', { command })],
    }
  }
  const label = pod && contestedLabel(pod)
  if (!label) return undefined
  return {
    reason: 'LabelTaken',
    causes: [{ type: 'LabelTaken', label }],
    remedies: [remedy('RemoveLabel', { field: `label ${label}` })],
  }
}

export function settingsNote({ claim, terms: { invalid } }: Claimed): Note | undefined {
  if (!invalid || hasWithdrawn(claim)) return undefined
  const problem = `SandboxTemplate ${invalid.template.metadata.name}: ${invalid.failure.message}`
  return {
    reason: 'InvalidSettings',
    causes: [{ type: 'InvalidSettings', problem }],
    remedies: [editRemedy(invalid.template)],
  }
}

/** To look away from a claim would leave it protected for ever, so `managed: false` opts it out. */
function hasWithdrawn({ metadata }: Claim): boolean {
  return Boolean(metadata.deletionTimestamp) || metadata.annotations?.[MANAGED] === 'false'
}
