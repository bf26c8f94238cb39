/** Chooses the clusters that get a rollout, when it asks for fewer than its selector matches. */
import { leavingSince } from '../../fleet/bindings.ts'
import type { Binding } from '../../fleet/schema.ts'
import { fnv1 } from '../../kube/json.ts'
import type { FleetCluster, ParsedSpec } from './spec.ts'
import { stageIndex } from './stages.ts'

/**
 * The clusters that should have the rollout. Those that have it stay, the healthy ones first. New
 * ones come in an order that depends on the two names alone, which spreads rollouts over a fleet.
 */
export function pickClusters(
  rollout: string,
  spec: ParsedSpec,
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
