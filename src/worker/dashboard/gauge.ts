/** The picture of a rollout's budget: its members in a row, with marks at the floor and the ceiling. */
import { html } from 'hono/html'
import type { Rollout } from '../../protocol/api.ts'
import type { Markup } from './markup.ts'

/** Available members come first, so that the floor's mark shows whether there are enough. */
const ORDER = [
  'updated',
  'outdated',
  'unwanted',
  'soaking',
  'starting',
  'unknown',
  'down',
  'failed',
  'leaving',
] as const

/** With more members than this, they are drawn as bars and not one by one. */
const MOST_CELLS = 50

/** Members that are drawn alike, side by side. `free` is the room left under the ceiling. */
interface Run {
  look: (typeof ORDER)[number] | 'free'
  count: number
}

/** It is SVG because the page's Content-Security-Policy forbids the style attributes that HTML would need. */
export function renderGauge({ tally, floor, ceiling, available, total }: Rollout): Markup {
  const runs = countRuns(tally)
  const members = runs.reduce((sum, { count }) => sum + count, 0)
  const scale = Math.max(members, ceiling, 1)
  const percent = (count: number): string => `${((count / scale) * 100).toFixed(2)}%`
  const row: Run[] = [...runs, { look: 'free', count: scale - members }]
  const cells = row.flatMap(({ look, count }) =>
    scale > MOST_CELLS
      ? { look, count }
      : Array.from({ length: count }, () => ({ look, count: 1 })),
  )
  let drawn = 0
  const bars = cells.map(({ look, count }) => {
    drawn += count
    return html`<rect class="${look}" x="${percent(drawn - count)}" width="${percent(count)}" y="18" height="24" rx="4"/>`
  })
  const mark = (name: string, count: number, beside: number, anchor: string): Markup =>
    html`<g class="${name}"><line x1="${percent(count)}" x2="${percent(count)}" y1="${beside - 10}" y2="${beside + 34}"/>
      <text x="${percent(count)}" y="${name === 'floor' ? 56 : 12}" dx="${anchor === 'end' ? -6 : 6}" text-anchor="${anchor}">${name} ${count}</text></g>`
  const side = (count: number): string => (count < scale / 3 ? 'start' : 'end')

  return html`<figure class="gauge">
  <svg width="100%" height="60" role="img" aria-label="${available} available, floor ${floor}; ${total} in all, ceiling ${ceiling}">
    ${bars}${mark('floor', floor, 24, side(floor))}${mark('ceiling', ceiling, 12, side(ceiling))}
  </svg>
  <figcaption>${runs.map(({ look, count }) => html`<span class="${look}"><b>${count}</b> ${look}</span>`)}</figcaption>
</figure>`
}

function countRuns(tally: Rollout['tally']): Run[] {
  const rows = Object.groupBy(tally, ({ standing, state }) => {
    if (state !== 'available') return state
    return standing === 'current' ? 'updated' : standing
  })
  return ORDER.flatMap((look) => {
    const count = rows[look]?.reduce((sum, row) => sum + row.count, 0)
    return count ? { look, count } : []
  })
}
