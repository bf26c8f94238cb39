/** Chooses the clusters that a diff covers, and says whether it had to guess at them. It is pure. */
import { plural } from '../../engine/contract/index.ts'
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
}

/** `bindings` are those of every rollout. Throws if the scope names a cluster that there is no sign of. */
export function findPlacements(
  rollout: string,
  stored: StoredRollout | undefined,
  { spec, settings }: Target,
  bindings: readonly Binding[],
  { clusters, stage, cluster }: Scope,
): { placements: Placement[]; isGuess: boolean } {
  const own = bindings.filter((binding) => binding.spec.rollout === rollout)
  const known = clusters ?? recallClusters(bindings)
  // The hub has judged by the present labels, but only for the selection that it has seen.
  const isSameSelection = !settings.some((field) => SELECTING.includes(field))
  const status = isSameSelection && !clusters ? readCurrentStatus(stored) : undefined
  const placed = placeRelease(rollout, spec, known, own, { keepsLeaving: status !== undefined })
  const gaps = clusters ? [] : countUnknown(spec, status, placed, settings)
  const standIns = gaps.flatMap((gap) =>
    gap.count === undefined || gap.count > 0 ? standIn(spec, gap) : [],
  )
  const isGuess = !clusters && (!status || gaps.length > 0)

  if (cluster === undefined) {
    const all = [...placed, ...standIns]
    return { placements: all.filter((one) => stage === undefined || one.stage === stage), isGuess }
  }
  if (known.some(({ name }) => name === cluster))
    return { placements: placed.filter((one) => one.cluster.name === cluster), isGuess }
  const [only, another] = standIns
  if (only && !another) {
    const named = { ...only, isStandIn: false, cluster: { ...only.cluster, name: cluster } }
    return { placements: [named], isGuess }
  }
  const names = known.map(({ name }) => name).sort()
  const hint = clusters ? '' : '; for one that no rollout has reached, give --config'
  throw rejected(`there is no cluster "${cluster}" among: ${names.join(', ') || '(none)'}${hint}`)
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

/** It is taken to have just the labels that select it. */
function standIn({ clusterSelector, strategy }: FleetSpec, { stage, count }: Gap): Placement {
  const ofStage = strategy.stages?.find(({ name }) => name === stage)?.clusterSelector
  const labels = { ...clusterSelector?.matchLabels, ...ofStage?.matchLabels }
  const some = count === undefined ? 'each selected cluster' : plural(count, 'new cluster')
  const name = `(${some}${stage ? ` of stage ${stage}` : ''})`
  return { cluster: { name, labels }, isWanted: true, isStandIn: true, stage }
}
