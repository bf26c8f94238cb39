/** The revisions that an undo or a rollback has left, which `headroom release` will not repeat unasked. */
import { RETRY } from '../../fleet/history.ts'
import type { FleetStatus } from '../../fleet/schema.ts'
import type { Metadata } from '../../kube/object.ts'
import { GROUP } from '../../protocol/names.ts'

/** On a FleetRollout: revisions, separated by commas, the latest first. */
const UNDONE = `${GROUP}/undone`
const REMEMBERED = 20

type Annotated = Pick<Metadata, 'annotations'>

export function listUndone({ annotations }: Annotated): string[] {
  return annotations?.[UNDONE]?.split(',') ?? []
}

/** The annotation for a rollout that goes `to` a revision, and has perhaps `undone` another. */
export function noteUndone(
  rollout: Annotated,
  { to, undone }: { to: string; undone?: string },
): Record<string, string | undefined> {
  const revisions = [...new Set([undone, ...listUndone(rollout)])].filter(
    (revision) => revision && revision !== to,
  )
  return { [UNDONE]: revisions.slice(0, REMEMBERED).join() || undefined }
}

/** A release that was rolled back is still in the spec, so it takes this annotation to try it again. */
export function requestRetry(
  { history: [latest] = [] }: FleetStatus,
  revision: string,
): Record<string, string> | undefined {
  const isRolledBack = latest?.revision === revision && latest.outcome === 'RolledBack'
  return isRolledBack ? { [RETRY]: latest.startedAt } : undefined
}
