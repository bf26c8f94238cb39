/** Turns a binding, and what its cluster has reported on it, into a member of the budget. */
import type { Member } from '../../engine/contract/index.ts'
import { freshStatus, leavingSince } from '../../fleet/bindings.ts'
import type { Binding, BindingSpec } from '../../fleet/schema.ts'
import { parseTime } from '../../kube/object.ts'

/** What the rollout would give a cluster today. */
export type WantedRelease = Pick<BindingSpec, 'revision' | 'overrides'> & { adopt: boolean }

/** A binding as the budget sees it. `wanted` is absent if the rollout should leave the cluster. */
export function toMember(
  binding: Binding,
  wanted: WantedRelease | undefined,
  isListed: boolean,
): Member {
  const { metadata, spec, status } = binding
  const changedAt = parseTime(spec.changedAt) ?? 0
  const since = parseTime(status?.since) ?? changedAt
  const report = freshStatus(binding)
  // Existing objects may be serving, so taking them over is an update and costs a slot.
  const awaitsSlot = report?.occupant?.needs === 'Own' || (report?.occupant && wanted?.adopt)
  const isCurrent =
    spec.revision === wanted?.revision && spec.overrides.join() === wanted.overrides.join()
  const member: Omit<Member, 'health'> = {
    id: spec.cluster,
    standing: !wanted ? 'unwanted' : isCurrent && !awaitsSlot ? 'current' : 'outdated',
    since,
    changedAt,
    detail: report?.message,
  }

  const left = leavingSince(binding)
  if (left !== undefined) return { ...member, health: 'leaving', since: left }
  if (!isListed) return { ...member, health: 'unreachable', detail: 'not in the configuration' }
  if (status?.state === 'Unreachable')
    return { ...member, health: 'unreachable', detail: status.message }
  if (!report?.state) return { ...member, health: 'unknown', since: changedAt }
  if (awaitsSlot)
    return { ...member, health: report.occupant?.serving ? 'serving' : 'down', hasServed: true }
  if (report.state === 'Healthy') return { ...member, health: 'serving' }

  const hasServed = report.healthyGeneration === metadata.generation
  if (report.state === 'Down')
    return { ...member, health: hasServed ? 'down' : 'starting', hasServed }
  // Trouble after it has been healthy is no evidence that it has stopped serving.
  if (hasServed) return { ...member, health: 'changing', hasServed, changedAt: since }
  return { ...member, health: report.state === 'Progressing' ? 'changing' : 'failed' }
}
