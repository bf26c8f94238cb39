/** The grid of rollouts by clusters. In a large fleet, clusters that are alike share a column. */
import type { Cell } from './cells.ts'
import type { Cluster } from './clusters.ts'
import { findWorst, needsAttention, rank } from './condition.ts'
import type { Selection } from './filter.ts'
import { identify } from './records.ts'
import { compareNames, group, type Some } from './words.ts'
import type { Entry } from './world.ts'

/** A rollout, and its namesakes in other clusters. */
export interface Row {
  key: string
  /** The most pressing first. */
  entries: Some<Entry>
  cells: Map<string, { cell: Cell; entry: Entry }>
}

/** With more clusters than this, those that are alike are merged. */
export const MOST_COLUMNS = 8

export function buildGrid({ entries, clusters }: Selection): {
  rows: Row[]
  columns: Some<Cluster>[]
} {
  // Two hubs may each have a FleetRollout of one name, and those have nothing to do with each other.
  const keyOf = ({ rollout, path }: Entry): string => (rollout.clusters ? path : identify(rollout))
  const rows = group(entries, keyOf).map((own) => ({
    key: keyOf(own[0]),
    entries: own,
    cells: new Map(
      own.flatMap((entry) => entry.cells.map((cell) => [cell.cluster, { cell, entry }])),
    ),
  }))
  if (clusters.length <= MOST_COLUMNS) return { rows, columns: clusters.map((one) => [one]) }

  const listCells = ({ name }: Cluster): (Cell | undefined)[] =>
    rows.map(({ cells }) => cells.get(name)?.cell)
  const alike = group(clusters, (cluster) => [
    // A first round of reads takes a while, and must not split every column in two meanwhile.
    cluster.health === 'reading' ? 'ok' : cluster.health,
    listCells(cluster).map((cell) => cell && [cell.label, cell.revision, cell.member?.stage]),
  ])
  const ranked = alike.map((column) => {
    const conditions = [column[0], ...listCells(column[0])].filter((one) => one !== undefined)
    const worst = findWorst(
      conditions.filter((one) => needsAttention(one) || one.tone === 'moving'),
    )
    return { column, urgency: rank(worst ?? { tone: 'complete' }) }
  })
  ranked.sort((a, b) => a.urgency - b.urgency || compareNames(a.column[0].name, b.column[0].name))
  return { rows, columns: ranked.map(({ column }) => column) }
}
