/** The names that the Worker, the proxy and the command must agree on. */
import * as z from 'zod'

/** Our API group, and the prefix of our labels, annotations and finalizers. */
export const GROUP = 'kube-headroom.dev'
export const SYSTEM_NAMESPACE = 'headroom-system'
/** Holds the content of releases and nothing else, so the right to read its Secrets opens no others. */
export const RELEASES_NAMESPACE = 'headroom-releases'

/** The controllers as users name them. */
export const CONTROLLER_NAMES = [
  'cloneset',
  'sandbox-update',
  'sandbox-disruption',
  'fleet',
  'kubefleet',
] as const
export const controllerName = z.enum(CONTROLLER_NAMES)
export type ControllerName = z.infer<typeof controllerName>

export const dnsLabel = z
  .string()
  .regex(
    /^[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?$/,
    'must be a DNS label: at most 63 lower-case letters, digits and hyphens',
  )

/** The Lease in the system namespace that sweeps renew. */
export const HEARTBEAT_NAME = 'headroom-heartbeat'
/** The Lease in the system namespace that holds notifications until they are delivered. */
export const OUTBOX_NAME = 'headroom-outbox'
