/**
 * Protection goes up in the order PDB, marks, and comes down in the order marks, PDB, finalizers.
 * Where passes overlap, a PDB that covers no pod may outlast the finalizers by a round.
 */
import type { Decision, Dependent, Move, Prerequisite } from '../../engine/contract/index.ts'
import type { Write } from '../../kube/write.ts'
import { recordDrain } from './claim.ts'
import { drainNote, release } from './drain.ts'
import { settingsNote } from './eligibility.ts'
import { unmark } from './marks.ts'
import type { ObservedDrain } from './observe.ts'
import { ensurePdb, removePdb } from './pdb.ts'

/** A PDB that cannot be written holds back new marks, and neither a release nor a claim's deletion. */
export function prerequisites(drain: ObservedDrain): Prerequisite[] {
  const blocks = [...drain.holders.values()].flatMap(({ stage, marks }) =>
    stage === 'released' ? [] : marks,
  )
  return pdbWrites(drain).map((write) => ({ ...write, blocks }))
}

/** A release is one write to the claim. */
export function write({ holders, now }: ObservedDrain, { member }: Move): Write | undefined {
  const holder = holders.get(member)
  return holder && recordDrain(holder.claim, release(holder, now).drain)[0]
}

export function housekeeping(drain: ObservedDrain, { moves }: Decision): Write[] {
  const { object, holders, others } = drain
  const released = new Set(moves.map(({ member }) => member))
  const kept = [...holders].flatMap(([name, holder]) =>
    released.has(name) ? [] : [...recordDrain(holder.claim, holder.drain), ...holder.marks],
  )
  if (object.isOvertaken) return kept
  return [
    ...kept,
    ...staleMarks(drain),
    ...others.flatMap(({ claim }) => recordDrain(claim, undefined)),
  ]
}

export function listDependents(drain: ObservedDrain, { moves }: Decision): Dependent[] {
  const { object, holders, others, deadline, now } = drain
  const released = new Set(moves.map(({ member }) => member))
  const pdb = pdbWrites(drain)
  const kept = Array.from(holders, ([name, holder]): Dependent => {
    const note = drainNote(released.has(name) ? release(holder, now) : holder, deadline, now)
    // The owner of a sandbox that is about to be evicted needs that warning more than the PDB's.
    const writes = note ? holder.marks : [...holder.marks, ...pdb]
    return { ...holder.claim, needsFinalizer: true, note: note ?? settingsNote(holder), writes }
  })
  if (object.isOvertaken) return kept
  return [
    ...kept,
    ...others.map(({ claim, note, marks }) => ({
      ...claim,
      needsFinalizer: false,
      note,
      writes: marks,
    })),
  ]
}

function staleMarks({ object, others }: ObservedDrain): Write[] {
  return [...object.unclaimed.flatMap(unmark), ...others.flatMap(({ marks }) => marks)]
}

function pdbWrites(drain: ObservedDrain): Write[] {
  const { namespace, pdb } = drain.object
  const claims = Array.from(drain.holders.values(), ({ claim }) => claim.metadata)
  if (claims.length > 0) return ensurePdb(namespace, pdb, claims)
  // The same holders may come back. Only if their leaving is recorded does that move the version.
  const leaving = pdb ? ensurePdb(namespace, pdb, []) : []
  return leaving.length > 0 || staleMarks(drain).length > 0 ? leaving : removePdb(pdb)
}
