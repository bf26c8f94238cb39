/** The picture of a rollout's budget: its members in a row, with marks at the floor and the ceiling. */
import type { Rollout } from '../../../../protocol/api.ts'
import { readFigure } from '../../../figures.ts'
import type { Tone } from './condition.ts'

/** Available members come first, so that the floor's mark shows whether there are enough. */
const LOOKS = {
  updated: 'complete',
  outdated: 'outdated',
  unwanted: 'outdated',
  soaking: 'waiting',
  starting: 'moving',
  unknown: 'unknown',
  down: 'stuck',
  failed: 'stuck',
  leaving: 'outdated',
} as const satisfies Record<string, Tone>

export interface Gauge {
  /** Members that are drawn alike, side by side. */
  runs: { name: string; tone: Tone; count: number }[]
  /** How many members the whole row stands for. */
  scale: number
  floor?: number
  ceiling?: number
  /** As in "4 of 10 updated · 6 available". */
  caption: string
}

/** Undefined if there is nothing to draw. A figure that is unknown is left out. */
export function measureGauge(rollout: Rollout): Gauge | undefined {
  const [floor, ceiling, target, available] = (
    ['floor', 'ceiling', 'target', 'available'] as const
  ).map((name) => readFigure(rollout, name))
  const rows = Object.groupBy(rollout.tally, ({ standing, state }) =>
    state !== 'available' ? state : standing === 'current' ? 'updated' : standing,
  )
  const runs = Object.entries(LOOKS).flatMap(([look, tone]) => {
    const count = rows[look as keyof typeof LOOKS]?.reduce((sum, row) => sum + row.count, 0)
    return count ? { name: look === 'updated' ? 'updated and available' : look, tone, count } : []
  })
  const scale = Math.max(
    runs.reduce((sum, { count }) => sum + count, 0),
    ceiling ?? 0,
  )
  const caption = [
    rollout.updated !== undefined &&
      target !== undefined &&
      `${rollout.updated} of ${target} updated`,
    available !== undefined && `${available} available`,
  ]
  return scale > 0
    ? { runs, scale, floor, ceiling, caption: caption.filter(Boolean).join(' · ') }
    : undefined
}
