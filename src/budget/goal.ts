import { type Census, count } from './counts.ts'

/** The work that is left, before floor, ceiling and gates have their say. */
export interface Goal {
  /** Members to add on the revision being rolled out. */
  addCurrent: number
  /** Members to add on the last good revision. */
  addLastGood: number
  /** Outdated members to update in place. */
  update: number
  /** Outdated members to delete. */
  retire: number
}

/** A paused or stopped rollout keeps its capacity and goes no further. */
export function isHeld({ policy, stopped }: Census): boolean {
  return stopped || policy.paused === true
}

export function goalOf(census: Census): Goal {
  return isHeld(census) ? holdingGoal(census) : rollingGoal(census)
}

export function rollingGoal(census: Census): Goal {
  const { policy, partition, floor } = census
  const { target } = policy
  const current = census.current.length
  const outdated = census.outdated.length
  const staying = policy.update === 'on-delete' ? Math.max(partition, outdated) : partition

  // While the new revision does not work, old members make up the floor. They must be kept as well
  // as added, or each would be replaced as soon as it appeared. In place, none is ever replaced.
  const broken = brokenCurrent(census)
  const fallsBack = broken > 0 && policy.update !== 'in-place' && hasOlderGood(census)
  const fallback = fallsBack ? floor - (current - broken) : 0
  const kept = Math.max(0, fallback, Math.min(staying, target - current))

  const surplus = Math.max(0, outdated - kept)
  const short = Math.max(0, kept - outdated)
  const missing = Math.max(0, target - staying - current)
  const update = policy.update === 'in-place' ? Math.min(missing, surplus) : 0
  const addLastGood = hasOlderGood(census) ? short : 0
  return {
    addCurrent: missing - update + (short - addLastGood),
    addLastGood,
    update,
    retire: surplus - update,
  }
}

function holdingGoal(census: Census): Goal {
  const { target, lastGood } = census.policy
  const outdated = census.outdated.length
  // A broken member is worth making up for only if the stand-in would be of another revision.
  const standIns = hasOlderGood(census) ? brokenCurrent(census) : 0
  const short = Math.max(0, target - outdated - census.current.length + standIns)
  return {
    addCurrent: 0,
    addLastGood: lastGood === undefined ? 0 : short,
    update: 0,
    retire: Math.max(0, outdated - target),
  }
}

function hasOlderGood({ policy }: Census): boolean {
  return policy.lastGood !== undefined && policy.lastGood !== policy.revision
}

function brokenCurrent({ current }: Census): number {
  return count(current, ({ state }) => state === 'down' || state === 'failed')
}
