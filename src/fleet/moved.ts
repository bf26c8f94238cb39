/** What the hub notes on a binding with each move: the leave to apply, and what the cluster has run. */
import * as z from 'zod'
import { AnnotationCodec } from '../kube/annotation.ts'
import { strings } from '../kube/object.ts'
import { HISTORY_LENGTH } from '../protocol/history.ts'
import { GROUP } from '../protocol/names.ts'
import type { Binding, FleetStatus } from './schema.ts'

const MOVED = new AnnotationCodec(
  `${GROUP}/moved`,
  z.object({
    /** The binding and the generation that the move made. A create gives no leave. */
    leave: z.object({ uid: z.string(), generation: z.number() }).optional(),
    /** Revisions on which the cluster has been healthy, the latest first. */
    hasRun: z.array(z.string()),
    /** The cluster's values for the revision's variables, as they were at the move. */
    values: strings.optional(),
  }),
)

/** The annotations for a move that creates a binding, or that updates this one. */
export function noteMove(
  binding: Binding | undefined,
  note: { hasRun: string[]; values: Record<string, string> },
): Record<string, string> {
  const { uid, generation = 0 } = binding?.metadata ?? {}
  const leave = uid === undefined ? undefined : { uid, generation: generation + 1 }
  const hasRun = note.hasRun.slice(0, HISTORY_LENGTH)
  const values = Object.keys(note.values).length > 0 ? note.values : undefined
  return { [MOVED.key]: MOVED.encode({ leave, hasRun, values }) }
}

/** A cluster goes by these and not by the configuration, so that a changed value waits for a move. */
export function readValues({ metadata }: Binding): Record<string, string> {
  return MOVED.readOrDiscard(metadata)?.values ?? {}
}

/**
 * Whether this very generation came from a move, and so cost a slot. A binding that was restored
 * from a backup has another uid, and one that was edited by hand has another generation.
 */
export function hasLeave({ metadata }: Binding): boolean {
  const leave = MOVED.readOrDiscard(metadata)?.leave
  return leave?.uid === metadata.uid && leave.generation === metadata.generation
}

/** `alike` are other revisions that give the cluster just what its own does. */
export function listRunRevisions(
  { metadata, spec, status }: Binding,
  rollout: FleetStatus,
  alike: readonly string[],
): string[] {
  const { generation = 0 } = metadata
  // Format 1 kept no list. A binding that it has updated is taken to have run the good revisions.
  const assumed = generation > 1 ? [rollout.lastGoodRevision, rollout.previousGoodRevision] : []
  const earlier = metadata.annotations?.[MOVED.key]
    ? (MOVED.readOrDiscard(metadata)?.hasRun ?? [])
    : assumed
  const present = status?.healthyGeneration === generation ? [...alike, spec.revision] : []
  return [...new Set([...present, ...earlier])].filter((revision) => revision !== undefined)
}
