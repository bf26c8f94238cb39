/** Adds to the status of a drain what the budget cannot know: who is protected, and who cannot be. */
import type { Cause, Status } from '../../engine/contract/index.ts'
import { settingsNote } from './eligibility.ts'
import { isGuarded } from './marks.ts'
import type { ObservedDrain } from './observe.ts'

const MOST_NOTES = 5

export function explain({ object, holders: byName, others }: ObservedDrain, drain: Status): Status {
  const holders = [...byName.values()]
  const remarks = [
    ...holders.map((holder) => ({ ...holder, note: settingsNote(holder) })),
    ...others,
  ].flatMap(({ claim, note }) => (note ? { ...note, claim: claim.metadata.name } : []))
  const notes = Array.from(
    Map.groupBy(remarks, ({ causes }) => JSON.stringify(causes)).values(),
    (same): Cause[] => [
      { type: 'AboutClaims', claims: same.map(({ claim }) => claim) },
      ...(same[0]?.causes ?? []),
    ],
  )
  const count = holders.filter(({ pod }) => pod && isGuarded(pod)).length
  const isDraining = holders.some(({ stage }) => stage !== 'clear')
  const status: Status = {
    ...drain,
    reason: isDraining ? drain.reason : count > 0 ? 'Protected' : 'NothingProtected',
    causes: [
      { type: 'SandboxesProtected', count },
      ...(isDraining ? drain.causes : []),
      ...notes.slice(0, MOST_NOTES).flat(),
    ],
    notes: [...drain.notes, ...notes],
    figures: { ...drain.figures, revision: '' },
    poll: object.isOvertaken,
  }
  const fault = remarks.find(({ remedies }) => remedies.length > 0)
  if (!fault || drain.verdict !== 'Complete') return status
  return { ...status, verdict: 'Stalled', reason: fault.reason, remedies: fault.remedies }
}
