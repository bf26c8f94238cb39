/** The table that `headroom status` prints: a row for each rollout, the stuck ones first. */

import { areKnown } from './figures.ts'
import { describeHolders } from './holders.ts'
import type { Listed } from './listed.ts'
import { printable } from './terminal.ts'

const URGENCY: Listed['verdict'][] = [
  'Failed',
  'Stalled',
  'Waiting',
  'Progressing',
  'Paused',
  'Complete',
]
const HEADINGS = ['CLUSTER', 'NAMESPACE', 'ROLLOUT', 'PROGRESS', 'AVAILABLE', 'VERDICT', 'REASON']
const BAR_WIDTH = 20

export function formatStatusTable(rollouts: Listed[]): string {
  const rows = rollouts
    .toSorted((a, b) => URGENCY.indexOf(a.verdict) - URGENCY.indexOf(b.verdict))
    .map((rollout) => [
      rollout.cluster,
      rollout.namespace ?? '-',
      `${rollout.kind.toLowerCase()}/${rollout.name}`,
      areKnown(rollout, 'target', 'available', 'tally') ? drawProgress(rollout) : '-',
      formatAvailable(rollout),
      rollout.observed && rollout.controller !== 'stock'
        ? `${rollout.verdict} (observed)`
        : rollout.verdict,
      rollout.reason === rollout.verdict ? '' : rollout.reason,
    ])
  return printable(alignColumns([HEADINGS, ...rows]))
}

/** Under the table, the gravest cause of each, since few readers know a stock reason by its name. */
export function formatStuckTable(rollouts: Listed[]): string {
  const causes = rollouts.flatMap(({ cluster, kind, namespace, name, holders }) => {
    const object = `${kind.toLowerCase()}/${name}${namespace ? ` -n ${namespace}` : ''}`
    const [cause] = describeHolders(holders, Date.now())
    return cause ? { cluster, line: `${object}: ${cause}` } : []
  })
  const isOneCluster = causes.every(({ cluster }) => cluster === causes[0]?.cluster)
  const lines = Array.from(
    Map.groupBy(causes, ({ line }) => line),
    ([line, alike]) =>
      isOneCluster ? line : `In ${alike.map(({ cluster }) => cluster).join(', ')}, ${line}`,
  )
  const hint = 'For the ways out: headroom explain KIND/NAME -n NAMESPACE'
  return `${formatStatusTable(rollouts)}\n\n${printable(lines.join('\n'))}\n\n${hint}`
}

function formatAvailable(rollout: Listed): string {
  const available = areKnown(rollout, 'available') ? String(rollout.available) : '-'
  return areKnown(rollout, 'floor') ? `${available} (floor ${rollout.floor})` : available
}

/**
 * A bar that is solid for members that are available on the new revision, and shaded for the others
 * on it. The number is kubectl's UPDATED, which counts any such pod, but only a cluster or a sandbox that is well.
 */
function drawProgress({ controller, tally, target, updated }: Listed): string {
  const current = tally.filter(({ standing }) => standing === 'current')
  const all = current.reduce((sum, { count }) => sum + count, 0)
  const done = current.find(({ state }) => state === 'available')?.count ?? 0
  const shown = controller === 'cloneset' || controller === 'stock' ? (updated ?? all) : done
  const cells = (count: number): number =>
    target === 0 ? 0 : Math.floor((Math.min(count, target) * BAR_WIDTH) / target)
  return `${'█'.repeat(cells(done)).padEnd(cells(all), '▒').padEnd(BAR_WIDTH, '·')} ${shown}/${target}`
}

/** The first row holds the headings. */
export function alignColumns(rows: string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  )
  const pad = (cell: string, column: number): string => cell.padEnd((widths[column] ?? 0) + 2)
  return rows.map((row) => row.map(pad).join('').trimEnd()).join('\n')
}
