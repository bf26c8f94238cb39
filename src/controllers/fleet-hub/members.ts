/** Turns a binding, and what its cluster has reported on it, into a member of the budget. */
import { findRequestError, type Member } from '../../engine/contract/index.ts'
import { freshStatus, hasNeverBegun, leavingSince } from '../../fleet/bindings.ts'
import type { Binding } from '../../fleet/schema.ts'
import { readServingLevel } from '../../fleet/serving.ts'
import { findCondition } from '../../kube/conditions.ts'
import { parseTime } from '../../kube/object.ts'

/** What the rollout would give a cluster today. */
export interface WantedRelease {
  /** The binding gives it those very objects already, under whichever revision. */
  isGiven: boolean
  adopt: boolean
}

/**
 * `wanted` is absent if the rollout should leave the cluster. `isProven` says that the revision
 * that the binding has now has been complete at some time.
 */
export function toMember(
  binding: Binding,
  wanted: WantedRelease | undefined,
  isProven: boolean,
): Member {
  const { spec, status } = binding
  const changedAt = parseTime(spec.changedAt) ?? 0
  const report = freshStatus(binding)
  // Existing objects may be serving, so changing them is an update and costs a slot.
  const { occupant } = report ?? {}
  const awaitsSlot = occupant ? occupant.needs === 'Own' || wanted?.adopt : hasNeverBegun(binding)
  const standing = !wanted ? 'unwanted' : wanted.isGiven && !awaitsSlot ? 'current' : 'outdated'
  const serving = readServingLevel(binding)
  const member = {
    id: spec.cluster,
    standing,
    since: parseTime(status?.since) ?? changedAt,
    changedAt,
    detail: report?.message,
    mayServe: serving !== 'NothingServes',
  } as const

  const left = leavingSince(binding)
  if (left !== undefined) return { ...member, health: 'leaving', since: left }
  if (status?.state === 'Unreachable')
    return { ...member, health: 'unreachable', mayServe: true, detail: status.message }
  if (!report?.state) return { ...member, health: 'unknown', since: changedAt }
  if (report.state === 'Healthy') return { ...member, health: 'serving', mayServe: false }
  // It has no leave to change anything, so what serves there goes on serving.
  if (occupant && standing !== 'current')
    return {
      ...member,
      health: serving === 'Healthy' ? 'serving' : 'down',
      hasServed: true,
      isNew: serving === 'NothingServes',
    }
  return {
    ...member,
    changedAt: Math.max(changedAt, findStart(binding)),
    ...judgeTrouble(binding, member.since, isProven),
    awaitsFix: standing === 'outdated' && !isProven,
  }
}

/**
 * When a healthy cluster first reported on its release. The progress deadline runs from there, so
 * that one which could not begin in time, as when the hub was down, has not failed at its first step.
 */
function findStart({ metadata, status }: Binding): number {
  if (status?.healthyGeneration === metadata.generation) return 0
  return parseTime(findCondition(status?.conditions, 'Ready')?.lastTransitionTime) ?? 0
}

function judgeTrouble(
  { metadata, status = {} }: Binding,
  since: number,
  isProven: boolean,
): Pick<Member, 'health'> & Partial<Member> {
  const { state, healthyGeneration, conditions } = status
  const wasHealthy = healthyGeneration === metadata.generation
  if (state === 'Progressing') {
    // The deadline is for a release that does not come up, and not for an API server in trouble.
    const isExcused = findRequestError(conditions) !== undefined || (wasHealthy && isProven)
    return { health: 'changing', hasServed: isExcused, ...(wasHealthy && { changedAt: since }) }
  }
  // Trouble on a revision that has worked everywhere is an outage. On any other, it has failed.
  if (wasHealthy && isProven) return { health: 'down', hasServed: true }
  return { health: state === 'Down' && !wasHealthy ? 'starting' : 'failed' }
}
