/** Reading FleetBindings, which hub and member both do. */
import { parseTime } from '../kube/object.ts'
import { listServed, type Reader } from '../kube/reader.ts'
import type { Cluster } from '../protocol/config.ts'
import {
  BINDINGS,
  type Binding,
  type BindingStatus,
  bindingSchema,
  CLUSTER_LABEL,
  SERVING,
} from './schema.ts'

/** Undefined if the hub lacks our CRDs. */
export async function listBindings(
  hub: Reader,
  matchLabels: Record<string, string> = {},
): Promise<Binding[] | undefined> {
  const query = { selector: { matchLabels }, keep: ['metadata', 'spec', 'status'] }
  return (await listServed(hub, [BINDINGS], query, (item) => bindingSchema.parse(item)))?.items
}

/** When it was withdrawn or deleted, whichever came first. */
export function leavingSince({ metadata, spec }: Binding): number | undefined {
  const times = [parseTime(spec.withdrawnAt), parseTime(metadata.deletionTimestamp)]
  return times.filter((time) => time !== undefined).sort((a, b) => a - b)[0]
}

/** The cluster's report, unless it is about an earlier generation. */
export function freshStatus({ metadata, status }: Binding): BindingStatus | undefined {
  return status?.observedGeneration === metadata.generation ? status : undefined
}

/** What selectors see of a cluster. */
export function selectableLabels({
  name,
  labels,
}: Pick<Cluster, 'name' | 'labels'>): Cluster['labels'] {
  return { ...labels, [CLUSTER_LABEL]: name }
}

/** The cluster was unreachable or occupied when it was first bound, and so has been given nothing. */
export function hasNeverBegun({ metadata, status }: Binding): boolean {
  if (metadata.generation !== 1 || status?.healthyGeneration !== undefined) return false
  const hasBeenRead = status?.conditions?.some(({ type }) => type === SERVING)
  return status?.state === 'Occupied' || (status?.state === 'Unreachable' && !hasBeenRead)
}

/** Whether the cluster has been healthy on the binding's present generation. */
export function hasBeenHealthy({ metadata, status }: Binding): boolean {
  return status?.healthyGeneration === metadata.generation
}
