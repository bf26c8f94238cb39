/** Turns a policy's counts and percentages into whole numbers. All rounding happens here. */
import type { Amount, BudgetCause, Policy } from './types.ts'

/** A policy's amounts as whole numbers. */
export interface Limits {
  maxUnavailable: number
  maxSurge: number
  partition: number
  maxStarting: number
  /** Whether a higher `maxSurge` would make any room. */
  canSurge: boolean
  /** Where these differ from what was asked for. */
  notes: BudgetCause[]
}

/**
 * Rounds once, before any write-off. With a target of 10, `maxUnavailable: 15%` is 2 under the
 * rule `up`. Under `down-when-surging` it is 1 if there is a surge and 2 if there is none.
 */
export function resolveLimits(policy: Policy, canSurge: boolean): Limits {
  const { target, noun = 'member' } = policy
  const askedSurge = scale(policy.maxSurge ?? 0, target, Math.ceil)
  const maxSurge = canSurge ? askedSurge : 0
  const round = policy.rounding === 'down-when-surging' && maxSurge > 0 ? Math.floor : Math.ceil
  const askedUnavailable = scale(policy.maxUnavailable, target, round)
  const hasNoRoom =
    policy.zeroCountsAsOne !== false && target > 0 && askedUnavailable + maxSurge === 0
  return {
    maxUnavailable: hasNoRoom ? 1 : askedUnavailable,
    maxSurge,
    canSurge,
    partition: resolvePartition(policy.partition ?? 0, target),
    maxStarting: scale(policy.maxStarting ?? Infinity, target, Math.ceil),
    notes: hasNoRoom ? [{ type: 'ZeroCountsAsOne', noun, askedForSurge: askedSurge > 0 }] : [],
  }
}

/** How many members a partition leaves to be updated. */
export function updateQuota(target: number, partition: Amount): number {
  return target - resolvePartition(partition, target)
}

/** An amount as a count, where a percentage of the total rounds up. */
export function scaleAmount(amount: Amount, total: number): number {
  return scale(amount, total, Math.ceil)
}

/** A percentage under 100 always lets one member through, however it rounds. */
function resolvePartition(partition: Amount, target: number): number {
  const held = Math.min(scale(partition, target, Math.ceil), target)
  const isPartial = typeof partition === 'string' && Number.parseInt(partition, 10) < 100
  return isPartial && target > 1 && held === target ? target - 1 : held
}

function scale(amount: Amount, total: number, round: (value: number) => number): number {
  return typeof amount === 'number' ? amount : round((Number.parseInt(amount, 10) * total) / 100)
}

/** The amount that allows the fewest members, when percentages of the target round up. */
export function strictestAmount(amounts: readonly Amount[], target: number): Amount | undefined {
  return amounts.toSorted((a, b) => scale(a, target, Math.ceil) - scale(b, target, Math.ceil))[0]
}
