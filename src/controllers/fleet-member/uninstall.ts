/** What `headroom uninstall` lifts from a member of a fleet. */
import type { Reader } from '../../kube/reader.ts'
import { LEASES } from '../../kube/resources.ts'
import { remove, type Write } from '../../kube/write.ts'
import { listInventories } from './inventory.ts'
import { Lister } from './lister.ts'
import { orphan } from './objects.ts'

/** An inventory goes only once its objects have been orphaned, since it is what finds them. */
export async function uninstall(cluster: Reader): Promise<Write[]> {
  const lister = new Lister(cluster, 0)
  const writes: Write[] = []
  for (const { rollout, scopes, metadata } of await listInventories(cluster)) {
    const objects = await lister.listObjects({ rollout, scopes })
    writes.push(...(objects.length > 0 ? objects.map(orphan) : [remove(LEASES, metadata)]))
  }
  return writes
}
