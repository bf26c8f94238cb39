/** When a pass asks for another: soon while work is in flight, at a deadline, or not before the next tick. */
import { earliest } from '../../budget/index.ts'
import { coveringScope, type Message, type Scope } from '../../protocol/message.ts'
import type { Route } from '../contract/objects.ts'
import type { Result } from './finish.ts'

const POLL_AFTER = 1000
const SLOWEST_POLL = 8000

/** A message to enqueue. */
export interface Requeue {
  message: Message
  delaySeconds: number
}

/** When one object would like to be looked at again. */
export interface RequeueRequest extends Scope {
  /** It has work in flight, which only reading again can follow. */
  poll: boolean
  at: number | undefined
}

export function requestRequeue(
  { status, poll = false, isUnfinished }: Result,
  scope: Scope,
  now: number,
): RequeueRequest {
  // Another pass may be winning every race. Waiting a little keeps the two from spinning.
  const soon = isUnfinished ? now + POLL_AFTER : undefined
  return { ...scope, poll, at: earliest([soon, status?.nextDeadline]) }
}

/** The earliest moment that any object asks for. Only a tick's chain of passes may poll. */
export function requeueTime(
  message: Message,
  requests: RequeueRequest[],
  wrote: boolean,
  now: number,
): number | undefined {
  const isChain = startsOrContinuesChain(message, wrote)
  // A change event that led to no write is an echo or a duplicate. The pass that made the change
  // has asked for the requeue already.
  const isChangeEvent = message.quiet === undefined
  if (isChangeEvent && !isChain && !wrote) return message.cursor?.wakeAt
  const pause = Math.min(
    POLL_AFTER * 2 ** Math.max(0, quietPolls(message, wrote) - 2),
    SLOWEST_POLL,
  )
  const poll = isChain && requests.some((request) => request.poll) ? now + pause : undefined
  return earliest([message.cursor?.wakeAt, poll, ...requests.map((request) => request.at)])
}

/**
 * A pass requeues its own cluster at most once, and that message expires with the pass's own. So
 * passes cannot multiply: there is one chain for each tick, and at most one for each pass that wrote.
 */
export function nextRequeue(
  message: Message,
  requests: RequeueRequest[],
  wrote: boolean,
  now: number,
): Requeue | undefined {
  const at = requeueTime(message, requests, wrote, now)
  if (at === undefined) return undefined
  const delaySeconds = Math.max(0, Math.ceil((at - now) / 1000))
  if (now + delaySeconds * 1000 >= message.expiresAt) return undefined

  const waiting = requests.filter(({ poll, at = Infinity }) => poll || at < message.expiresAt)
  // Earlier parts of a continued sweep had requests of their own, so it keeps its whole scope.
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

/**
 * The message for a cluster to which a write has given work. One with a delay is like the requeue
 * for a deadline: its pass asks for the next deadline, and never polls, since more such messages will come.
 */
export function requeueOther(
  { delaySeconds = 0, ...target }: NonNullable<Route['requeues']>[number],
  expiresAt: number,
): Requeue {
  const cause: Pick<Message, 'cause' | 'quiet'> =
    delaySeconds > 0 ? { cause: 'change', quiet: 0 } : { cause: 'resync' }
  return {
    message: { ...target, ...cause, expiresAt: expiresAt + delaySeconds * 1000 },
    delaySeconds,
  }
}

function startsOrContinuesChain({ cause }: Message, wrote: boolean): boolean {
  return cause === 'tick' || cause === 'poll' || (cause === 'resync' && wrote)
}

function quietPolls({ quiet = 0 }: Message, wrote: boolean): number {
  return wrote ? 0 : quiet + 1
}
