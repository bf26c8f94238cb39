/** Keeps a ledger true, and still, while the same moves fail again and again. It changes no decision. */
import {
  type Decision,
  decide,
  type Holder,
  type Ledger,
  type Situation,
} from '../../budget/index.ts'
import { isAbout } from '../reservation/backoff.ts'
import type { StoredBackoff } from '../reservation/lease.ts'
import { TRANSIENT_FOR } from '../status/errors.ts'

/** One from the reservation, or one that a controller has found a reason for. */
export type AnyBackoff = Omit<StoredBackoff, 'attempts'>

/** Whether the error behind a backoff has had its time to pass, or never had any. */
export function hasLasted({ transient, since = 0 }: AnyBackoff, now: number): boolean {
  return !transient || now >= since + TRANSIENT_FOR
}

/**
 * A move that met a 5xx may have landed, so it keeps its place, and the budget counts it as under
 * way. Once that has gone on for long, the ledger shows it as refused. `shown` are its backoffs.
 */
export function showFailingMoves(
  situation: Omit<Situation, 'refused'> & { refused: AnyBackoff[] },
  { ledger, moves }: Decision,
): { ledger: Ledger; shown: AnyBackoff[] } {
  const { granted = [], refused, now } = situation
  const lasting = refused.filter((backoff) => backoff.transient && hasLasted(backoff, now))
  const failing = lasting.find((backoff) => granted.some((move) => isAbout(backoff, move)))
  if (!failing) return { ledger, shown: refused }

  const extend = (backoff: AnyBackoff): AnyBackoff => ({
    ...backoff,
    retryAt: Math.max(backoff.retryAt, ledger.nextDeadline ?? 0, now + 1),
  })
  const others = granted.filter((move) => !lasting.some((backoff) => isAbout(backoff, move)))
  const view = (shown: AnyBackoff[]): Decision =>
    decide({ ...situation, granted: others, refused: shown })
  const shown = refused.map((backoff) => (lasting.includes(backoff) ? extend(backoff) : backoff))
  // Members that have yet to be tried wait for the place that the failing move keeps.
  if (view(shown).moves.length > 0 && moves.length === 0)
    shown.push(extend({ ...failing, member: undefined, revision: undefined }))
  return { ledger: { ...view(shown).ledger, nextDeadline: ledger.nextDeadline }, shown }
}

/**
 * The time of a refused move's next attempt is no deadline, and changes with every attempt. So it is
 * left out, and those members are put in order of name, which lets the status hold still.
 */
export function withoutRetryTimes(ledger: Ledger, backoffs: AnyBackoff[]): Ledger {
  if (backoffs.length === 0) return ledger
  const retryTimes = new Map(backoffs.map(({ member, retryAt }) => [member, retryAt]))
  const isRefused = ({ member, until }: Holder): boolean =>
    until !== undefined && until === retryTimes.get(member)
  const settle = (holders: Holder[]): Holder[] => [
    ...holders
      .filter(isRefused)
      .map(({ until: _, ...holder }) => holder)
      .sort((a, b) => (a.member < b.member ? -1 : 1)),
    ...holders.filter((holder) => !isRefused(holder)),
  ]
  const causes = ledger.causes.map((cause) =>
    cause.type === 'Holders' ? { ...cause, holders: settle(cause.holders) } : cause,
  )
  return { ...ledger, causes, holders: settle(ledger.holders) }
}
