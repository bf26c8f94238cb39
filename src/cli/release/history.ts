/** Reads a FleetRollout's history from its hub. */
import { readHistory } from '../../fleet/history.ts'
import { ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { objectSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import type { HistoryEntry } from '../../protocol/history.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import type { StoredFleetRollout } from '../connect/fleet-rollout.ts'

/** The revisions are read only if the status has no history, so the right to read rollouts is enough. */
export async function readFleetHistory(
  { metadata, status }: StoredFleetRollout,
  hub: Reader,
): Promise<HistoryEntry[]> {
  if (status.history) return status.history
  const selector = { matchLabels: { [ROLLOUT_LABEL]: metadata.name } }
  const query = { namespace: SYSTEM_NAMESPACE, selector, metadataOnly: true }
  const revisions = await hub.list(CONTROLLER_REVISIONS, query, (item) => objectSchema.parse(item))
  return readHistory(status, revisions)
}
