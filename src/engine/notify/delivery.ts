/**
 * The steps of delivery to one receiver, as pure changes of the outbox. A courier claims an attempt,
 * stores that, sends the request, and only then settles it. One that dies in between leaves a claim
 * that lapses, and the same request is sent again.
 */
import type { Receiver } from '../../protocol/config.ts'
import { NOTIFY_EVENTS, type Notification } from '../../protocol/notification.ts'
import { findRoute, giveUp, listOwed, type Outbox, type Route, strikeOff } from './outbox.ts'

/** Longer than a request and the write that settles it. */
const CLAIM_FOR = 30_000
const FIRST_PAUSE = 2000
const LONGEST_PAUSE = 600_000
const LONGEST_RETRY_AFTER = 3_600_000

/**
 * People read Slack, so whatever is waiting goes in one message. It gets a burst of ten, a second apart
 * as Slack asks, and then one a minute. A program gets each notification on its own, at once.
 */
const PACE = {
  slack: { together: 25, gap: 1000, burst: 10, every: 60_000 },
  json: { together: 1, gap: 0, burst: 1, every: 0 },
}

export interface Attempt {
  /** The most urgent first. The first one's id is the request's. */
  notifications: [Notification, ...Notification[]]
  /** The route's `retryAt` for as long as the claim is this attempt's. */
  claimedUntil: number
}

export interface Answer {
  /** Absent if the receiver took it. It never quotes the URL. */
  problem?: string
  /** The receiver finds fault with this very request, and may well take the next. */
  isRefusal?: boolean
  retryAfter?: number
}

/** When the next attempt may start, if the receiver is owed anything. */
export function findDueTime(outbox: Outbox, { urlSecret }: Receiver): number | undefined {
  return listOwed(outbox, urlSecret)[0] && findRoute(outbox, urlSecret).retryAt
}

export function isDue(outbox: Outbox, receiver: Receiver, now: number): boolean {
  return (findDueTime(outbox, receiver) ?? Infinity) <= now
}

/** Whether a receiver is owed something, and no courier is known to be trying. */
export function isNeglected(outbox: Outbox, receiver: Receiver, now: number): boolean {
  const isUntried = findRoute(outbox, receiver.urlSecret).attempts === 0
  return isDue(outbox, receiver, isUntried ? Number.MAX_VALUE : now)
}

export function claim(
  outbox: Outbox,
  receiver: Receiver,
  now: number,
): { outbox: Outbox; attempt?: Attempt } {
  if (!isDue(outbox, receiver, now)) return { outbox }
  const { urlSecret, format } = receiver
  const route = findRoute(outbox, urlSecret)
  const owed = listOwed(outbox, urlSecret).map(({ notification }) => notification)
  const tried = owed.filter(({ id }) => route.parcel.includes(id))
  const chosen = (tried.length > 0 ? tried : owed).slice(0, PACE[format].together)
  const notifications = chosen.sort((a, b) => rank(a) - rank(b)) as Attempt['notifications']
  const claimed: Route = {
    ...route,
    parcel: notifications.map(({ id }) => id),
    attempts: route.attempts + 1,
    retryAt: now + CLAIM_FOR,
  }
  return {
    outbox: { ...outbox, routes: { ...outbox.routes, [urlSecret]: claimed } },
    attempt: { notifications, claimedUntil: claimed.retryAt },
  }
}

function rank({ event }: Notification): number {
  return (NOTIFY_EVENTS as readonly string[]).indexOf(event)
}

/** `isGivenUp` says that the attempt was the last. */
export function settle(
  stored: Outbox,
  { urlSecret, format }: Receiver,
  { attempt, answer, now }: { attempt: Attempt; answer: Answer; now: number },
): { outbox: Outbox; isGivenUp?: boolean } {
  const outbox = structuredClone(stored)
  const ids = attempt.notifications.map(({ id }) => id)
  const { problem, isRefusal, retryAfter = 0 } = answer
  if (problem === undefined) strikeOff(outbox, urlSecret, ids)
  const before = findRoute(outbox, urlSecret)
  // The claim has lapsed, and the route is now another courier's.
  if (before.retryAt !== attempt.claimedUntil) return { outbox }

  // A request that is refused twice would hold up all the others for ever.
  const isGivenUp = isRefusal && problem !== undefined && problem === before.problem
  if (isGivenUp) giveUp(outbox, urlSecret, ids, { at: now, why: problem })
  const route = findRoute(outbox, urlSecret)
  if (problem === undefined || isGivenUp) {
    const { gap, burst, every } = PACE[format]
    const restedAt = Math.max(route.restedAt, now) + every
    const retryAt = Math.max(now + gap, restedAt - (burst - 1) * every)
    outbox.routes[urlSecret] = { parcel: [], attempts: 0, retryAt, restedAt, lost: route.lost }
    return { outbox, isGivenUp }
  }
  const pause = Math.min(FIRST_PAUSE * 2 ** (route.attempts - 1), LONGEST_PAUSE)
  const retryAt = now + Math.max(pause, Math.min(retryAfter, LONGEST_RETRY_AFTER))
  outbox.routes[urlSecret] = { ...route, retryAt, problem }
  return { outbox }
}
