/** What a receiver is told. docs/notifications.md describes each field. */
import * as z from 'zod'

/** The most urgent first. */
export const NOTIFY_EVENTS = [
  'Failed',
  'RolledBack',
  'AwaitingApproval',
  'Stalled',
  'Drift',
  'Complete',
] as const
export type NotifyEvent = (typeof NOTIFY_EVENTS)[number]

export const notificationSchema = z.object({
  /** The same in every attempt, and for every receiver. */
  id: z.string(),
  /** `Test` comes only from `headroom doctor`. */
  event: z.enum([...NOTIFY_EVENTS, 'Test']),
  /** When it happened, or else when a pass first saw it. */
  timestamp: z.string(),
  /** Absent in a test, as the rollout is. */
  cluster: z.string().optional(),
  rollout: z
    .object({ kind: z.string(), namespace: z.string().optional(), name: z.string() })
    .optional(),
  revision: z.string().optional(),
  reason: z.string(),
  message: z.string(),
  command: z.string(),
})
export type Notification = z.infer<typeof notificationSchema>
