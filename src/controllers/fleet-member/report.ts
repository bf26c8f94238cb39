/** How a cluster reports on a binding: the state and the message that the hub goes by. */
import {
  type Cause,
  findRequestError,
  isWriteError,
  makeStatus,
  type Plan,
  type Route,
  type Site,
  type Status,
  type StatusFormat,
  summarize,
  TRANSIENT_FOR,
} from '../../engine/contract/index.ts'
import type { Freeze } from '../../fleet/freeze.ts'
import {
  type Binding,
  type BindingStatus,
  bindingStatusSchema,
  DRIFTED,
  FROZEN,
  PODS_FAILING,
} from '../../fleet/schema.ts'
import { findServingCondition, type ServingLevel, servingCondition } from '../../fleet/serving.ts'
import { type Condition, findCondition } from '../../kube/conditions.ts'
import { shorten } from '../../kube/errors.ts'
import { parseTime, timestamp } from '../../kube/object.ts'
import { MAX_PAGE_OBJECTS } from '../../kube/page-size.ts'

/**
 * Each pass of the hub reads every binding, so one for each report would cost the square of the fleet.
 * Past this size reports are gathered: for a second for each page of bindings.
 */
const LARGEST_PROMPT_FLEET = 50
/** Trouble that has lasted this long is left to the ticks. */
const POLL_FOR = 600_000
const LONGEST_MESSAGE = 1000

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
  /** The objects that have been edited or deleted, and are left so. */
  drifted?: string
  arePodsFailing?: boolean
}

export function routeToHub({ cluster: { hub }, config }: Site): Route {
  const size = config.clusters.filter((other) => other.hub === hub).length
  const delaySeconds = size > LARGEST_PROMPT_FLEET ? Math.ceil(size / MAX_PAGE_OBJECTS) : 0
  return { on: 'hub', requeues: hub ? [{ cluster: hub, controller: 'fleet', delaySeconds }] : [] }
}

export function reportFrozen(object: string, { reason, until }: Freeze): ClusterReport {
  return { state: 'Progressing', cause: { type: 'LeftWhileFrozen', object, reason, until } }
}

/** The status for a binding. The pass looks again soon if that may change by itself. */
export function report(
  { metadata: { generation }, status: stored }: Binding,
  { state, cause, serving, drifted, arePodsFailing }: ClusterReport & { serving: ServingLevel },
  now: number,
): Pick<Plan, 'status' | 'fields' | 'poll'> {
  const since = findEntryTime(stored, generation, state, now)
  const dated = state === 'Healthy' ? (findHealthyDate(stored, generation) ?? since) : undefined
  const edited = {
    type: DRIFTED,
    status: 'True',
    reason: 'Edited',
    message: drifted,
    observedGeneration: generation,
  }
  return {
    status: makeStatus({ verdict: VERDICTS[state], reason: state, causes: cause ? [cause] : [] }),
    fields: {
      relapses: countRelapses(stored, generation, arePodsFailing ? since : undefined),
      conditions: [
        servingCondition(serving, generation, dated),
        ...(drifted ? [edited] : []),
        ...(arePodsFailing ? [{ type: PODS_FAILING, status: 'True', reason: PODS_FAILING }] : []),
        ...frozenCondition(stored, cause),
      ],
    },
    poll:
      VERDICTS[state] === 'Progressing' &&
      cause?.type !== 'LeftWhileFrozen' &&
      now < (parseTime(since) ?? 0) + POLL_FOR,
  }
}

/** `failingSince` is the start of the present spell of trouble, if pods are crashing in it. */
function countRelapses(
  stored: BindingStatus | undefined,
  generation: number | undefined,
  failingSince: string | undefined,
): BindingStatus['relapses'] | null {
  if (stored?.healthyGeneration !== generation) return null
  const { count = 0, since } = stored?.relapses ?? {}
  return failingSince && failingSince !== since
    ? { count: count + 1, since: failingSince }
    : undefined
}

/** It turns false and stays, since the hub starts the progress deadline again from that moment. */
function frozenCondition(stored: BindingStatus | undefined, cause: Cause | undefined): Condition[] {
  if (cause?.type === 'LeftWhileFrozen')
    return [{ type: FROZEN, status: 'True', reason: 'Frozen', message: cause.reason }]
  const wasFrozen = findCondition(stored?.conditions, FROZEN) !== undefined
  return wasFrozen ? [{ type: FROZEN, status: 'False', reason: 'Thawed' }] : []
}

export const STATUS_FORMAT: StatusFormat = {
  replacedConditions: [DRIFTED, PODS_FAILING],
  baseFields({ metadata: { generation }, status: stored }, status, now) {
    const state = toBindingState(status)
    const [cause] = status.causes
    return {
      healthyGeneration: state === 'Healthy' ? generation : undefined,
      state,
      since: findEntryTime(bindingStatusSchema.optional().parse(stored), generation, state, now),
      message: cause ? shorten(summarize({ causes: [cause] }), LONGEST_MESSAGE) : null,
      occupant: cause?.type === 'Occupied' ? { needs: cause.needs, serving: cause.serving } : null,
    }
  },
}

/** A write that keeps failing replaces a healthy cluster's state, which must not date it anew each pass. */
function findHealthyDate(
  stored: BindingStatus | undefined,
  generation: number | undefined,
): string | undefined {
  const error = findRequestError(stored?.conditions)
  const date = findServingCondition(stored, generation)?.lastUpdateTime
  return error && isWriteError(error) && date ? date : undefined
}

/** When the binding entered this state. Soaks and timeouts run from there. */
function findEntryTime(
  before: BindingStatus | undefined,
  generation: number | undefined,
  state: BindingState,
  now: number,
): string {
  const isSame =
    before?.state === state && (before.observedGeneration === generation || state === 'Unreachable')
  // A cluster that was healthy before a short outage and is healthy after it has been so throughout.
  const wasBrief =
    before?.state === 'Unreachable' && now < (parseTime(before.since) ?? 0) + TRANSIENT_FOR
  const resumed =
    wasBrief && state === 'Healthy' && findServingCondition(before, generation)?.lastUpdateTime
  // Rounded up, so that no soak or timeout is cut short.
  return (isSame && before.since) || resumed || timestamp(now + 999)
}

/** The engine may have put an error's reason in the place of the cluster's own. */
function toBindingState({ reason, causes }: Status): BindingState {
  const isDoing = (type: Cause['type']): boolean => causes.some((cause) => cause.type === type)
  if (reason in VERDICTS) return reason as OwnState
  if (reason === 'Unreachable' || reason === 'ReadFailed') return 'Unreachable'
  // The release runs whether or not what it replaced can be deleted.
  if (isDoing('Pruning')) return 'Healthy'
  // Only a refusal is the release's failure. Any other error may pass.
  const isRefused = reason === 'WriteRefused' || reason === 'ReadRefused'
  return isRefused && !isDoing('Removing') ? 'Failed' : 'Progressing'
}
