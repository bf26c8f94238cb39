/** What the answers to a round's moves mean for the reservation: what is released, and what waits. */
import type { Move } from '../../budget/index.ts'
import type { Failure } from '../../kube/errors.ts'
import type { Write } from '../../kube/write.ts'
import type { Outcome } from '../writer.ts'
import { MAX_BACKOFFS, type ReservationContent, type StoredBackoff } from './lease.ts'

const FIRST_BACKOFF = 2000
const LONGEST_BACKOFF = 60_000
/** A backoff that nothing has run into for this long starts again from the shortest. */
export const FORGOTTEN_AFTER = 300_000

export interface Attempt {
  move: Move
  write: Write
  /** What a refusal of this move holds back. Absent for reserved housekeeping, which has no backoff. */
  holds?: Holds
  outcome: Outcome
}

export type Holds = Pick<StoredBackoff, 'member' | 'revision'>

export interface Round {
  id: string
  now: number
  /** The owner's generation. */
  generation: number | undefined
}

/**
 * A move is released only if this round alone reserved it and every copy that it sent was
 * answered. Then no request is left that could land.
 */
export function afterAttempts(
  content: ReservationContent,
  attempts: Attempt[],
  round: Round,
): ReservationContent {
  const answered = new Set(
    attempts.filter(({ outcome }) => !outcome.inDoubt).map(({ move }) => move.member),
  )
  return {
    moves: content.moves.filter(({ by, member }) => !(by === round.id && answered.has(member))),
    backoffs: updateBackoffs(content.backoffs, attempts, round),
  }
}

/** How long to wait after something has gone wrong so many times in a row. */
export function backoffAfter(attempts: number): number {
  return Math.min(FIRST_BACKOFF * 2 ** (attempts - 1), LONGEST_BACKOFF)
}

/** Whether a backoff is the one that a refusal of this move left. */
export function isAbout({ member, revision }: Holds, move: Move): boolean {
  return member
    ? member === move.member
    : !revision || (move.action === 'create' && revision === move.revision)
}

function updateBackoffs(
  stored: StoredBackoff[],
  attempts: Attempt[],
  { now, generation }: Round,
): StoredBackoff[] {
  const key = ({ member, revision }: Holds): string => `${member}/${revision}`
  const recent = stored.filter(({ retryAt }) => now < retryAt + FORGOTTEN_AFTER)
  const before = new Map(recent.map((backoff) => [key(backoff), backoff]))
  const backoffs = new Map(before)
  for (const { holds, outcome } of attempts)
    if (holds && outcome.result === 'landed') backoffs.delete(key(holds))

  const wait = (
    holds: Holds & Pick<StoredBackoff, 'failedCreate'>,
    message: string,
    { kind }: Failure,
  ): void => {
    const attempts = (before.get(key(holds))?.attempts ?? 0) + 1
    const retryAt = now + backoffAfter(attempts)
    const transient = kind === 'transient' || undefined
    const since = transient && (before.get(key(holds))?.since ?? now)
    backoffs.set(key(holds), { ...holds, message, retryAt, attempts, generation, transient, since })
  }
  let latest: { message: string; failure: Failure } | undefined
  for (const { holds, move, outcome } of attempts) {
    if (!holds || outcome.result !== 'refused') continue
    // Each create has a new name, which would make the same refusal look like a new one.
    latest = {
      message: outcome.message.replaceAll(`"${move.member}" `, ''),
      failure: outcome.failure,
    }
    const failedCreate = holds.member ? undefined : move.member
    wait(
      { ...holds, failedCreate },
      holds.member ? outcome.message : latest.message,
      outcome.failure,
    )
  }
  // A member that there is no room to list would be tried again at once, so all must wait.
  if (latest && backoffs.size > MAX_BACKOFFS)
    wait({}, `more than ${MAX_BACKOFFS} were refused, as in: ${latest.message}`, latest.failure)

  const holdsAll = ({ member, revision }: StoredBackoff): number => Number(!member && !revision)
  return [...backoffs.values()]
    .sort((a, b) => holdsAll(b) - holdsAll(a) || b.retryAt - a.retryAt)
    .slice(0, MAX_BACKOFFS)
}
