/** Reads what a fleet keeps in Leases on its hub. Tombstones and freezes come in one list. */
import { objectSchema } from '../kube/object.ts'
import type { Reader } from '../kube/reader.ts'
import { LEASES } from '../kube/resources.ts'
import { hasLabel, type Selector } from '../kube/selector.ts'
import { SYSTEM_NAMESPACE } from '../protocol/names.ts'
import { ANY, FREEZE_LABEL, type Freeze, parseFreeze } from './freeze.ts'
import { ROLLOUT_LABEL } from './schema.ts'
import { parseTombstone, type Tombstone } from './tombstone.ts'

/** `narrowTo` is the label of a rollout or a cluster. It narrows the tombstones, and never the freezes. */
export async function listFleetLeases(
  hub: Reader,
  narrowTo: Record<string, string> = {},
): Promise<{ tombstones: Tombstone[]; freezes: Freeze[] }> {
  const [key, value] = Object.entries(narrowTo)[0] ?? []
  const selector: Selector =
    key && value
      ? { matchExpressions: [{ key, operator: 'In', values: [value, ANY] }] }
      : hasLabel(ROLLOUT_LABEL)
  const query = { namespace: SYSTEM_NAMESPACE, selector, keep: ['metadata'] }
  const leases = await hub.list(LEASES, query, (item) => objectSchema.parse(item).metadata)
  return {
    tombstones: leases.flatMap((metadata) => parseTombstone(metadata) ?? []),
    freezes: leases.filter(({ labels }) => labels?.[FREEZE_LABEL]).map(parseFreeze),
  }
}
