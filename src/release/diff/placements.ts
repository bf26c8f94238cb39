/** Chooses the clusters that a diff covers, and says whether it had to guess at them. It is pure. */
import { plural } from '../../engine/contract/index.ts'
import { selectableLabels } from '../../fleet/bindings.ts'
import type { Binding, FleetSpec, FleetStatus } from '../../fleet/schema.ts'
import { rejected } from '../../kube/errors.ts'
import { type KnownCluster, type Placement, placeRelease, recallClusters } from './clusters.ts'
import { readCurrentStatus, type StoredRollout, type Target } from './target.ts'

const SELECTING = ['spec.clusterSelector', 'spec.numberOfClusters']

export interface Scope {
  /** The hub's clusters, from the configuration. Default: what its bindings record. */
  clusters?: readonly KnownCluster[]
  /** Only the clusters of this stage. */
  stage?: string
  /** Only this cluster. */
  cluster?: string
  /** Clusters that the user takes for members, of which the hub may have no record yet. */
  members?: readonly string[]
}

/** `bindings` are those of every rollout. Throws if the scope names a cluster that there is no sign of. */
export function findPlacements(
  rollout: string,
  stored: StoredRollout | undefined,
  { spec, settings }: Target,
  bindings: readonly Binding[],
  { clusters, stage, cluster, members = [] }: Scope,
): { placements: Placement[]; isGuess: boolean } {
  const own = bindings.filter((binding) => binding.spec.rollout === rollout)
  const known = clusters ?? recallClusters(bindings)
  // The hub has judged by the present labels, but only for the selection that it has seen.
  const isSameSelection = !settings.some((field) => SELECTING.includes(field))
  const status = isSameSelection && !clusters ? readCurrentStatus(stored) : undefined
  const placed = placeRelease(rollout, spec, known, own, { keepsLeaving: status !== undefined })
  const gaps = clusters ? [] : countUnknown(spec, status, placed, settings)
  const [first, ...later] = gaps.filter(({ count = 1 }) => count > 0)
  const isGuess = !clusters && (!status || gaps.length > 0)

  // A name that the hub has no record of is taken for the first cluster that it may not know.
  const mayLack = first !== undefined || (isGuess && !status && cluster === undefined)
  const asked = cluster === undefined ? members : [cluster]
  const strangers = asked.filter((name) => !known.some((one) => one.name === name))
  if (cluster !== undefined && strangers.length > 0 && !mayLack) {
    const names = known.map(({ name }) => name).sort()
    const hint = clusters ? '' : '; for one that no rollout has reached, give --config'
    throw rejected(`there is no cluster "${cluster}" among: ${names.join(', ') || '(none)'}${hint}`)
  }
  const named = mayLack ? strangers.map((name) => standIn(spec, first ?? {}, name)) : []
  const count = (first?.count ?? 1) - named.length
  const unnamed = first && count > 0 ? [{ ...first, count: first.count && count }, ...later] : later
  const placements = [...placed, ...named, ...unnamed.map((gap) => standIn(spec, gap))].filter(
    (one) =>
      (stage ?? one.stage) === one.stage && (cluster ?? one.cluster.name) === one.cluster.name,
  )
  return { placements, isGuess }
}

/** How many more clusters the hub has in a stage than its bindings show. */
interface Gap {
  stage?: string
  /** Absent if the hub has not counted them. */
  count?: number
}

/** A cluster that no rollout has reached has no binding, so only the status' counts show that it exists. */
function countUnknown(
  { strategy, numberOfClusters }: FleetSpec,
  status: FleetStatus | undefined,
  placements: readonly Placement[],
  settings: readonly string[],
): Gap[] {
  const wanted = placements.filter(({ isWanted }) => isWanted)
  if (status?.clusters === undefined)
    return placements.length === 0 && numberOfClusters !== 0 ? [{}] : []
  const gaps =
    status.stages && !settings.includes('spec.strategy')
      ? status.stages.map(({ name, total }) => {
          const stage = strategy.stages?.find((one) => one.name === name)?.name
          return { stage, count: total - wanted.filter((one) => one.stage === stage).length }
        })
      : [{ count: status.clusters - wanted.length }]
  return gaps.filter(({ count }) => count !== 0)
}

/** A cluster that the hub has no record of is taken to have just the labels that select it. */
function standIn(spec: FleetSpec, { stage, count }: Gap, name?: string): Placement {
  const ofStage = spec.strategy.stages?.find((one) => one.name === stage)?.clusterSelector
  const labels = { ...spec.clusterSelector?.matchLabels, ...ofStage?.matchLabels }
  if (name !== undefined)
    return { cluster: { name, labels: selectableLabels({ name, labels }) }, isWanted: true, stage }
  const some = count === undefined ? 'each selected cluster' : plural(count, 'new cluster')
  const cluster = { name: `(${some}${stage ? ` of stage ${stage}` : ''})`, labels }
  return { cluster, isWanted: true, isStandIn: true, stage }
}
