import { type Ledger, listSome, plural } from '../../budget/index.ts'
import { type Claim, explain, type Note } from './claim.ts'
import type { Protected } from './drain.ts'
import { isGuarded } from './marks.ts'

/** The core's ledger of the drain, with what it cannot know: who is protected, and who cannot be. */
export function namespaceLedger(
  drain: Ledger,
  holders: Protected[],
  claims: { claim: Claim; note: Note | undefined }[],
): Ledger {
  const remarks = claims.flatMap(({ claim, note }) =>
    note ? { ...note, name: claim.metadata.name } : [],
  )
  const byMessage = Map.groupBy(remarks, (remark) => explain(remark))
  const notes = Array.from(
    byMessage,
    ([message, same]) => `${listSome(same, ({ name }) => name)}: ${message}`,
  )
  const guarded = holders.filter(({ pod }) => pod && isGuarded(pod)).length
  const isDraining = holders.some(({ stage }) => stage !== 'clear')
  const sentences = [
    `${plural(guarded, 'sandbox')} protected.`,
    isDraining && drain.message,
    listSome(notes, String, ' '),
  ]
  const ledger = {
    ...drain,
    revision: '',
    reason: isDraining ? drain.reason : guarded > 0 ? 'Protected' : 'NothingProtected',
    message: sentences.filter(Boolean).join(' '),
    notes: [...drain.notes, ...notes],
  }
  const fault = remarks.find(({ wayOut }) => wayOut)
  if (!fault?.wayOut || drain.verdict !== 'Complete') return ledger
  return { ...ledger, verdict: 'Stalled', reason: fault.reason, waysOut: [fault.wayOut] }
}
