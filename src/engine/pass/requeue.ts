import { earliest } from '../../budget/index.ts'
import { coveringScope, type Message, type Scope } from '../../protocol/message.ts'
import type { Result } from './reconcile.ts'

const POLL_AFTER = 1000
const SLOWEST_POLL = 8000

/** A message to enqueue. */
export interface Requeue {
  message: Message
  delaySeconds: number
}

/** What one subject would like. */
export interface Wish extends Scope {
  /** It has work in flight, which only reading again can follow. */
  poll: boolean
  at: number | undefined
}

export function wishOf({ plan, unfinished }: Result, scope: Scope, now: number): Wish {
  const { ledger } = plan
  const isMoving =
    ledger?.verdict === 'Progressing' ||
    ledger?.holders.some(
      ({ state, until }) => until !== undefined && state !== 'soaking' && state !== 'available',
    )
  // Another pass may be winning every race. Waiting a little keeps the two from spinning.
  const soon = unfinished ? now + POLL_AFTER : undefined
  return {
    ...scope,
    poll: plan.poll === true || isMoving === true,
    at: earliest([soon, ledger?.nextDeadline, plan.wakeAt]),
  }
}

/** The earliest moment that any wish asks for, given who may poll. */
export function wakeTime(
  message: Message,
  wishes: Wish[],
  wrote: boolean,
  now: number,
): number | undefined {
  const isChain = startsOrContinuesChain(message, wrote)
  // A cue that changed nothing is an echo or a duplicate: whoever made the change holds the wake-up.
  const isCue = message.quiet === undefined
  if (isCue && !isChain && !wrote) return message.cursor?.wakeAt
  const pause = Math.min(
    POLL_AFTER * 2 ** Math.max(0, quietPolls(message, wrote) - 2),
    SLOWEST_POLL,
  )
  const poll = isChain && wishes.some((wish) => wish.poll) ? now + pause : undefined
  return earliest([message.cursor?.wakeAt, poll, ...wishes.map((wish) => wish.at)])
}

/**
 * A pass has at most one successor, which expires with it at the next tick. So wake-ups cannot
 * multiply: there is one chain for each tick, and at most one for each pass that wrote something.
 */
export function successor(
  message: Message,
  wishes: Wish[],
  wrote: boolean,
  now: number,
): Requeue | undefined {
  const at = wakeTime(message, wishes, wrote, now)
  if (at === undefined) return undefined
  const delaySeconds = Math.max(0, Math.ceil((at - now) / 1000))
  if (now + delaySeconds * 1000 >= message.expiresAt) return undefined

  const waiting = wishes.filter((wish) => wish.poll || (wish.at ?? Infinity) < message.expiresAt)
  // Earlier parts of a continued sweep had wishes of their own, so it keeps its whole scope.
  const scope = coveringScope(message.cursor ? [message] : waiting)
  return {
    delaySeconds,
    message: {
      cluster: message.cluster,
      ...scope,
      cause: startsOrContinuesChain(message, wrote) ? 'poll' : 'change',
      expiresAt: message.expiresAt,
      quiet: quietPolls(message, wrote),
    },
  }
}

function startsOrContinuesChain({ cause }: Message, wrote: boolean): boolean {
  return cause === 'tick' || cause === 'poll' || (cause === 'resync' && wrote)
}

function quietPolls({ quiet = 0 }: Message, wrote: boolean): number {
  return wrote ? 0 : quiet + 1
}
