/** The picture of a rollout's budget: its members in a row, with marks at the floor and the ceiling. */
import { html } from 'hono/html'
import type { Rollout } from '../../protocol/api.ts'
import { type FigureName, readFigure } from '../figures.ts'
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

/**
 * Gives nothing if there is nothing to draw, and leaves out any figure that is unknown. It is SVG
 * because the page's Content-Security-Policy forbids the style attributes that HTML would need.
 */
export function renderGauge(rollout: Rollout): Markup | undefined {
  const [floor, ceiling] = [readFigure(rollout, 'floor'), readFigure(rollout, 'ceiling')]
  const runs = countRuns(rollout.tally)
  const members = runs.reduce((sum, { count }) => sum + count, 0)
  const scale = Math.max(members, ceiling ?? 0)
  if (scale === 0) return undefined

  return html`<figure class="gauge">
  <svg width="100%" height="60" role="img" aria-label="${describeFigures(rollout)}">
    ${renderBars([...runs, { look: 'free', count: scale - members }], scale)}
    ${floor !== undefined && renderMark('floor', floor, scale)}
    ${ceiling !== undefined && renderMark('ceiling', ceiling, scale)}
  </svg>
  <figcaption>${runs.map(({ look, count }) => html`<span class="${look}"><b>${count}</b> ${look}</span>`)}</figcaption>
</figure>`
}

/** The gauge in words, for a screen reader: "3 available, floor 3; 4 in all, ceiling 5". */
function describeFigures(rollout: Rollout): string {
  const { available, floor, total, ceiling } = rollout
  const keep = (figure: FigureName, words: string): string[] =>
    readFigure(rollout, figure) === undefined ? [] : [words]
  const halves = [
    [...keep('available', `${available} available`), ...keep('floor', `floor ${floor}`)],
    [...keep('total', `${total} in all`), ...keep('ceiling', `ceiling ${ceiling}`)],
  ]
  const said = halves.filter((half) => half.length > 0).map((half) => half.join(', '))
  return said.join('; ') || 'Members by state'
}

function renderBars(runs: Run[], scale: number): Markup[] {
  const bars = runs.flatMap(({ look, count }) =>
    scale > MOST_CELLS
      ? { look, count }
      : Array.from({ length: count }, () => ({ look, count: 1 })),
  )
  let drawn = 0
  return bars.map(({ look, count }) => {
    const x = formatPercent(drawn, scale)
    drawn += count
    return html`<rect class="${look}" x="${x}" width="${formatPercent(count, scale)}" y="18" height="24" rx="4"/>`
  })
}

/** A line across the row. The floor's label goes below the row, and the ceiling's above it. */
function renderMark(name: 'floor' | 'ceiling', count: number, scale: number): Markup {
  const x = formatPercent(count, scale)
  const { top, labelY } = name === 'floor' ? { top: 14, labelY: 56 } : { top: 2, labelY: 12 }
  // Near the left edge there is room for the label only on the right of the line.
  const { anchor, dx } = count < scale / 3 ? { anchor: 'start', dx: 6 } : { anchor: 'end', dx: -6 }
  return html`<g class="${name}"><line x1="${x}" x2="${x}" y1="${top}" y2="${top + 44}"/>
      <text x="${x}" y="${labelY}" dx="${dx}" text-anchor="${anchor}">${name} ${count}</text></g>`
}

function formatPercent(count: number, scale: number): string {
  return `${((count / scale) * 100).toFixed(2)}%`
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
