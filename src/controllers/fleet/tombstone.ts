import { type Metadata, objectSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { LEASES } from '../../kube/resources.ts'
import { hasLabel } from '../../kube/selector.ts'
import { create, type Write } from '../../kube/write.ts'
import { GROUP, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { type Binding, CLUSTER_LABEL, ROLLOUT_LABEL } from './schema.ts'

export const LEASE_PREFIX = 'headroom-fleet-'
const TOMBSTONE_LABEL = `${GROUP}/abandoned`

/**
 * A Lease on the hub that stands for an abandoned binding. It outlives the rollout, and lets a
 * cluster that returns tell "you were to remove this" from a hub that has merely lost its data.
 */
export interface Tombstone {
  rollout: string
  cluster: string
  metadata: Metadata
}

export function createTombstone({ metadata, spec }: Binding): Write {
  return create(LEASES, {
    metadata: {
      namespace: SYSTEM_NAMESPACE,
      name: `${LEASE_PREFIX}abandoned.${metadata.name}`,
      labels: {
        [TOMBSTONE_LABEL]: 'true',
        [ROLLOUT_LABEL]: spec.rollout,
        [CLUSTER_LABEL]: spec.cluster,
      },
    },
  })
}

export function listTombstones(
  hub: Reader,
  matchLabels: Record<string, string> = {},
): Promise<Tombstone[]> {
  const selector = { ...hasLabel(TOMBSTONE_LABEL), matchLabels }
  return hub.list(LEASES, { namespace: SYSTEM_NAMESPACE, selector, keep: ['metadata'] }, (item) => {
    const { metadata } = objectSchema.parse(item)
    const { [ROLLOUT_LABEL]: rollout = '', [CLUSTER_LABEL]: cluster = '' } = metadata.labels ?? {}
    return { rollout, cluster, metadata }
  })
}
