/** Keeps a FleetRollout's history: one entry for each release, of which only the newest still changes. */
import { type Status, summarize } from '../../engine/contract/index.ts'
import { findCurrentEntry, readHistory } from '../../fleet/history.ts'
import { UNDO } from '../../fleet/schema.ts'
import { shorten } from '../../kube/errors.ts'
import { parseTime, timestamp } from '../../kube/object.ts'
import { HISTORY_LENGTH, type HistoryEntry } from '../../protocol/history.ts'
import type { ObservedFleet } from './observe.ts'

const LONGEST_TEXT = 1000

/**
 * Undefined for a rollout that has no history and is at rest. Its CRD may be an older one, which
 * would drop the field, and so have it written again by every pass.
 */
export function recordHistory(fleet: ObservedFleet, status: Status): HistoryEntry[] | undefined {
  const { object, spec, before } = fleet
  if (!before.history && spec.revision === before.lastGoodRevision) return undefined
  const history = readHistory(before, object.revisions)
  const current = findCurrentEntry(spec.revision, history, object.owner.metadata)
  const [latest, ...older] = history
  const earlier = current || !latest ? older : [leave(latest, fleet), ...older]
  const entry = advance(current ?? begin(fleet, latest), fleet, status)
  return [entry, ...earlier].slice(0, HISTORY_LENGTH)
}

function begin({ spec, now }: ObservedFleet, previous?: HistoryEntry): HistoryEntry {
  const { message } = spec
  // A request to retry names an entry by its start, so no two may share one.
  const startedAt = Math.max(now, (parseTime(previous?.startedAt) ?? 0) + 1000)
  return {
    revision: spec.revision,
    message: message && shorten(message, LONGEST_TEXT),
    startedAt: timestamp(startedAt),
    outcome: 'Progressing',
  }
}

/** `Complete` and `RolledBack` are final. A failure that was not rolled back may yet mend. */
function advance(entry: HistoryEntry, fleet: ObservedFleet, status: Status): HistoryEntry {
  const { failure, pendingRollback, now } = fleet
  const time = date(entry, now)
  if (entry.outcome === 'Complete') return entry
  if (entry.outcome === 'RolledBack')
    return status.reason === 'RolledBack' ? { endedAt: time, ...entry } : entry
  if (status.verdict === 'Complete') return { ...entry, outcome: 'Complete', endedAt: time }
  if (!failure) return { ...entry, outcome: 'Progressing', endedAt: undefined }

  const cause = summarize({ causes: [{ type: 'FailedIn', clusters: failure.clusters }] })
  const failed = { ...entry, cause: shorten(cause, LONGEST_TEXT), failedAt: entry.failedAt ?? time }
  if (pendingRollback && now >= pendingRollback.dueAt)
    return { ...failed, outcome: 'RolledBack', returnedTo: pendingRollback.to, endedAt: undefined }
  return entry.outcome === 'Failed' ? entry : { ...failed, outcome: 'Failed', endedAt: time }
}

/** What becomes of an entry when the spec moves on to another revision. */
function leave(entry: HistoryEntry, { object, spec, now }: ObservedFleet): HistoryEntry {
  const { outcome } = entry
  const endedAt = entry.endedAt ?? (outcome === 'Complete' ? undefined : date(entry, now))
  const isUndo = object.owner.metadata.annotations?.[UNDO] === spec.revision
  if (outcome === 'RolledBack') return { ...entry, endedAt }
  if (isUndo) {
    const returnedTo = spec.revision
    const wasComplete = outcome === 'Complete' || undefined
    return {
      ...entry,
      endedAt,
      returnedTo,
      wasComplete,
      outcome: outcome === 'Failed' ? outcome : 'Undone',
    }
  }
  return outcome === 'Progressing' ? { ...entry, endedAt, outcome: 'Superseded' } : entry
}

/** No time in an entry is before its start, whatever the clocks of two passes say. */
function date({ startedAt }: HistoryEntry, now: number): string {
  return timestamp(Math.max(now, parseTime(startedAt) ?? 0))
}
