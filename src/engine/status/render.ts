/** Turns a status into prose. It is the only way from the one to the other, and there is none back. */
import {
  type BudgetCause,
  composeMessage,
  describeBudgetCause,
  describeRemedy,
} from '../../budget/index.ts'
import { CAUSES, type Cause, EVENTS, type EventCause, HOLDS, type HoldCause } from './causes.ts'
import type { Note } from './status.ts'

/** The whole message: every cause, and then the ways out. */
export function renderMessage({ causes, remedies }: Note): string {
  const isWhole = causes[0]?.type === 'StoredMessage'
  return composeMessage(causes.map(describeCause), isWhole ? [] : remedies.map(describeRemedy))
}

/** The message less its holders and ways out, for whatever shows those in a form of their own. */
export function summarize({ causes }: Pick<Note, 'causes'>): string {
  const told = causes.filter(({ type }) => type !== 'Holders' && type !== 'StillInFlight')
  return told.map(describeCause).join(' ')
}

export function describeHold(cause: HoldCause): string {
  return lookUp(HOLDS, cause)
}

export function describeEvent(cause: EventCause): string {
  return lookUp(EVENTS, cause)
}

function describeCause(cause: Cause): string {
  return cause.type in CAUSES ? lookUp(CAUSES, cause) : describeBudgetCause(cause as BudgetCause)
}

/** A cause's type is made from its table, so its data is what that entry's function takes. */
function lookUp(table: Record<string, (data: never) => string>, cause: { type: string }): string {
  return (table[cause.type] as (data: object) => string)(cause)
}
