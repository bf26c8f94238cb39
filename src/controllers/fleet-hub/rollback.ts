/** `onFailure: Undo`: whether a release has failed, whether it goes back, and what the status says then. */
import {
  type Cause,
  classifyMembers,
  earliest,
  isStuck,
  listExcused,
  type NamedMember,
  remedy,
  type Situation,
  type Status,
  TRANSIENT_FOR,
} from '../../engine/contract/index.ts'
import { findCurrentEntry } from '../../fleet/history.ts'
import { type Binding, type FleetStatus, UNDO } from '../../fleet/schema.ts'
import { parseTime } from '../../kube/object.ts'
import { listAlike } from './outputs.ts'
import type { FleetRollout } from './rollout.ts'
import type { ParsedSpec } from './spec.ts'

/** The clusters that have stopped a release. */
export interface ReleaseFailure {
  clusters: NamedMember[]
  /** A cluster has said so itself. Otherwise it is only that a deadline has passed. */
  isReported: boolean
}

/** A rollback that has not begun. It does so once a pass at or after `dueAt` has recorded it. */
export interface PendingRollback {
  to: string
  dueAt: number
}

/** `isHopeless` says that every cluster of some stage has failed, which no `maxFailures` excuses. */
export function findFailure(situation: Situation, isHopeless: boolean): ReleaseFailure | undefined {
  const failed = classifyMembers(situation)
    .filter(({ standing, state }) => standing === 'current' && state === 'failed')
    .map(({ member }) => member)
  if (failed.length === 0) return undefined
  const excused = listExcused(situation)
  const isEverywhere = failed.length >= situation.policy.target
  if (!isHopeless && !isEverywhere && failed.every(({ id }) => excused.has(id))) return undefined
  return {
    clusters: failed
      .map(({ id, detail }) => ({ id, detail }))
      .sort((a, b) => (a.id < b.id ? -1 : 1)),
    isReported: failed.every(({ health }) => health === 'failed'),
  }
}

/**
 * A deadline is judged on a cluster's last report, which may be from before an outage of the cluster
 * or of the Worker. So such a failure must last until every cluster has had another pass, and has
 * had time to turn out unreachable. A failure that a cluster has reported needs no such wait.
 */
export function planRollback(
  rollout: FleetRollout,
  { revision, strategy, paused }: ParsedSpec,
  before: FleetStatus,
  { failure, now }: { failure: ReleaseFailure; now: number },
): PendingRollback | undefined {
  if (strategy.onFailure !== 'Undo' || paused) return undefined
  const { metadata } = rollout.owner
  const entry = findCurrentEntry(revision, before.history, metadata)
  // Neither a good revision nor an undo is a release, and there is nothing better to go back to.
  if (revision === before.lastGoodRevision || metadata.annotations?.[UNDO] === revision)
    return undefined
  const to = [before.lastGoodRevision, before.previousGoodRevision].find(
    (good) =>
      good !== revision &&
      rollout.revisions.some(({ name }) => name === good) &&
      before.history?.find((one) => one.revision === good)?.outcome !== 'Undone',
  )
  if (!to) return undefined
  // Going back does nothing for a cluster that has failed on just what it would get again.
  const isChanged = (binding: Binding): boolean =>
    failure.clusters.some(({ id }) => id === binding.spec.cluster) &&
    listAlike(rollout, binding, [to]).length === 0
  if (!rollout.bindings.some(isChanged)) return undefined
  const since = (entry?.outcome === 'Failed' && parseTime(entry.endedAt)) || now
  return { to, dueAt: failure.isReported ? now : since + rollout.tickInterval + TRANSIENT_FOR }
}

export function withPendingRollback(
  judged: Status,
  { to, dueAt }: PendingRollback,
  { now, canRecord }: { now: number; canRecord: boolean },
): Status {
  // With a `maxFailures` that covers every cluster, the budget calls any release complete.
  const status: Status =
    judged.verdict === 'Complete'
      ? { ...judged, verdict: 'Failed', reason: 'MembersFailed' }
      : judged
  if (!canRecord) {
    const upgrade = remedy('Upgrade', { command: 'headroom doctor' })
    const causes: Cause[] = [...status.causes, { type: 'NoHistory' }]
    return { ...status, causes, remedies: [...status.remedies, upgrade] }
  }
  const cause: Cause = { type: 'RollbackDue', to, at: now < dueAt ? dueAt : undefined }
  const nextDeadline = earliest([status.nextDeadline, dueAt])
  return { ...status, causes: [...status.causes, cause], nextDeadline }
}

/** The budget has judged the way back. However well that goes, the release in the spec has failed. */
export function withRollback(
  status: Status,
  { hasEnded, ...rollback }: { failed: string; to: string; cause?: string; hasEnded: boolean },
  waysOut: Status['remedies'],
): Status {
  const isWhole = status.verdict === 'Complete'
  const isBack = isWhole || hasEnded
  const others = status.remedies.filter(({ action }) => action !== 'ReleaseFix')
  return {
    ...status,
    verdict: 'Failed',
    reason: isWhole ? 'RolledBack' : isBack || isStuck(status) ? status.reason : 'RollingBack',
    causes: [{ type: 'RolledBack', ...rollback, isBack }, ...status.causes],
    remedies: [...others, ...waysOut],
    poll: status.poll || status.verdict === 'Progressing',
  }
}
