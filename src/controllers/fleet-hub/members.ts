/** Turns a binding, and what its cluster has reported on it, into a member of the budget. */
import {
  findRequestError,
  type GateHold,
  type Member,
  toBudgetGate,
} from '../../engine/contract/index.ts'
import { freshStatus, hasNeverBegun, leavingSince } from '../../fleet/bindings.ts'
import { type Binding, FROZEN } from '../../fleet/schema.ts'
import { readServingLevel } from '../../fleet/serving.ts'
import { findCondition } from '../../kube/conditions.ts'
import { parseTime } from '../../kube/object.ts'

const MOST_RELAPSES = 3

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
  const trouble = judgeTrouble(binding, member.since, isProven)
  return {
    ...member,
    ...trouble,
    changedAt: Math.max(trouble.changedAt ?? changedAt, findStart(binding)),
    awaitsFix: standing === 'outdated' && !isProven,
  }
}

/** For a cluster that a freeze has stopped midway. `hold` is absent if it has yet to learn of the thaw. */
export function findFrozenWait(binding: Binding, hold: GateHold | undefined): Member['waitsFor'] {
  const { status, message: reason = '' } =
    findCondition(freshStatus(binding)?.conditions, FROZEN) ?? {}
  if (status !== 'True' || binding.status?.state !== 'Progressing') return undefined
  return toBudgetGate(hold ?? { cause: { type: 'Frozen', reason }, isOpening: true })
}

/**
 * When the cluster last got a chance to work on its release: when it began, or when an outage or a
 * freeze ended. The progress deadline runs from there, so that lost time is not the release's failure.
 */
function findStart({ status }: Binding): number {
  const changes = ['Ready', 'Reconciling', FROZEN].map(
    (type) => parseTime(findCondition(status?.conditions, type)?.lastTransitionTime) ?? 0,
  )
  return Math.max(...changes)
}

function judgeTrouble(
  { metadata, status = {} }: Binding,
  since: number,
  isProven: boolean,
): Pick<Member, 'health'> & Partial<Member> {
  const { state, healthyGeneration, conditions } = status
  const wasHealthy = healthyGeneration === metadata.generation
  // Each recovery starts the deadline and the soak again, so a slow crash loop would never end either.
  const { count = 0, since: relapsedAt } = status.relapses ?? {}
  if (wasHealthy && !isProven && count >= MOST_RELAPSES && relapsedAt === status.since)
    return { health: 'failed' }
  if (state === 'Progressing') {
    // The deadline is for a release that does not come up, not for a freeze or an API server in trouble.
    const isFrozen = findCondition(conditions, FROZEN)?.status === 'True'
    const isExcused =
      isFrozen || findRequestError(conditions) !== undefined || (wasHealthy && isProven)
    return { health: 'changing', hasServed: isExcused, ...(wasHealthy && { changedAt: since }) }
  }
  // Trouble on a revision that has worked everywhere is an outage. On any other, it has failed.
  if (wasHealthy && isProven) return { health: 'down', hasServed: true }
  return { health: state === 'Down' && !wasHealthy ? 'starting' : 'failed' }
}
