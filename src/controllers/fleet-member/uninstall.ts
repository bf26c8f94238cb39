import type { Reader } from '../../kube/reader.ts'
import { LEASES } from '../../kube/resources.ts'
import { remove, type Write } from '../../kube/write.ts'
import { listInventories } from './inventory.ts'
import { Lister } from './lister.ts'
import { letGo } from './objects.ts'

/** An inventory goes only once its objects have been let go of, since it is what finds them. */
export async function uninstallMember(cluster: Reader): Promise<Write[]> {
  const lister = new Lister(cluster)
  const writes: Write[] = []
  for (const { rollout, scopes, metadata } of await listInventories(cluster)) {
    const objects = await lister.objectsOf(rollout, scopes)
    writes.push(...(objects.length > 0 ? objects.map(letGo) : [remove(LEASES, metadata)]))
  }
  return writes
}
