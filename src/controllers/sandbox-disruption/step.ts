import type { Move } from '../../budget/index.ts'
import type { Action, Plan, Turn } from '../../engine/contract/controller.ts'
import { withRejections } from '../../engine/status/conditions.ts'
import { hasFinalizer, type Note, record } from './claim.ts'
import { courseOf, deadlineOf, decideReleases, noteOf, type Protected, release } from './drain.ts'
import { obstacleTo, settingsNote, wantsProtection } from './eligibility.ts'
import { namespaceLedger } from './ledger.ts'
import type { Claimed } from './link.ts'
import { mark, unmark } from './marks.ts'
import { ensurePdb, removePdb } from './pdb.ts'
import type { NamespaceSubject } from './read.ts'
import { pdbRefusal, podRefusal } from './refusals.ts'

/**
 * Protection goes up in the order PDB, marks, and comes down in the order marks, PDB, finalizers.
 * Where passes overlap, a PDB that covers no pod may outlast the finalizers by a round.
 * A release is one budgeted write to the claim; the pod's marks follow what the claim records.
 */
export function step(subject: NamespaceSubject, turn: Turn): Plan {
  const { now } = turn
  const { eligible, others } = sortOut(subject)
  const deadline = deadlineOf(eligible, now)
  const holders = eligible.map((claimed) => ({ ...claimed, ...courseOf(claimed, deadline, now) }))
  const decision = decideReleases(holders, deadline, turn)
  const { moves, upkeep } = holderWrites(holders, decision.moves, deadline, turn)

  const strays = [...subject.unclaimed, ...others.flatMap(({ pod }) => pod ?? [])].flatMap(unmark)
  const removals = [...strays, ...others.flatMap((other) => dismiss(other, turn))]
  const remarks = [...holders.map((held) => ({ ...held, note: settingsNote(held) })), ...others]
  return {
    ledger: withRejections(namespaceLedger(decision.ledger, holders, remarks), turn.rejected),
    // A PDB that cannot be written must not hold up a release or the deletion of a claim.
    prepare: pdbRefusal(turn) ? [] : pdbWrites(subject, eligible, strays.length > 0),
    moves,
    upkeep: subject.isOvertaken ? upkeep : [...upkeep, ...removals],
    poll: subject.isOvertaken,
  }
}

function holderWrites(
  holders: Protected[],
  releases: Move[],
  deadline: number,
  turn: Turn,
): Required<Pick<Plan, 'moves' | 'upkeep'>> {
  const { now } = turn
  const noPdb = pdbRefusal(turn)
  const due = new Map(releases.map((move) => [move.member, move]))
  const moves: Plan['moves'] = []
  const upkeep: Action[] = []
  for (const holder of holders) {
    const move = due.get(holder.claim.metadata.name)
    const next = move ? release(holder, now) : holder
    const marks = marksOf(holder, noPdb === undefined)
    const note =
      podRefusal(holder.claim, marks, turn) ??
      noteOf(next, deadline, now) ??
      noPdb ??
      settingsNote(holder)
    const entries = record(holder.claim, { holds: true, drain: next.drain, note })
    if (move) moves.push(...entries.map((write) => ({ move, write })))
    else upkeep.push(...entries, ...marks)
  }
  return { moves, upkeep }
}

type Other = Claimed & { note: Note | undefined }

/** In order of name, so that the order of a list changes no message. */
function sortOut({ claims, otherPdbs }: NamespaceSubject): {
  eligible: Claimed[]
  others: Other[]
} {
  const eligible: Claimed[] = []
  const others: Other[] = []
  const nameOf = ({ claim }: Claimed): string => claim.metadata.name
  for (const claimed of claims.toSorted((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1))) {
    const wants = wantsProtection(claimed)
    const note = wants ? obstacleTo(claimed, otherPdbs) : settingsNote(claimed)
    if (wants && !note) eligible.push(claimed)
    else others.push({ ...claimed, note })
  }
  return { eligible, others }
}

function pdbWrites(
  { namespace, pdb }: NamespaceSubject,
  holders: Claimed[],
  hasStrayMarks: boolean,
): Action[] {
  const claims = holders.map(({ claim }) => claim.metadata)
  if (claims.length > 0) return ensurePdb(namespace, pdb, claims)
  // The same holders may come back. Only if their leaving is recorded does that move the version.
  const leaving = pdb ? ensurePdb(namespace, pdb, []) : []
  return leaving.length > 0 || hasStrayMarks ? leaving : removePdb(pdb)
}

function marksOf({ pod, stage }: Protected, hasPdb: boolean): Action[] {
  if (!pod || pod.metadata.deletionTimestamp) return []
  if (stage === 'released') return unmark(pod)
  return hasPdb ? mark(pod) : []
}

/** The finalizer stays until the pod's marks have gone. */
function dismiss({ claim, pod, note }: Other, turn: Turn): Action[] {
  const marks = pod ? unmark(pod) : []
  if (marks.length === 0) return record(claim, { holds: false, note })
  const refusal = podRefusal(claim, marks, turn)
  return refusal ? record(claim, { holds: hasFinalizer(claim.metadata), note: refusal }) : []
}
