/**
 * Reads a CloneSet's releases. Kruise's CRD drops status fields that it does not know, so the list is
 * an annotation of the set's newest ControllerRevision. That revision is in use and so is never
 * pruned, and the write that makes it the newest also begins its entry.
 */
import * as z from 'zod'
import { MESSAGE } from '../../fleet/schema.ts'
import { AnnotationCodec } from '../../kube/annotation.ts'
import { findCondition } from '../../kube/conditions.ts'
import { shorten } from '../../kube/errors.ts'
import type { Metadata } from '../../kube/object.ts'
import { HISTORY_LENGTH, type HistoryEntry, historyEntrySchema } from '../../protocol/history.ts'
import { GROUP } from '../../protocol/names.ts'
import {
  type History,
  matchTemplate,
  ownRevisions,
  readStoredTemplate,
  type SetRevision,
} from './revisions.ts'
import type { StoredStatus } from './schema.ts'

/** The first that a set has says what its release is for. */
export const MESSAGE_KEYS = [MESSAGE, 'kubernetes.io/change-cause']
export const LONGEST_TEXT = 1000

const recordSchema = z.object({
  /** The set as the writer saw it. A slow pass may write a list for a spec that is long gone. */
  uid: z.string(),
  generation: z.int(),
  /** The number that the revision had. One with a higher number has been released since. */
  revision: z.number(),
  entries: z.array(historyEntrySchema),
})
export type ReleaseRecord = z.infer<typeof recordSchema>
export const RELEASES = new AnnotationCodec(`${GROUP}/history`, recordSchema)

export interface Releases {
  /** Newest first. */
  entries: HistoryEntry[]
  /** The latest record, if there is any. */
  record?: ReleaseRecord
}

/** A revision that Kruise or an earlier Headroom released has no entry, and is given one. */
export function readReleases(history: History, status: StoredStatus): Releases {
  const revisions = ownRevisions(history).map((one) => ({
    ...one,
    record: RELEASES.readOrDiscard(one.metadata),
  }))
  const isOurs = ({ uid }: ReleaseRecord): number => Number(uid === history.set.uid)
  const [record] = revisions
    .flatMap((one) => one.record ?? [])
    .sort((a, b) => isOurs(b) - isOurs(a) || b.generation - a.generation || b.revision - a.revision)
  const unrecorded = revisions.filter(
    (one) => one.revision > (record?.revision ?? -1) && one.record?.revision !== one.revision,
  )
  const entries = unrecorded.reduceRight((earlier, revision): HistoryEntry[] => {
    const [latest, ...older] = earlier
    if (!latest) return [inferEntry(revision, status)]
    // A hand-back may store a release once more, under another name.
    if (isTwin(revision, revisions, latest))
      return [{ ...latest, revision: revision.metadata.name }, ...older]
    return [inferEntry(revision, status), endEntry(latest, status), ...older]
  }, record?.entries ?? [])
  return { entries: entries.slice(0, HISTORY_LENGTH), record }
}

/** As `headroom history` shows them. Kruise may have finished the newest, and records nothing. */
export function listReleases(history: History, status: StoredStatus): HistoryEntry[] {
  const [latest, ...older] = readReleases(history, status).entries
  if (!latest) return []
  if (latest.outcome === 'Complete' || !showsComplete(status, latest.revision))
    return [latest, ...older]
  return [{ ...latest, outcome: 'Complete', endedAt: undefined }, ...older]
}

export function readMessage({ annotations }: Pick<Metadata, 'annotations'>): string | undefined {
  const message = MESSAGE_KEYS.map((key) => annotations?.[key]).find(Boolean)
  return message && shorten(message, LONGEST_TEXT)
}

/** Whether the stored status says that every pod has come up on this revision. */
export function showsComplete(status: StoredStatus, revision: string): boolean {
  const { replicas = 0, updatedReplicas = 0, updatedReadyReplicas = 0 } = status
  if (status.updateRevision !== revision || updatedReplicas < replicas) return false
  const ready = findCondition(status.conditions, 'Ready')
  // Kruise writes no Ready condition, and advances `currentRevision` as soon as the pods exist.
  if (!ready) return status.currentRevision === revision && updatedReadyReplicas >= replicas
  return ready.status === 'True'
}

/** An entry that another has followed. `endedAt` is absent if nobody saw when. */
export function endEntry(
  entry: HistoryEntry,
  status: StoredStatus,
  endedAt?: string,
): HistoryEntry {
  if (entry.outcome !== 'Progressing') return entry
  if (showsComplete(status, entry.revision)) return { ...entry, outcome: 'Complete' }
  return { ...entry, outcome: 'Superseded', endedAt }
}

/** Kruise copies the set's annotations to each revision that it makes, and so its message too. */
function inferEntry({ metadata }: SetRevision, status: StoredStatus): HistoryEntry {
  const { name } = metadata
  const startedAt = metadata.creationTimestamp ?? ''
  const isKruisesLatest =
    status.updateRevision === name && !findCondition(status.conditions, 'Ready')
  const isGood = status.currentRevision === name && !isKruisesLatest
  const outcome = isGood || showsComplete(status, name) ? 'Complete' : 'Progressing'
  return { revision: name, message: readMessage(metadata), startedAt, outcome }
}

function isTwin(revision: SetRevision, all: SetRevision[], entry: HistoryEntry): boolean {
  const template = readStoredTemplate(all.find(({ metadata }) => metadata.name === entry.revision))
  return template !== undefined && matchTemplate(template)(revision)
}
