/** A diff in a few lines of plain text. */
import { listSome } from '../../engine/contract/index.ts'
import { ACTIONS } from './changes.ts'
import type { ClusterComparison } from './compare.ts'
import { describeChange, findEffect } from './groups.ts'

const MOST_OBJECTS = 5
const MOST_CLUSTERS = 10
const MOST_LINES = 20

const EFFECTS = {
  add: ['added to the rollout'],
  remove: ['removed from the rollout'],
  update: [],
  none: [],
}

/** As in `eu, us: update Deployment shop/web; delete ConfigMap shop/old`. */
export function summarizeClusters(clusters: readonly ClusterComparison[]): string[] {
  return listByText(clusters, (cluster) => {
    const actions = ACTIONS.flatMap((action) => {
      const changes = cluster.changes.filter((change) => change.action === action)
      return changes.length > 0
        ? `${action} ${listSome(changes, describeChange, ', ', MOST_OBJECTS)}`
        : []
    })
    const refusal = cluster.problems.length > 0 ? ['would not take this release'] : []
    return [[...refusal, ...EFFECTS[findEffect(cluster)], ...actions].join('; ') || 'no changes']
  })
}

/** A line for each text, after the names of the clusters that it holds for. */
export function listByText(
  clusters: readonly ClusterComparison[],
  listTexts: (cluster: ClusterComparison) => string[],
): string[] {
  const all = clusters.flatMap((one) => listTexts(one).map((text) => ({ text, ...one.cluster })))
  const lines = Array.from(
    Map.groupBy(all, ({ text }) => text),
    ([text, some]) => `${listSome(some, ({ name }) => name, ', ', MOST_CLUSTERS)}: ${text}`,
  )
  const more = lines.length - MOST_LINES
  return more > 0 ? [...lines.slice(0, MOST_LINES), `and ${more} more such lines`] : lines
}
