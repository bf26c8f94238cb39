/** What the reading commands print: one of Headroom's rollouts, or a stock object in the same shape. */
import type { Rollout } from '../../protocol/api.ts'
import type { StockRollout } from '../../stock/index.ts'

export type Listed = Rollout | StockRollout

export interface Listing<T extends Listed = Listed> {
  rollouts: T[]
  /** What could not be read. */
  problems: string[]
}

/** It does not move until somebody acts. */
export function needsPerson({ verdict }: Listed): boolean {
  return verdict === 'Failed' || verdict === 'Stalled' || verdict === 'Paused'
}
