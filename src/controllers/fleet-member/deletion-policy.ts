/** Decides what becomes of a rollout's objects in a cluster whose binding is withdrawn or gone. */
import { freshStatus, leavingSince, listBindings } from '../../fleet/bindings.ts'
import { type Binding, ROLLOUT_LABEL } from '../../fleet/schema.ts'
import type { Tombstone } from '../../fleet/tombstone.ts'
import type { Reader } from '../../kube/reader.ts'
import type { Intention } from './intentions.ts'
import type { Inventory } from './inventory.ts'

/** `reinstate` takes a withdrawal back, because the rollout wants the cluster again. */
export type DeletionPolicy = 'remove' | 'orphan' | 'keep' | 'reinstate'

interface Records {
  binding?: Binding
  tombstone?: Tombstone
  inventory?: Inventory
}

export async function decideDeletion(
  hub: Reader,
  records: Records,
  rollout: Intention | undefined,
): Promise<DeletionPolicy> {
  const { binding, tombstone, inventory } = records
  // Whoever can write to the inventory's namespace can forge it, so only the hub can order a removal.
  const isOrdered = tombstone && (tombstone.isAbandoned || !inventory || inventory.removingSince)
  const isWithdrawn = Boolean(binding?.spec.withdrawnAt)
  if (isWithdrawn || isOrdered) {
    if (!rollout || rollout.isDeleting) return 'remove'
    if (await isWanted(hub, rollout, () => true))
      return isWithdrawn && !binding?.metadata.deletionTimestamp ? 'reinstate' : 'keep'
    return rollout.paused ? 'keep' : 'remove'
  }

  // A binding that went without a word removes nothing, since a hub that was wiped or misnamed has
  // none either. The very rollout that applied the objects must no longer want them.
  if (!inventory) return 'keep'
  if (rollout?.uid !== inventory.rolloutUid) return 'orphan'
  if (rollout.isDeleting) return rollout.deletionPolicy === 'Delete' ? 'remove' : 'orphan'
  // No move has been made for this, so it waits until neither the budget nor an approval is at stake.
  if (rollout.paused || !rollout.isComplete) return 'keep'
  const isHealthy = (other: Binding): boolean => freshStatus(other)?.state === 'Healthy'
  return (await isWanted(hub, rollout, isHealthy)) ? 'keep' : 'remove'
}

/** Whether the rollout selects this cluster, and has too few others that `count`. */
async function isWanted(
  hub: Reader,
  rollout: Intention,
  counts: (other: Binding) => boolean,
): Promise<boolean> {
  const { name, selects, numberOfClusters } = rollout
  if (!selects || numberOfClusters === undefined) return selects
  const bindings = (await listBindings(hub, { [ROLLOUT_LABEL]: name })) ?? []
  const staying = bindings.filter(
    (other) => leavingSince(other) === undefined && rollout.selectsOther(other.spec.cluster),
  )
  return staying.filter(counts).length < numberOfClusters
}
