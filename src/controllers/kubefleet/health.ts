/** Judges a binding's health from the conditions that KubeFleet gives it. */
import type { Member } from '../../engine/contract/index.ts'
import type { Condition } from '../../kube/conditions.ts'
import { deletionRequestedAt, parseTime } from '../../kube/object.ts'
import { freshCondition, type KubeFleetBinding } from './bindings.ts'

/** The work generator's conditions, in the order that it goes through them. */
const STEPS = ['Overridden', 'WorkSynchronized', 'Applied', 'Available', 'DiffReported']
/** Every other reason for a false condition is also given while the work is simply under way. */
const FAILURES = new Set<string | undefined>(['OverriddenFailed', 'SyncWorkFailed'])
const NOT_APPLIED = 'NotAllWorkHaveBeenApplied'
/** Available by assumption: it counts once `unavailablePeriodSeconds` have passed. */
const UNTRACKABLE = new Set<string | undefined>([
  'NotAllWorkAreAvailabilityTrackable',
  'WorkNotTrackable',
])

/** `since` is absent where the state dates from the binding's last change. */
type BindingHealth = Pick<Member, 'health' | 'detail' | 'mayServe'> & { since?: number }

/**
 * What KubeFleet's reports say of a binding that has been bound, or is being deleted. Only a report
 * from the cluster itself shows that it has stopped serving. While the hub fails to make or to send
 * new Works, the old ones run on.
 */
export function judgeHealth(
  binding: KubeFleetBinding,
  isCurrent: boolean,
  now: number,
): BindingHealth {
  const { metadata, spec } = binding
  const deletedAt = deletionRequestedAt(metadata)
  if (deletedAt !== undefined) {
    const detail = `binding ${metadata.name}, finalizers: ${metadata.finalizers?.join(', ') || 'none'}`
    return { health: 'leaving', since: deletedAt, detail }
  }
  if (!spec.resourceSnapshotName) return { health: 'down', detail: 'never bound' }

  const reports = STEPS.flatMap((type) => freshCondition(binding, type) ?? [])
  const ready = reports.find(isReady)
  if (ready) {
    const since = UNTRACKABLE.has(ready.reason) ? (parseTime(ready.lastTransitionTime) ?? now) : 0
    return { health: 'serving', since }
  }
  const unmet = reports.find(({ status }) => status === 'False')
  if (!unmet) return { health: reports.length > 0 ? 'changing' : 'unknown', mayServe: true }
  const detail = unmet.reason ?? `not ${unmet.type}`
  if (FAILURES.has(unmet.reason)) return { health: 'failed', detail, mayServe: true }

  // The list has no generation, so it counts only beside a condition that it explains.
  const [first] = unmet.reason === NOT_APPLIED ? binding.failedPlacements : []
  if (first) {
    const health = isCurrent ? 'starting' : 'down'
    return { health, detail: `${detail}: ${first.kind} ${first.name}`.slice(0, 200) }
  }
  if (unmet.type !== 'Available') return { health: 'changing', detail, mayServe: true }
  return { health: isCurrent ? 'starting' : 'down', detail }
}

function isReady({ type, status }: Condition): boolean {
  return status === 'True' && (type === 'Available' || type === 'DiffReported')
}
