/** Which clusters a release concerns, from the configuration or else from the hub's bindings. It is pure. */
import { leavingSince, selectableLabels } from '../../fleet/bindings.ts'
import { readValues } from '../../fleet/moved.ts'
import { pickClusters, stageIndex } from '../../fleet/pick.ts'
import { type Binding, type FleetSpec, UNLISTED_SINCE } from '../../fleet/schema.ts'
import { matches } from '../../kube/selector.ts'
import type { FleetAccess } from '../../protocol/config.ts'
import { extractVars, type VariableSource } from '../variables.ts'

/** A cluster as the configuration lists it. */
export interface KnownCluster extends VariableSource {
  fleet?: FleetAccess
}

export interface Placement {
  cluster: KnownCluster
  binding?: Binding
  /** It should have the release. */
  isWanted: boolean
  stage?: string
  /** It stands for clusters that the hub has counted but not named, and its name says how many. */
  isStandIn?: boolean
}

/** Each binding has its cluster's labels, and some of its vars, as of its last move. The latest counts. */
export function recallClusters(bindings: readonly Binding[]): KnownCluster[] {
  const clusters = new Map<string, KnownCluster>()
  const listed = bindings.filter(({ metadata }) => !metadata.annotations?.[UNLISTED_SINCE])
  for (const binding of listed.toSorted((a, b) =>
    a.spec.changedAt.localeCompare(b.spec.changedAt),
  )) {
    const { cluster: name, clusterLabels: labels } = binding.spec
    const vars = { ...clusters.get(name)?.vars, ...extractVars(readValues(binding)) }
    clusters.set(name, { name, labels, vars })
  }
  return [...clusters.values()]
}

/**
 * The clusters that have the rollout or should, by name. `bindings` are the rollout's own. A cluster
 * that is leaving comes back if it is selected, unless `keepsLeaving`.
 */
export function placeRelease(
  rollout: string,
  spec: FleetSpec,
  known: readonly KnownCluster[],
  bindings: readonly Binding[],
  { keepsLeaving }: { keepsLeaving: boolean },
): Placement[] {
  const clusters = known.map((cluster) => ({ ...cluster, labels: selectableLabels(cluster) }))
  const bound = new Map(bindings.map((binding) => [binding.spec.cluster, binding]))
  const staying = new Map([...bound].filter(([, binding]) => leavingSince(binding) === undefined))
  const selected = clusters.filter(({ labels }) => matches(spec.clusterSelector ?? {}, labels))
  // A bound cluster that is missing from the configuration keeps its place, and pushes no other out.
  const listed = clusters.filter(({ name }) => staying.has(name)).length
  const asked = spec.numberOfClusters ?? Infinity
  const numberOfClusters = Math.max(asked - (staying.size - listed), Math.min(asked, listed))
  const picked = pickClusters(
    rollout,
    { ...spec, numberOfClusters, selected },
    keepsLeaving ? bound : staying,
  )
  const { stages = [] } = spec.strategy
  const wanted = new Set(picked.map(({ name }) => name))
  return clusters
    .filter(({ name }) => wanted.has(name) || bound.has(name))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((cluster) => ({
      cluster,
      binding: (wanted.has(cluster.name) ? staying : bound).get(cluster.name),
      isWanted: wanted.has(cluster.name),
      stage: stages[stageIndex(stages, cluster)]?.name,
    }))
}
