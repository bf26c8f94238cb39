/** What `headroom uninstall` lifts of the protection of sandboxes. */
import { POD_FIELDS } from '../../kube/pod.ts'
import type { Reader } from '../../kube/reader.ts'
import { PODS } from '../../kube/resources.ts'
import { hasLabel } from '../../kube/selector.ts'
import type { Write } from '../../kube/write.ts'
import { recordDrain } from './claim.ts'
import { PROTECTED, parsePod, unmark } from './marks.ts'
import { removePdb } from './pdb.ts'
import { listClaims, listOurPdbs } from './read.ts'

/** Takes down the marks and then the PDBs. The engine lifts the claims' finalizers after these. */
export async function uninstall(cluster: Reader): Promise<Write[]> {
  const pdbs = await listOurPdbs(cluster)
  const claims = await listClaims(cluster)
  const pods = await cluster.list(
    PODS,
    { selector: hasLabel(PROTECTED), keep: POD_FIELDS },
    parsePod,
  )
  return [
    ...pods.flatMap((pod) => (pod ? unmark(pod) : [])),
    ...pdbs.flatMap(removePdb),
    ...claims.flatMap((claim) => recordDrain(claim, undefined)),
  ]
}
