/** Tells a rollout's real figures from those that could not be worked out, which its JSON gives as 0. */
import type { Listed } from './listed.ts'

export function areKnown({ unknownFigures = [] }: Listed, ...figures: (keyof Listed)[]): boolean {
  return !figures.some((figure) => unknownFigures.includes(figure))
}
