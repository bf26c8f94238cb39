/** Keeps the list of a CloneSet's releases up to date. Only its newest entry still changes. */
import { type Decision, summarize } from '../../engine/contract/index.ts'
import { shorten } from '../../kube/errors.ts'
import { combinePatches, sortedJson } from '../../kube/json.ts'
import { parseTime, timestamp } from '../../kube/object.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { patch, type Write } from '../../kube/write.ts'
import { HISTORY_LENGTH, type HistoryEntry } from '../../protocol/history.ts'
import { revisionHashIn } from './names.ts'
import type { ObservedSet } from './observe.ts'
import {
  endEntry,
  LONGEST_TEXT,
  RELEASES,
  readMessage,
  readReleases,
  showsComplete,
} from './releases.ts'
import { ownRevisions } from './revisions.ts'

/** `write` makes the spec's revision the newest, with this number. It then stores the list as well. */
export function withReleases(
  write: Write,
  number: number,
  set: ObservedSet,
  decision: Decision,
): Write {
  const entries = advanceReleases(readReleases(set.history, set.before).entries, set, decision)
  return { ...write, body: combinePatches(write.body, annotate(set, number, entries)) }
}

/** For a revision that is the newest already. With the outcome, the copies on older revisions go. */
export function updateReleases(set: ObservedSet, decision: Decision): Write[] {
  const { history, before, update } = set
  const [newest, ...older] = ownRevisions(history)
  if (update.write || !newest) return []
  // A set that was at rest before Headroom kept a list stays unwritten until its next release.
  if (!newest.metadata.annotations?.[RELEASES.key] && showsComplete(before, update.name)) return []

  const releases = readReleases(history, before)
  const { uid, generation = 0 } = history.set
  const isOutdated = releases.record?.uid === uid && releases.record.generation > generation
  const entries = advanceReleases(releases.entries, set, decision)
  if (isOutdated || sortedJson(entries) === sortedJson(releases.entries)) return []
  const copies = older.filter(({ metadata }) => metadata.annotations?.[RELEASES.key])
  const dropped = { metadata: { annotations: { [RELEASES.key]: null } } }
  return [
    patch(CONTROLLER_REVISIONS, newest.metadata, annotate(set, newest.revision, entries)),
    // Until the newest revision has the list, one of the copies may be all that there is of it.
    ...(releases.record?.revision === newest.revision ? copies : []).map(({ metadata }) =>
      patch(CONTROLLER_REVISIONS, metadata, dropped),
    ),
  ]
}

function annotate(
  { history: { set } }: ObservedSet,
  revision: number,
  entries: HistoryEntry[],
): { metadata: { annotations: Record<string, string> } } {
  const record = { uid: set.uid, generation: set.generation ?? 0, revision, entries }
  return { metadata: { annotations: { [RELEASES.key]: RELEASES.encode(record) } } }
}

function advanceReleases(
  entries: HistoryEntry[],
  set: ObservedSet,
  decision: Decision,
): HistoryEntry[] {
  const { update, history, now } = set
  const [latest, ...older] = entries
  // No entry begins before the last one did, whatever the clocks of two passes say.
  const time = timestamp(Math.max(now, parseTime(latest?.startedAt) ?? 0))
  const given = readMessage(history.set)
  if (latest?.revision === update.name) {
    // `kubectl annotate` often follows the edit that it explains. It may as well precede the next
    // one, so a release that has a message of its own keeps that.
    const lacksOwn = !latest.message || latest.message === older[0]?.message
    const message = (lacksOwn && given) || latest.message
    return [advance({ ...latest, message }, set, decision, time), ...older]
  }
  const message = given ?? entries.find(({ revision }) => revision === update.name)?.message
  const begun = { revision: update.name, message, startedAt: time, outcome: 'Progressing' } as const
  const earlier = latest ? [leave(latest, entries, set, time), ...older] : []
  return [advance(begun, set, decision, time), ...earlier].slice(0, HISTORY_LENGTH)
}

/** `Complete` is final. A release that a partition holds part-way is still `Progressing`. */
function advance(
  entry: HistoryEntry,
  { active, update }: ObservedSet,
  { ledger }: Decision,
  time: string,
): HistoryEntry {
  if (entry.outcome === 'Complete') return entry
  if (ledger.verdict === 'Failed') {
    if (entry.outcome === 'Failed') return entry
    const cause = shorten(summarize(ledger), LONGEST_TEXT)
    return { ...entry, outcome: 'Failed', cause, failedAt: entry.failedAt ?? time, endedAt: time }
  }
  const isEverywhere = active.every(({ hash }) => hash === revisionHashIn(update.name))
  if (ledger.verdict === 'Complete' && isEverywhere)
    return { ...entry, outcome: 'Complete', endedAt: time }
  return { ...entry, outcome: 'Progressing', endedAt: undefined }
}

/** A return to a template that was released before this one undoes it, by whatever tool it is made. */
function leave(
  entry: HistoryEntry,
  entries: HistoryEntry[],
  { before, update }: ObservedSet,
  time: string,
): HistoryEntry {
  const findFirst = (name: string): number => entries.findLastIndex((one) => one.revision === name)
  const ended = endEntry(entry, before, time)
  const isToLastGood = ended.outcome !== 'Complete' && update.name === before.currentRevision
  const first = findFirst(update.name)
  const isReturn = first < 0 ? isToLastGood : first > findFirst(entry.revision)
  if (!isReturn) return ended
  const outcome = ended.outcome === 'Failed' ? 'Failed' : 'Undone'
  return { ...ended, outcome, returnedTo: update.name }
}
