/** Decides what becomes of a rollout's objects in a cluster that has no binding for it. */
import * as z from 'zod'
import { freshStatus, leavingSince, listBindings, selectableLabels } from '../../fleet/bindings.ts'
import { ROLLOUT_LABEL, ROLLOUTS, specSchema } from '../../fleet/schema.ts'
import { metadataSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { matches } from '../../kube/selector.ts'
import type { Cluster } from '../../protocol/config.ts'
import type { Inventory } from './inventory.ts'

/** What becomes of objects that no binding asks for. */
export type DeletionPolicy = 'remove' | 'orphan' | 'keep'

const rolloutSchema = z.object({ metadata: metadataSchema, spec: z.unknown() })

/**
 * For objects whose binding went without a word. That alone removes nothing, since a hub that was
 * wiped or misnamed has no bindings either: the very rollout that applied them must no longer want them.
 */
export async function findDeletionPolicy(
  hub: Reader,
  cluster: Cluster,
  inventory: Inventory,
): Promise<DeletionPolicy> {
  const rollout = rolloutSchema
    .optional()
    .parse(await hub.get(ROLLOUTS, undefined, inventory.rollout))
  if (rollout?.metadata.uid !== inventory.rolloutUid) return 'orphan'
  const spec = specSchema.safeParse(rollout.spec).data
  if (!spec) return 'keep'
  if (rollout.metadata.deletionTimestamp)
    return spec.deletionPolicy === 'Delete' ? 'remove' : 'orphan'
  if (!matches(spec.clusterSelector ?? {}, selectableLabels(cluster))) return 'remove'
  if (spec.numberOfClusters === undefined) return 'keep'

  const bindings = await listBindings(hub, { [ROLLOUT_LABEL]: inventory.rollout })
  const serving = (bindings ?? []).filter(
    (binding) => leavingSince(binding) === undefined && freshStatus(binding)?.state === 'Healthy',
  )
  return serving.length >= spec.numberOfClusters ? 'remove' : 'keep'
}
