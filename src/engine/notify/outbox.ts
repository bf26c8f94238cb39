/**
 * A cluster's outbox: what has been told, and what each receiver is still owed. Passes add to it
 * (`record.ts`) and couriers empty it (`delivery.ts`). It is kept in a Lease, so that it outlasts both.
 */
import * as z from 'zod'
import { notificationSchema } from '../../protocol/notification.ts'

/** Each is forgotten at its time. A key is `ROLLOUT.NOTICE`, both as hashes. */
const expiries = z.record(z.string(), z.number())

const routeSchema = z.object({
  /** The ids in the request that is being tried. They stay together, so that each attempt is the same. */
  parcel: z.array(z.string()).default([]),
  attempts: z.int().default(0),
  /** No attempt starts before this. A courier moves it ahead to claim one. */
  retryAt: z.number().default(0),
  /** Why the last attempt failed. */
  problem: z.string().optional(),
  /** When the receiver may have a whole burst of messages again. */
  restedAt: z.number().default(0),
  /** How many notifications have been given up, and when and why the last was. It is kept for a week. */
  lost: z.object({ count: z.int(), at: z.number(), why: z.string() }).optional(),
})
/** How delivery to one receiver stands. */
export type Route = z.infer<typeof routeSchema>

export const outboxSchema = z.object({
  /** When notifications were turned on. Nothing that was over by then is told. */
  since: z.number(),
  /** Notices that are not told again for now. */
  quiet: expiries,
  /** Dated notices that have been told. */
  told: expiries,
  /** For a rollout with no history: its generation, the release whose end has been told, and the expiry. */
  releases: z.record(z.string(), z.tuple([z.number(), z.string(), z.number()])),
  /** Oldest first, each with the receivers that have yet to take it. */
  pending: z.array(z.object({ notification: notificationSchema, to: z.array(z.string()) })),
  /** By the receiver's `urlSecret`. */
  routes: z.record(z.string(), routeSchema),
})
export type Outbox = z.infer<typeof outboxSchema>
export type Pending = Outbox['pending'][number]

export function emptyOutbox(now: number): Outbox {
  // A status has its times in whole seconds.
  const since = now - (now % 1000)
  return { since, quiet: {}, told: {}, releases: {}, pending: [], routes: {} }
}

export function findRoute({ routes }: Outbox, receiver: string): Route {
  return routes[receiver] ?? routeSchema.parse({})
}

export function listOwed({ pending }: Outbox, receiver: string): Pending[] {
  return pending.filter(({ to }) => to.includes(receiver))
}

/** Changes `outbox`, so that the receiver is no longer owed these. */
export function strikeOff(outbox: Outbox, receiver: string, ids: readonly string[]): void {
  for (const entry of outbox.pending)
    if (ids.includes(entry.notification.id)) entry.to = entry.to.filter((one) => one !== receiver)
  outbox.pending = outbox.pending.filter(({ to }) => to.length > 0)
}

/** The same for notifications that it never took. They are counted, for `doctor` to show. */
export function giveUp(
  outbox: Outbox,
  receiver: string,
  ids: readonly string[],
  { at, why }: { at: number; why: string },
): void {
  const route = findRoute(outbox, receiver)
  const count = (route.lost?.count ?? 0) + ids.length
  outbox.routes[receiver] = { ...route, lost: { count, at, why } }
  strikeOff(outbox, receiver, ids)
}
