/** How a cluster reports on a binding: the state and the message that the hub goes by. */
import {
  type Cause,
  makeStatus,
  type Plan,
  type Route,
  type Site,
  type Status,
  type StatusFormat,
  summarize,
} from '../../engine/contract/index.ts'
import { freshStatus } from '../../fleet/bindings.ts'
import { type Binding, type BindingStatus, bindingStatusSchema } from '../../fleet/schema.ts'
import { shorten } from '../../kube/errors.ts'
import { parseTime, timestamp } from '../../kube/object.ts'

/** Each requeue makes the hub read every binding, so a larger fleet leaves it to its own polling. */
const LARGEST_REQUEUEING_FLEET = 50
/** Trouble that has lasted this long is left to the ticks. */
const POLL_FOR = 600_000
const LONGEST_MESSAGE = 500

type BindingState = NonNullable<BindingStatus['state']>
type OwnState = Exclude<BindingState, 'Unreachable'>

const VERDICTS: Record<OwnState, Status['verdict']> = {
  Healthy: 'Complete',
  Progressing: 'Progressing',
  Down: 'Progressing',
  Occupied: 'Waiting',
  Failed: 'Failed',
}

export interface ClusterReport {
  state: OwnState
  cause?: Cause
}

export function routeToHub({ cluster: { hub }, config }: Site): Route {
  const size = config.clusters.filter((other) => other.hub === hub).length
  return {
    on: 'hub',
    requeues:
      hub && size <= LARGEST_REQUEUEING_FLEET ? [{ cluster: hub, controller: 'fleet' }] : [],
  }
}

/** The status for a binding. The pass looks again soon if that may change by itself. */
export function report(
  binding: Binding,
  { state, cause }: ClusterReport,
  now: number,
): Pick<Plan, 'status' | 'poll'> {
  const before = freshStatus(binding)
  const since = (before?.state === state && parseTime(before.since)) || now
  return {
    status: makeStatus({ verdict: VERDICTS[state], reason: state, causes: cause ? [cause] : [] }),
    poll: VERDICTS[state] === 'Progressing' && now < since + POLL_FOR,
  }
}

export const STATUS_FORMAT: StatusFormat = {
  baseFields({ metadata: { generation }, status: stored }, status, now) {
    const before = bindingStatusSchema.parse(stored ?? {})
    const state = toBindingState(status)
    const isSame =
      before.state === state &&
      (before.observedGeneration === generation || state === 'Unreachable')
    const [cause] = status.causes
    return {
      healthyGeneration: state === 'Healthy' ? generation : undefined,
      state,
      // Rounded up, so that no soak or timeout is cut short.
      since: (isSame && before.since) || timestamp(now + 999),
      message: cause ? shorten(summarize({ causes: [cause] }), LONGEST_MESSAGE) : null,
      occupant: cause?.type === 'Occupied' ? { needs: cause.needs, serving: cause.serving } : null,
    }
  },
}

/** The engine may have put an error's reason in the place of the cluster's own. */
function toBindingState({ reason, verdict, causes }: Status): BindingState {
  if (reason === 'Unreachable' || reason in VERDICTS) return reason as BindingState
  if (verdict !== 'Stalled' || causes.some(({ type }) => type === 'Removing')) return 'Progressing'
  return causes.some(({ type }) => type === 'Pruning') ? 'Healthy' : 'Failed'
}
