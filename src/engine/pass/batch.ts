/** Turns the messages that one invocation is given into passes, each with a share of its quota. */
import { coveringScope, type Message } from '../../protocol/message.ts'
import type { Share } from './quota.ts'

/** With fewer requests than this, a pass spends most of them on finding its way. */
const SMALLEST_SHARE = 48
/** What one invocation reads before it leaves the remaining objects to another. */
const BYTES = 64 * 1024 * 1024

const STRENGTH: Message['cause'][] = ['change', 'resync', 'poll', 'tick']

export interface Batch {
  /** One pass each, to be run at the same time. */
  passes: Message[]
  share: Share
  /** The invocation cannot afford these. They go back on the queue as they are. */
  deferred: Message[]
}

/** Drops the messages that have expired, makes one of those for each cluster, and shares out the quota. */
export function planBatch(messages: Message[], subrequests: number, now: number): Batch {
  // A continuation never expires, or a sweep that outlasts a tick would never reach its end.
  const live = messages.filter((message) => message.cursor || now < message.expiresAt)
  const targets = Map.groupBy(live, ({ cluster, controller, namespace, cursor }) =>
    cursor
      ? JSON.stringify([cluster, controller, namespace, cursor.controller, cursor.after])
      : cluster,
  )
  const merged = Array.from(targets.values(), (same) => same.reduce(mergeMessages))
  const passes = merged.slice(0, Math.max(1, Math.floor(subrequests / SMALLEST_SHARE)))
  const requests = Math.min(SMALLEST_SHARE, subrequests)
  const common = { requests: subrequests - requests * passes.length }
  return {
    passes,
    share: { requests, common, bytes: BYTES / passes.length },
    deferred: merged.slice(passes.length),
  }
}

/** One message whose pass does the work of both. */
export function mergeMessages(a: Message, b: Message): Message {
  return {
    ...a,
    ...coveringScope([a, b]),
    cause: STRENGTH.indexOf(a.cause) > STRENGTH.indexOf(b.cause) ? a.cause : b.cause,
    pull: a.pull ?? b.pull,
    // Whoever asked for a pass may know of something that no watch has seen.
    rest: undefined,
    expiresAt: Math.max(a.expiresAt, b.expiresAt),
    quiet: (a.quiet ?? b.quiet) === undefined ? undefined : Math.min(a.quiet ?? 0, b.quiet ?? 0),
  }
}
