import type { Turn } from '../../engine/contract/controller.ts'
import { describeWrite, type Write } from '../../kube/write.ts'
import { type Claim, type Note, recordedNote } from './claim.ts'
import { PDBS } from './schema.ts'

const wayOut = 'remove the cause, and the write is tried again by itself'

export function pdbRefusal({ rejected }: Turn): Note | undefined {
  const rejection = rejected.find(({ write }) => write.resource.kind === PDBS.kind)
  if (!rejection) return undefined
  const message = `No further pod can be protected, as the PodDisruptionBudget was refused: ${rejection.message}.`
  return { reason: 'BudgetRefused', message, wayOut }
}

/**
 * Says that the change to a pod's marks was turned down. Each pass tries it afresh, so the note
 * stands until the change lands, or it would come and go with every pass.
 */
export function podRefusal(claim: Claim, [change]: Write[], { rejected }: Turn): Note | undefined {
  if (!change) return undefined
  const reason = 'PodRefused'
  const rejection = rejected.find(({ write }) => describeWrite(write) === describeWrite(change))
  if (!rejection) return recordedNote(claim.metadata, reason)
  return { reason, message: `Could not ${describeWrite(change)}: ${rejection.message}.`, wayOut }
}
