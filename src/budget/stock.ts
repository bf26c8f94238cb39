/**
 * The floor and ceiling that Kubernetes' own controllers work to. Each rounds in its own way, and
 * none of them as {@link resolveLimits} does, so each has a function here.
 */
import type { Amount, Figures } from './types.ts'

/** A limit that the controller does not have is absent. */
export type StockLimits = Pick<Figures, 'target'> &
  Partial<Pick<Figures, 'maxUnavailable' | 'maxSurge' | 'partition' | 'floor' | 'ceiling'>>

export interface RollingUpdate {
  maxUnavailable?: Amount
  maxSurge?: Amount
  partition?: number
}

/**
 * The surge rounds up and the unavailability down: at 25% each, 10 replicas have a floor of 8 and
 * a ceiling of 13. `Recreate` takes every pod down before it starts one.
 */
export function deploymentLimits(target: number, update: RollingUpdate | 'Recreate'): StockLimits {
  if (update === 'Recreate') return bound(target, target, 0)
  const surge = Math.ceil(scale(update.maxSurge ?? '25%', target))
  const unavailable = Math.floor(scale(update.maxUnavailable ?? '25%', target))
  return bound(target, surge + unavailable === 0 ? 1 : unavailable, surge)
}

/** It never surges. The unavailability rounds down, but is at least 1. */
export function statefulSetLimits(target: number, update: RollingUpdate | 'OnDelete'): StockLimits {
  if (update === 'OnDelete') return bound(target, 0, 0)
  const unavailable = Math.max(1, Math.floor(scale(update.maxUnavailable ?? 1, target)))
  return { ...bound(target, unavailable, 0), partition: Math.min(update.partition ?? 0, target) }
}

/** The target is the number of nodes that should run a pod. Both limits round up. */
export function daemonSetLimits(target: number, update: RollingUpdate | 'OnDelete'): StockLimits {
  if (update === 'OnDelete') return bound(target, 0, 0)
  const surge = Math.ceil(scale(update.maxSurge ?? 0, target))
  const unavailable = Math.ceil(scale(update.maxUnavailable ?? 1, target))
  return bound(target, surge + unavailable === 0 ? 1 : unavailable, surge)
}

/**
 * The ceiling is how many pods the Job should be running now: its parallelism, or the completions
 * that are left. Without `completions`, no pod is started once one has succeeded.
 */
export function jobLimits(job: {
  completions?: number
  parallelism: number
  succeeded: number
  active: number
}): StockLimits {
  const { completions, parallelism, succeeded, active } = job
  if (completions === undefined)
    return { target: Math.max(parallelism, 1), ceiling: succeeded > 0 ? active : parallelism }
  return {
    target: completions,
    ceiling: Math.max(0, Math.min(parallelism, completions - succeeded)),
  }
}

/** A PodDisruptionBudget's percentages both round up, of the pods that it expects. */
export function disruptionLimits(
  expected: number,
  { minAvailable, maxUnavailable }: { minAvailable?: Amount; maxUnavailable?: Amount },
): StockLimits & Pick<Figures, 'floor'> {
  const floor =
    maxUnavailable === undefined
      ? Math.ceil(scale(minAvailable ?? 0, expected))
      : Math.max(0, expected - Math.ceil(scale(maxUnavailable, expected)))
  return { target: expected, floor, maxUnavailable: Math.max(0, expected - floor) }
}

/** How many members may be taken down, and how many added. */
export function measureRoom(
  { floor = Infinity, ceiling = 0 }: StockLimits,
  { available, total }: Pick<Figures, 'available' | 'total'>,
): Figures['room'] {
  return { down: Math.max(0, available - floor), up: Math.max(0, ceiling - total) }
}

function bound(target: number, unavailable: number, maxSurge: number): StockLimits {
  const maxUnavailable = Math.min(unavailable, target)
  const [floor, ceiling] = [target - maxUnavailable, target + maxSurge]
  return { target, maxUnavailable, maxSurge, partition: 0, floor, ceiling }
}

function scale(amount: Amount, total: number): number {
  return typeof amount === 'number' ? amount : (Number.parseInt(amount, 10) * total) / 100
}
