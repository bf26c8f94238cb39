import type { Action, Plan, Site } from '../../engine/contract/controller.ts'
import { statusChange } from '../../engine/status/conditions.ts'
import { freshStatus } from '../../fleet/bindings.ts'
import { BINDINGS, type Binding, type BindingStatus } from '../../fleet/schema.ts'
import { type Condition, withTransitionTimes } from '../../kube/conditions.ts'
import { parseTime, timestamp } from '../../kube/object.ts'
import type { Write } from '../../kube/write.ts'

/** Each wake-up makes the hub read every binding, so a larger fleet leaves it to its own polling. */
const LARGEST_WAKING_FLEET = 50
/** Trouble that has lasted this long is left to the ticks. */
const POLL_FOR = 600_000
const LONGEST_MESSAGE = 500

export interface Finding extends Pick<BindingStatus, 'message' | 'occupant'> {
  state: NonNullable<BindingStatus['state']>
}

export function onHub({ cluster, config }: Site, write: Write): Action {
  const { hub } = cluster
  const fleet = config.clusters.filter((other) => other.hub === hub)
  if (!hub || fleet.length > LARGEST_WAKING_FLEET) return { ...write, on: 'hub' }
  return { ...write, on: 'hub', wakes: [{ cluster: hub, controller: 'fleet' }] }
}

/** Records a finding on the binding, and looks again soon if it may change by itself. */
export function report(
  site: Site,
  binding: Binding,
  { state, message, occupant }: Finding,
  now: number,
): Pick<Plan, 'status' | 'poll'> {
  const { generation } = binding.metadata
  const before = state === 'Unreachable' ? binding.status : freshStatus(binding)
  const isSame = before?.state === state
  // Rounded up, so that no soak or timeout is cut short.
  const since = (isSame && before.since) || timestamp(now + 999)
  // One outage is told in many words, which are not worth a write each.
  const text =
    isSame && state === 'Unreachable' ? before.message : message?.slice(0, LONGEST_MESSAGE)
  const conditions = conditionsOf(state, text, generation)
  const change = statusChange(BINDINGS, binding, {
    observedGeneration: generation,
    healthyGeneration: state === 'Healthy' ? generation : undefined,
    state,
    since,
    message: text ?? null,
    occupant: occupant ?? null,
    conditions: withTransitionTimes(conditions, binding.status?.conditions, now),
  })
  const isMoving = state === 'Progressing' || state === 'Down'
  return {
    status: change && onHub(site, change),
    poll: isMoving && now < (parseTime(since) ?? 0) + POLL_FOR,
  }
}

function conditionsOf(
  state: Finding['state'],
  message: string | undefined,
  observedGeneration: number | undefined,
): Condition[] {
  const common = { reason: state, message, observedGeneration }
  if (state === 'Healthy') return [{ type: 'Ready', status: 'True', ...common }]
  return [
    { type: 'Ready', status: state === 'Unreachable' ? 'Unknown' : 'False', ...common },
    { type: state === 'Failed' ? 'Stalled' : 'Reconciling', status: 'True', ...common },
  ]
}
