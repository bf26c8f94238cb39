import type { Amount, Policy } from './types.ts'

/** A policy's amounts as whole numbers. */
export interface Limits {
  maxUnavailable: number
  maxSurge: number
  partition: number
  maxStarting: number
  notes: string[]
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
  const hasNoRoom = target > 0 && askedUnavailable + maxSurge === 0

  const notes: string[] = []
  if (hasNoRoom) {
    const cause = askedSurge > 0 ? `No ${noun} can be added, so maxSurge is 0` : 'maxSurge is 0'
    notes.push(`${cause}; maxUnavailable is 0 too, and counts as 1 so that there is room to move.`)
  }
  return {
    maxUnavailable: hasNoRoom ? 1 : askedUnavailable,
    maxSurge,
    partition: resolvePartition(policy.partition ?? 0, target),
    maxStarting: scale(policy.maxStarting ?? Infinity, target, Math.ceil),
    notes,
  }
}

/** How many members a partition leaves to be updated. */
export function updateQuota(target: number, partition: Amount): number {
  return target - resolvePartition(partition, target)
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
