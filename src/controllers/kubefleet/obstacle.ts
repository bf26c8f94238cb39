/** What keeps anything from being decided for a placement, and how long KubeFleet gets to clear it. */
import { Blocked, type Cause, type Reason, type WayOut } from '../../engine/contract/index.ts'
import type { LoadedPlacement } from './placement.ts'

/** How long KubeFleet is given to get from one of its writes to the next. */
const GRACE = 30_000

export interface Obstacle {
  reason: Reason
  cause: Cause
  remedy: WayOut
  /** KubeFleet passes through this state between two of its own writes. */
  mayPass?: boolean
}

export function blockBy(
  { record, isDriven }: LoadedPlacement,
  obstacle: Obstacle,
  now: number,
): Blocked {
  const { reason, cause, remedy, mayPass } = obstacle
  const since = record?.firstSeen?.[reason] ?? (isDriven ? now : 0)
  const until = since + GRACE
  const isWaiting = mayPass && now < until
  return new Blocked(
    {
      verdict: isWaiting ? 'Waiting' : 'Stalled',
      reason,
      causes: [
        cause,
        isWaiting
          ? { type: 'WaitingForKubeFleet', until }
          : { type: 'LeftAsTheyAre', noun: 'bindings' },
      ],
      remedies: [remedy],
      nextDeadline: isWaiting ? until : undefined,
    },
    { fields: { firstSeen: { ...record?.firstSeen, [reason]: since } } },
  )
}
