import { ROLLOUTS } from '../../fleet/schema.ts'
import { listTombstones } from '../../fleet/tombstone.ts'
import { objectSchema } from '../../kube/object.ts'
import { listServed, type Reader } from '../../kube/reader.ts'
import { LEASES } from '../../kube/resources.ts'
import { remove, type Write } from '../../kube/write.ts'
import { setFinalizer } from './writes.ts'

export async function uninstallHub(cluster: Reader): Promise<Write[]> {
  const rollouts = await listServed(cluster, [ROLLOUTS], {}, (item) => objectSchema.parse(item))
  return [
    ...(rollouts?.items ?? []).flatMap(({ metadata }) => setFinalizer(metadata, false)),
    ...(await listTombstones(cluster)).map(({ metadata }) => remove(LEASES, metadata)),
  ]
}
