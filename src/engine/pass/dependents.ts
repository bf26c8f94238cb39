/** Keeps the finalizer and the note on each of a rollout's dependents, such as a SandboxClaim. */
import type { Failure } from '../../kube/errors.ts'
import { combinePatches } from '../../kube/json.ts'
import { describeWrite, patch, type Write } from '../../kube/write.ts'
import type { DependentsFormat } from '../contract/controller.ts'
import type { Dependent } from '../contract/writes.ts'
import { changedFinalizers, hasFinalizer } from '../finalizers.ts'
import { writeError } from '../status/errors.ts'
import { remedy } from '../status/remedies.ts'
import { renderMessage } from '../status/render.ts'
import type { Note } from '../status/status.ts'
import type { OutgoingWrite } from '../writer.ts'

interface Writes<Move> {
  moves: Move[]
  housekeeping: OutgoingWrite[]
}

interface WriteProgress {
  findFailure(write: Write): { failure: Failure } | undefined
  /** It has yet to be sent in this pass. */
  isDue(write: Write): boolean
}

/**
 * The plan's writes, with the dependents' changes added. Two patches that are conditional on one
 * version cannot both land, so a change joins the controller's own patch of that object, if any.
 */
export function withDependents<
  Move extends { move: { member: string }; write(): OutgoingWrite | undefined },
>(
  plan: Partial<Writes<Move>> & { dependents?: { format: DependentsFormat; list: Dependent[] } },
  progress: WriteProgress,
): Writes<Move> {
  const { moves = [], housekeeping = [], dependents } = plan
  if (!dependents) return { moves, housekeeping }
  const changes = dependents.list.flatMap(
    (one) => changeDependent(one, dependents.format, progress) ?? [],
  )
  const byTarget = new Map(changes.map((change) => [describeWrite(change), change]))
  const join = (write: OutgoingWrite): OutgoingWrite => {
    const change = byTarget.get(describeWrite(write))
    return change ? { ...write, ...change, body: combinePatches(write.body, change.body) } : write
  }
  const moved = new Set(moves.map(({ move }) => move.member))
  const patched = new Set(housekeeping.map(describeWrite))
  return {
    moves: moves.map((planned) => ({
      ...planned,
      write() {
        const write = planned.write()
        return write && join(write)
      },
    })),
    housekeeping: [
      ...housekeeping.map(join),
      ...changes.filter((change) => !moved.has(change.name) && !patched.has(describeWrite(change))),
    ],
  }
}

function changeDependent(
  dependent: Dependent,
  format: DependentsFormat,
  progress: WriteProgress,
): OutgoingWrite | undefined {
  const { resource, metadata, needsFinalizer, writes } = dependent
  const isHeld = hasFinalizer(metadata, format.finalizer)
  const finalizers = changedFinalizers(
    metadata,
    format.finalizer,
    needsFinalizer || (isHeld && writes.length > 0),
  )

  // Every pass tries a failed write afresh. Until it has, the note stands, or it would come and go.
  const failed = failureNote(writes, format, progress)
  const isUndecided = !failed && writes.some(progress.isDue)
  const note = isUndecided ? undefined : (failed ?? dependent.note)
  const before = metadata.annotations?.[format.annotation]
  const text = isUndecided ? before : note && `${note.reason}: ${renderMessage(note)}`
  if (!finalizers && text === before) return undefined

  const about = { resource, metadata }
  const annotations = { [format.annotation]: text ?? null }
  const isWell = needsFinalizer && text === undefined
  return {
    ...patch(resource, metadata, { metadata: { finalizers, annotations } }),
    events: isWell ? [{ about, type: 'Normal', cause: format.allIsWell }] : [],
    kubeEvents:
      note && text !== before
        ? [{ about, type: 'Warning', reason: note.reason, message: renderMessage(note) }]
        : [],
  }
}

function failureNote(
  writes: Write[],
  format: DependentsFormat,
  { findFailure }: WriteProgress,
): Note | undefined {
  for (const write of writes) {
    const { failure } = findFailure(write) ?? {}
    if (!failure) continue
    const error = writeError(write, failure, 0)
    const reason = format.errorReasons[write.resource.kind] ?? error.reason
    return {
      reason,
      causes: [{ type: 'Stored', sentence: error.message }],
      remedies: [remedy('RemoveCause')],
    }
  }
  return undefined
}
