/** The writes to a placement's bindings: binding, re-pointing and deleting them, and keeping them in step. */
import type { Decision, Move } from '../../engine/contract/index.ts'
import { remove, type Write } from '../../kube/write.ts'
import { alignStrategy, bind, isBoundTo, markRolloutStarted } from './bindings.ts'
import type { ObservedPlacement } from './observe.ts'
import { isDeleting } from './roster.ts'

export function write(
  { object, spec, lastGood }: ObservedPlacement,
  move: Move,
): Write | undefined {
  const { bindings, family } = object
  const binding = bindings.get(move.member)
  if (!binding) return undefined
  // Which clusters go is for the scheduler to say, even if a reserved bind makes one too many.
  if (move.action === 'delete')
    return binding.spec.state === 'Unscheduled'
      ? remove(family.binding, binding.metadata)
      : undefined
  const release = lastGood && move.revision === lastGood.snapshot.name ? lastGood : spec.release
  const assignment = release.assignmentFor(binding.spec.targetCluster)
  return assignment && bind(family.binding, binding, assignment, spec.applyStrategy)
}

/** At most one write for each binding. A new apply strategy raises its generation, so it goes first. */
export function housekeeping(
  { object, spec, reserved, now }: ObservedPlacement,
  { moves }: Decision,
): Write[] {
  const { bindings, family } = object
  // Any other write to one of these would change the version that its move is conditional on.
  const moving = new Set([...reserved, ...moves].map(({ member }) => member))
  return [...bindings].flatMap(([id, binding]) => {
    if (moving.has(id) || isDeleting(binding)) return []
    const aligned = alignStrategy(family.binding, binding, spec.applyStrategy)
    if (aligned || binding.spec.state === 'Unscheduled') return aligned ?? []
    const isCurrent = isBoundTo(binding, spec.release.assignmentFor(binding.spec.targetCluster))
    return markRolloutStarted(family.binding, binding, isCurrent, now) ?? []
  })
}
