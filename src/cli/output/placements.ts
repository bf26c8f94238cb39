/** What `headroom status` prints of the objects that a hub has placed in a member. */
import type { Placement } from '../connect/placed.ts'
import { alignColumns } from './status-table.ts'
import { printable } from './terminal.ts'

const HEADINGS = ['CLUSTER', 'ROLLOUT', 'PLACED']

export function formatPlacements(placements: Placement[]): string {
  const rows = placements.map((one) => [one.cluster, `fleetrollout/${one.rollout}`, one.placed])
  const remarks = placements.flatMap(({ cluster, remarks }) =>
    remarks.map((remark) => ({ cluster, remark })),
  )
  const lines = Array.from(
    Map.groupBy(remarks, ({ remark }) => remark),
    ([remark, alike]) => `In ${alike.map(({ cluster }) => cluster).join(', ')}, ${remark}.`,
  )
  const heading = "Placed by a hub. For a rollout's verdict, ask the hub."
  return printable([heading, alignColumns([HEADINGS, ...rows]), ...lines].join('\n'))
}
