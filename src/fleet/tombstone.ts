/** The hub's lasting word that a cluster was told to remove a rollout. */
import type { Metadata } from '../kube/object.ts'
import { LEASES } from '../kube/resources.ts'
import { create, patch, type Write } from '../kube/write.ts'
import { GROUP, SYSTEM_NAMESPACE } from '../protocol/names.ts'
import { bindingName, CLUSTER_LABEL, ROLLOUT_LABEL } from './schema.ts'

export const LEASE_PREFIX = 'headroom-fleet-'
const ABANDONED = `${GROUP}/abandoned`

/**
 * A Lease on the hub that stands for a withdrawn binding. It outlives the rollout, and lets a
 * cluster tell "you were to remove this" from a hub that has merely lost its data.
 */
export interface Tombstone {
  rollout: string
  cluster: string
  /** The hub gave up waiting. Otherwise the cluster is clean, or its binding says that it is not yet. */
  isAbandoned: boolean
  metadata: Metadata
}

function createTombstone({ rollout, cluster, isAbandoned }: Omit<Tombstone, 'metadata'>): Write {
  return create(LEASES, {
    metadata: {
      namespace: SYSTEM_NAMESPACE,
      name: `${LEASE_PREFIX}abandoned.${bindingName(rollout, cluster)}`,
      labels: {
        [ABANDONED]: String(isAbandoned),
        [ROLLOUT_LABEL]: rollout,
        [CLUSTER_LABEL]: cluster,
      },
    },
  })
}

/** The write that makes a tombstone say this, unless it does. */
export function ensureTombstone(
  stored: Tombstone | undefined,
  wanted: Omit<Tombstone, 'metadata'>,
): Write[] {
  if (!stored) return [createTombstone(wanted)]
  if (stored.isAbandoned === wanted.isAbandoned) return []
  const labels = { [ABANDONED]: String(wanted.isAbandoned) }
  return [patch(LEASES, stored.metadata, { metadata: { labels } })]
}

/** Undefined for a Lease that is no tombstone. */
export function parseTombstone(metadata: Metadata): Tombstone | undefined {
  const { labels } = metadata
  if (labels?.[ABANDONED] === undefined) return undefined
  const { [ROLLOUT_LABEL]: rollout = '', [CLUSTER_LABEL]: cluster = '' } = labels
  return { rollout, cluster, isAbandoned: labels[ABANDONED] !== 'false', metadata }
}
