/** What a FleetRollout's status says of its OCI source. `fleet-source` does the pulling. */
import {
  Blocked,
  type Cause,
  earliest,
  type Figures,
  type Note,
  remedy,
  type Status,
  TRANSIENT_FOR,
  type WayOut,
} from '../../engine/contract/index.ts'
import { findSource } from '../../fleet/pulled.ts'
import type { FleetStatus } from '../../fleet/schema.ts'
import type { SourceStatus } from '../../fleet/source-status.ts'
import { type Condition, findCondition } from '../../kube/conditions.ts'
import { parseTime } from '../../kube/object.ts'
import { PULL_REASONS, type PullReason } from '../../registry/failure.ts'
import type { FleetRollout } from './rollout.ts'
import type { ParsedSpec } from './spec.ts'

/** A pull that has neither ended nor failed in this time is kept from writing, or kills its pass. */
const PULLED_WITHIN = 180_000

const CORRECT_URL = remedy('CorrectUrl', { field: 'spec.source.oci.url' })
const REMEDIES: Record<PullReason, WayOut[]> = {
  RegistryUnavailable: [remedy('MendRegistry')],
  RegistryRefused: [
    remedy('CorrectLogin', { field: 'registries[].credentialsSecret' }),
    CORRECT_URL,
  ],
  ArtifactNotFound: [remedy('PushArtifact'), CORRECT_URL],
  ArtifactRefused: [remedy('PushArtifact')],
  PullFailed: [remedy('RemoveCause'), remedy('Upgrade', { command: 'headroom doctor' })],
}

/** A rollout with no content leaves its clusters as they are. */
export function awaitPull(
  source: SourceStatus,
  { figures, now }: { figures: Partial<Figures>; now: number },
): Blocked {
  const left: Cause = { type: 'LeftAsTheyAre', noun: 'clusters' }
  const { note, stallsAt } = describeTrouble(source, now) ?? {}
  if (note && now >= (stallsAt ?? 0))
    return new Blocked({ ...note, verdict: 'Stalled', causes: [...note.causes, left], figures })
  const causes: Cause[] = [...(note?.causes ?? [{ type: 'Pulling', url: source.url }]), left]
  return new Blocked({
    verdict: 'Waiting',
    reason: 'Pulling',
    causes,
    figures,
    nextDeadline: stallsAt,
  })
}

/**
 * Trouble with the source holds no release back, and is only noted beside one. It becomes the verdict
 * once that release has been stored as complete, since the rollout then waits for nothing else.
 */
export function withSource(
  fleet: { object: FleetRollout; spec: ParsedSpec; before: FleetStatus; now: number },
  status: Status,
): Status {
  const { object, spec, before, now } = fleet
  const source = findSource(spec, object.owner.status)
  const trouble = source && describeTrouble(source, now)
  if (!trouble) return status
  const { note, stallsAt } = trouble
  const told: Cause[] = [...note.causes, { type: 'LastPullStands', artifact: source.artifact }]
  const isComplete = status.verdict === 'Complete'
  const wasComplete = before.revision === spec.revision && isSettled(before.conditions)
  if (isComplete && wasComplete && now >= stallsAt)
    return { ...status, ...note, verdict: 'Stalled', causes: [...told, ...status.causes] }
  const stall = isComplete ? Math.max(stallsAt, now + 1) : undefined
  return {
    ...status,
    causes: [...status.causes, ...told],
    notes: [...status.notes, told],
    nextDeadline: earliest([status.nextDeadline, stall]),
  }
}

function isSettled(conditions: Condition[] | undefined): boolean {
  const ready = findCondition(conditions, 'Ready')
  return ready?.status === 'True' || PULL_REASONS.some((reason) => reason === ready?.reason)
}

function describeTrouble(
  { url, latest, latestSince, artifact, failure }: SourceStatus,
  now: number,
): { note: Note; stallsAt: number } | undefined {
  const isOverdue = latest !== artifact && now >= (parseTime(latestSince) ?? now) + PULLED_WITHIN
  if (!failure && !isOverdue) return undefined
  const { reason = 'PullFailed', message: problem, since } = failure ?? {}
  const cause: Cause =
    problem === undefined
      ? { type: 'PullOverdue', url }
      : reason === 'ArtifactRefused'
        ? { type: 'ArtifactRefused', url, artifact: latest, problem }
        : { type: 'PullFailed', url, problem }
  const stallsAt = reason === 'RegistryUnavailable' ? (parseTime(since) ?? 0) + TRANSIENT_FOR : 0
  return { note: { reason, causes: [cause], remedies: REMEDIES[reason] }, stallsAt }
}
