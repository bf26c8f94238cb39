/** Reads a FleetRollout's history. It is also the latch that keeps a rollback from flapping. */
import type { Metadata } from '../kube/object.ts'
import type { HistoryEntry } from '../protocol/history.ts'
import { GROUP } from '../protocol/names.ts'
import { type FleetStatus, MESSAGE } from './schema.ts'

/** On a FleetRollout: the `startedAt` of a release that was rolled back, and is to be tried again. */
export const RETRY = `${GROUP}/retry`

type Annotated = Pick<Metadata, 'annotations'>

/** The entry for the release that is in the spec. Undefined if that release has yet to begin. */
export function findCurrentEntry(
  revision: string | undefined,
  history: readonly HistoryEntry[] | undefined,
  { annotations }: Annotated,
): HistoryEntry | undefined {
  const [latest] = history ?? []
  if (!latest || latest.revision !== revision) return undefined
  return latest.outcome === 'RolledBack' && annotations?.[RETRY] === latest.startedAt
    ? undefined
    : latest
}

/**
 * The revision that clusters are taken to: the spec's, or the one that a rollback returned to.
 * That goes by the stored history alone. So a rollback begins only once it is recorded, and no
 * pass that sees the clusters healthy again can give them the failed release a second time.
 */
export function chooseTarget(
  revision: string,
  history: readonly HistoryEntry[] | undefined,
  rollout: Annotated,
): string {
  const entry = findCurrentEntry(revision, history, rollout)
  return (entry?.outcome === 'RolledBack' && entry.returnedTo) || revision
}

/** A rollout from before there was a history still knows its good revisions, and when each was made. */
export function readHistory(
  { history, lastGoodRevision, previousGoodRevision }: FleetStatus,
  revisions: readonly { metadata: Metadata }[],
): HistoryEntry[] {
  if (history) return history
  return [lastGoodRevision, previousGoodRevision].flatMap((revision): HistoryEntry[] => {
    const { metadata } = revisions.find((one) => one.metadata.name === revision) ?? {}
    if (!metadata?.creationTimestamp) return []
    const { name, annotations, creationTimestamp: startedAt } = metadata
    return [{ revision: name, message: annotations?.[MESSAGE], startedAt, outcome: 'Complete' }]
  })
}
