/** The messages that the Worker's schedulers carry. Each asks for one pass over one cluster. */
import * as z from 'zod'
import { controllerName, dnsLabel } from './names.ts'
import { watchTokenSchema } from './rest.ts'

/** What a pass looks at. Each absent field means all. */
export const scopeSchema = z.strictObject({
  controller: controllerName.optional(),
  namespace: dnsLabel.optional(),
})
export type Scope = z.infer<typeof scopeSchema>

/** The narrowest scope that covers all of these. */
export function coveringScope(scopes: readonly Scope[]): Scope {
  const shared = <K extends keyof Scope>(key: K): Scope[K] =>
    scopes.every((scope) => scope[key] === scopes[0]?.[key]) ? scopes[0]?.[key] : undefined
  return { controller: shared('controller'), namespace: shared('namespace') }
}

/** Where a sweep that ran out of request quota or time goes on. */
const cursorSchema = z.object({
  /** A position in the list of controllers. */
  controller: z.int().min(0),
  /** The key of the last object that was dealt with. */
  after: z.string().optional(),
  /** The earliest requeue that the sweep's earlier parts wanted. Its last part sends it. */
  wakeAt: z.number().optional(),
})
export type Cursor = z.infer<typeof cursorSchema>

/** A reason to read a cluster again. It never carries state. */
export const messageSchema = z.object({
  cluster: dnsLabel,
  ...scopeSchema.shape,
  /**
   * - `tick`: the cron's sweep.
   * - `poll`: the requeue of a pass that saw work in flight.
   * - `resync`: someone asked.
   * - `change`: a proxy sent a change event, or a deadline has come.
   */
  cause: z.enum(['tick', 'poll', 'resync', 'change']),
  /** From this time on the message is dropped unread, since a tick has covered it. */
  expiresAt: z.number(),
  /** On a requeue: how many passes in a row have found nothing to write. */
  quiet: z.int().min(0).optional(),
  /** Somebody may have pushed an artifact, so the pass asks the registries, as a tick's does. */
  pull: z.boolean().optional(),
  /** On a tick as the cron made it: it needs no sweep if nothing has changed. The cron may have asked the hub. */
  rest: z.object({ hubToken: watchTokenSchema.optional() }).optional(),
  cursor: cursorSchema.optional(),
})
export type Message = z.infer<typeof messageSchema>

/**
 * When a message that is made at `now` expires: one whole interval later. Cron may fire at any
 * second of its minute, so that is the first moment by which a tick should have covered it.
 *
 * A pass's requeue of its own cluster does not call this. It inherits the expiry of the message
 * that it follows, so every chain of requeues ends within an interval of what started it.
 */
export function computeExpiry(now: number, intervalSeconds: number): number {
  return now + intervalSeconds * 1000
}
