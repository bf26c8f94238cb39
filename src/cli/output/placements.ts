/** What `headroom status` prints of the objects that a hub has placed in a member. */
import { listSome } from '../../budget/index.ts'
import type { Placement } from '../connect/placed.ts'
import { alignColumns } from './status-table.ts'
import { printable } from './terminal.ts'

const HEADINGS = ['CLUSTER', 'ROLLOUT', 'NAMESPACES', 'OBJECTS']

export function formatPlacements(placements: Placement[]): string {
  const rows = placements.map(({ cluster, rollout, objects }) => [
    cluster,
    `fleetrollout/${rollout}`,
    listSome([...new Set(objects.flatMap(({ namespace }) => namespace ?? []))], String) || '-',
    listSome(
      [...Map.groupBy(objects, ({ kind }) => kind)],
      ([kind, all]) => `${all.length} ${kind}`,
    ) || '-',
  ])
  const remarks = placements.flatMap(({ cluster, remarks }) =>
    remarks.map((remark) => ({ cluster, remark })),
  )
  const lines = Array.from(
    Map.groupBy(remarks, ({ remark }) => remark),
    ([remark, alike]) => `In ${alike.map(({ cluster }) => cluster).join(', ')}, ${remark}.`,
  )
  const heading = "Placed by a hub. For a rollout's verdict, run this with the hub's context."
  return printable([heading, alignColumns([HEADINGS, ...rows]), ...lines].join('\n'))
}
