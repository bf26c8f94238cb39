/** Kubernetes' status conditions. */
import * as z from 'zod'
import { timestamp } from './object.ts'

export const conditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: z.string().nullish(),
  lastUpdateTime: z.string().nullish(),
})
export type Condition = z.infer<typeof conditionSchema>

export function findCondition<C extends { type: string }>(
  conditions: readonly C[] | null | undefined,
  type: string,
): C | undefined {
  return conditions?.find((condition) => condition.type === type)
}

/** Dates each condition: now if its status changed, and as before if not. */
export function withTransitionTimes(
  next: readonly Condition[],
  previous: readonly Condition[] | null | undefined,
  now: number,
): Condition[] {
  return next.map((condition) => {
    const before = findCondition(previous, condition.type)
    const since = before?.status === condition.status ? before.lastTransitionTime : undefined
    return { ...condition, lastTransitionTime: since ?? timestamp(now) }
  })
}
