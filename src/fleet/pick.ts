/** Chooses the clusters that get a rollout, when it asks for fewer than its selector matches. */
import { fnv1 } from '../kube/json.ts'
import { matches, type Selector } from '../kube/selector.ts'
import type { VariableSource as FleetCluster } from '../release/variables.ts'
import { leavingSince } from './bindings.ts'
import type { Binding, FleetSpec } from './schema.ts'

/** A cluster is in the first stage that selects it. */
export function stageIndex(
  stages: readonly { clusterSelector?: Selector }[],
  { labels }: FleetCluster,
): number {
  const index = stages.findIndex(({ clusterSelector = {} }) => matches(clusterSelector, labels))
  return index < 0 ? stages.length : index
}

/**
 * The clusters that should have the rollout. Those that have it stay, the healthy ones first. New
 * ones come in an order that depends on the two names alone, which spreads rollouts over a fleet.
 */
export function pickClusters(
  rollout: string,
  spec: FleetSpec & { selected: FleetCluster[] },
  bindings: ReadonlyMap<string, Binding>,
): FleetCluster[] {
  const candidates = spec.selected.filter(({ name }) => {
    const binding = bindings.get(name)
    return !binding || leavingSince(binding) === undefined
  })
  const { numberOfClusters = Infinity, strategy } = spec
  const ranked = candidates
    .map((cluster) => ({
      cluster,
      stage: stageIndex(strategy.stages ?? [], cluster),
      isBound: bindings.has(cluster.name),
      isHealthy: bindings.get(cluster.name)?.status?.state === 'Healthy',
      lot: fnv1(`${cluster.name} ${rollout} ${cluster.name}`),
    }))
    .sort(
      (a, b) =>
        Number(b.isBound) - Number(a.isBound) ||
        Number(b.isHealthy) - Number(a.isHealthy) ||
        a.lot - b.lot ||
        (a.cluster.name < b.cluster.name ? -1 : 1),
    )
  // A stage with no cluster never passes, so each gets one before any gets a second.
  const firsts = new Map(ranked.toReversed().map((entry) => [entry.stage, entry]))
  const pickOrder = (entry: (typeof ranked)[number]): number =>
    firsts.get(entry.stage) === entry ? entry.stage : Number.MAX_SAFE_INTEGER
  return ranked
    .sort((a, b) => Number(b.isBound) - Number(a.isBound) || pickOrder(a) - pickOrder(b))
    .slice(0, numberOfClusters)
    .map(({ cluster }) => cluster)
}
