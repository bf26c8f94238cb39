/** A rollout's releases, as `headroom history` and the API give them for every kind. */
import * as z from 'zod'

/** How many releases a history keeps. */
export const HISTORY_LENGTH = 10

const OUTCOMES = [
  'Progressing',
  'Complete',
  'Failed',
  'RolledBack',
  'Undone',
  'Superseded',
] as const
export type Outcome = (typeof OUTCOMES)[number]

export const historyEntrySchema = z.object({
  revision: z.string(),
  message: z.string().optional().describe('What its author said of it.'),
  startedAt: z.string(),
  endedAt: z.string().optional().describe('When it reached its outcome.'),
  outcome: z.enum(OUTCOMES),
  cause: z.string().optional().describe('Why it failed.'),
  wasComplete: z.boolean().optional().describe('It had been complete when it was undone.'),
  failedAt: z.string().optional(),
  returnedTo: z.string().optional().describe('The revision that a rollback or an undo went to.'),
})
export type HistoryEntry = z.infer<typeof historyEntrySchema>
