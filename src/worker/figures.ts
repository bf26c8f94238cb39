/** Reads a rollout's figures for the metrics and the dashboard, so that neither shows a false 0. */
import type { Rollout } from '../protocol/api.ts'

export type FigureName = 'target' | 'floor' | 'ceiling' | 'available' | 'total'

/** Undefined if the figure could not be worked out. The JSON gives it as 0 then, which means nothing. */
export function readFigure(rollout: Rollout, name: FigureName): number | undefined {
  return rollout.unknownFigures?.includes(name) ? undefined : rollout[name]
}
