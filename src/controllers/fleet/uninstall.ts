import { objectSchema } from '../../kube/object.ts'
import { listServed, type Reader } from '../../kube/reader.ts'
import { LEASES } from '../../kube/resources.ts'
import { remove, type Write } from '../../kube/write.ts'
import { setFinalizer } from './hub/writes.ts'
import { listInventories } from './member/inventory.ts'
import { Lister } from './member/lister.ts'
import { letGo } from './member/objects.ts'
import { ROLLOUTS } from './schema.ts'
import { listTombstones } from './tombstone.ts'

export async function uninstallHub(cluster: Reader): Promise<Write[]> {
  const rollouts = await listServed(cluster, [ROLLOUTS], {}, (item) => objectSchema.parse(item))
  return [
    ...(rollouts?.items ?? []).flatMap(({ metadata }) => setFinalizer(metadata, false)),
    ...(await listTombstones(cluster)).map(({ metadata }) => remove(LEASES, metadata)),
  ]
}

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
