import type { Move } from '../../budget/index.ts'
import type { Outcome } from '../pass/writer.ts'
import { type Content, MAX_REFUSALS, type StoredRefusal } from './lease.ts'

const FIRST_BACKOFF = 2000
const LONGEST_BACKOFF = 60_000
/** A refusal that nothing has run into for this long starts again from the first backoff. */
const FORGOTTEN_AFTER = 300_000

export interface Attempt {
  move: Move
  /** What a refusal of this move holds back. */
  holds: Pick<StoredRefusal, 'member' | 'revision'>
  outcome: Outcome
}

/**
 * The claim after a step's moves. An entry goes only if this step alone was granted it and every
 * copy that it sent was answered: then no request is left that could land.
 */
export function settle(
  claim: Content,
  attempts: Attempt[],
  step: { id: string; now: number; generation: number | undefined },
): Content {
  const answered = new Set(
    attempts.filter(({ outcome }) => !outcome.inDoubt).map(({ move }) => move.member),
  )
  const entries = claim.entries.filter(
    ({ by, member }) => !(by === step.id && answered.has(member)),
  )

  const keyOf = ({ member, revision }: Attempt['holds']): string => `${member}/${revision}`
  const recent = claim.refusals.filter(({ retryAt }) => step.now < retryAt + FORGOTTEN_AFTER)
  const before = new Map(recent.map((refusal) => [keyOf(refusal), refusal]))
  const refusals = new Map(before)
  for (const { holds, outcome } of attempts)
    if (outcome.result === 'landed') refusals.delete(keyOf(holds))
  const refuse = (holds: Attempt['holds'], message: string): void => {
    const attempts = (before.get(keyOf(holds))?.attempts ?? 0) + 1
    const retryAt = step.now + backoff(attempts)
    refusals.set(keyOf(holds), {
      ...holds,
      message,
      retryAt,
      attempts,
      generation: step.generation,
    })
  }
  let latest: string | undefined
  for (const { holds, move, outcome } of attempts) {
    if (outcome.result !== 'refused') continue
    // Each attempt has a new name, which would make the same refusal look like news.
    latest = outcome.message.replaceAll(`"${move.member}" `, '')
    refuse(holds, holds.member ? outcome.message : latest)
  }
  // A member that the claim has no room to list would be tried again at once, so all must wait.
  if (latest && refusals.size > MAX_REFUSALS)
    refuse({}, `more than ${MAX_REFUSALS} were refused, as in: ${latest}`)
  const isBlanket = ({ member, revision }: StoredRefusal): number => Number(!member && !revision)
  const ranked = [...refusals.values()].sort(
    (a, b) => isBlanket(b) - isBlanket(a) || b.retryAt - a.retryAt,
  )
  return { entries, refusals: ranked.slice(0, MAX_REFUSALS) }
}

/** How long to wait after something has gone wrong so many times in a row. */
export function backoff(attempts: number): number {
  return Math.min(FIRST_BACKOFF * 2 ** (attempts - 1), LONGEST_BACKOFF)
}
