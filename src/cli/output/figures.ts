/** Tells a rollout's real figures from those that could not be worked out, which its JSON gives as 0. */
import type { Rollout } from '../../protocol/api.ts'

export function areKnown({ unknownFigures = [] }: Rollout, ...figures: (keyof Rollout)[]): boolean {
  return !figures.some((figure) => unknownFigures.includes(figure))
}
