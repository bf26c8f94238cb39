/** One round's writes: the prerequisites, then the moves that can be reserved, then the housekeeping. */
import { inParallel } from '../../kube/pool.ts'
import type { Prerequisite } from '../contract/writes.ts'
import type { Attempt } from '../reservation/backoff.ts'
import {
  liveMoves,
  MAX_MOVES,
  moveKey,
  type StoredBackoff,
  type StoredMove,
} from '../reservation/lease.ts'
import type { Reservation } from '../reservation/reservation.ts'
import { type Outcome, type OutgoingWrite, refusal, UNSENT, type Writer } from '../writer.ts'
import type { PassContext } from './context.ts'
import type { PlannedMove } from './plan.ts'
import type { RoundQuota } from './quota.ts'
import { type Snapshot, STALE_AFTER } from './snapshots.ts'
import type { Work } from './work.ts'

export interface RoundContext {
  id: string
  pass: PassContext
  snapshot: Snapshot
  reservation: Reservation
  /** For every write but a move, whose refusal is kept in the reservation instead. */
  send(write: OutgoingWrite): Promise<Outcome>
}

type BuiltMove = Omit<PlannedMove, 'write'> & { write: OutgoingWrite }

/** Sends as much of the work as the quota covers, and resolves to how the moves went. */
export async function sendWork(
  round: RoundContext,
  { prerequisites, moves, housekeeping }: Work,
): Promise<Attempt[]> {
  const { pass, send } = round
  const affords = pass.quota.forRound()
  const startedAt = pass.runtime.now()
  for (const group of splitIntoGroups(prerequisites)) {
    let landed = 0
    await inParallel(
      group.filter((write) => affords(write)),
      pass.writer.width,
      async (write) => {
        if ((await send(write)).result === 'landed') landed++
      },
    )
    if (landed < group.length) return []
  }
  // The moves were decided before that wait. The next round has no prerequisites, and decides afresh.
  if (pass.runtime.now() - startedAt > STALE_AFTER) return []
  // A new member may need housekeeping before it can serve, so a long run of moves must leave it a share.
  const share = Math.max(0, Math.floor(pass.quota.forWrites / 2))
  const assured = housekeeping.slice(0, share).filter((write) => affords(write))
  const attempts = await reserveAndMove(round, moves, affords)
  await inParallel(
    [...assured, ...housekeeping.slice(share).filter((write) => affords(write))],
    pass.writer.width,
    async (write) => void (await send(write)),
  )
  return attempts
}

function splitIntoGroups(prerequisites: Prerequisite[]): Prerequisite[][] {
  const groups: Prerequisite[][] = []
  for (const write of prerequisites) {
    const last = groups.at(-1)
    if (write.group !== undefined && last?.[0]?.group === write.group) last.push(write)
    else groups.push([write])
  }
  return groups
}

/** If another pass has reserved anything since the snapshot was read, this makes no move. */
async function reserveAndMove(
  round: RoundContext,
  planned: PlannedMove[],
  affords: RoundQuota,
): Promise<Attempt[]> {
  const { id, pass, snapshot, reservation } = round
  const { object, at } = snapshot
  const live = liveMoves(reservation.stored.moves, object.versions, at)
  const moves = fitting(probing(planned, reservation.stored.backoffs), live).flatMap(
    (one): BuiltMove[] => {
      const write = one.write()
      return write && affords(write, { mayBeUndone: one.verifyAdmission !== undefined })
        ? [{ ...one, write }]
        : []
    },
  )
  if (moves.length === 0) return []

  const sendBy = await reservation.reserve(object, live, moves, id)
  if (sendBy === undefined) return []
  const attempts = await makeMoves(round, moves, sendBy)
  pass.tally.moves += attempts.filter(
    ({ holds, outcome }) => holds && outcome.result === 'landed',
  ).length
  reservation.noteAttempts(attempts, {
    id,
    now: pass.runtime.now(),
    generation: object.owner?.metadata.generation,
  })
  return attempts
}

/** Of a revision whose creates were last refused, only one is tried until one gets through. */
function probing(moves: PlannedMove[], backoffs: StoredBackoff[]): PlannedMove[] {
  const doubted = new Set(backoffs.flatMap(({ revision }) => revision ?? []))
  const untried = new Set(doubted)
  return moves.filter(
    ({ move: { revision = '' } }) => !doubted.has(revision) || untried.delete(revision),
  )
}

/** The moves that the Lease has room for. One that it already lists takes no more. */
function fitting(moves: PlannedMove[], live: StoredMove[]): PlannedMove[] {
  const listed = new Set(live.map(moveKey))
  let room = MAX_MOVES - listed.size
  return moves.filter(({ move }) => listed.has(moveKey(move)) || room-- > 0)
}

async function makeMoves(
  { pass: { writer }, send }: RoundContext,
  moves: BuiltMove[],
  sendBy: number,
): Promise<Attempt[]> {
  const attempts: Attempt[] = []
  const refusedRevisions = new Set<string>()
  await inParallel(moves, writer.width, async (built) => {
    const { move, holds, write } = built
    if (!holds)
      return void attempts.push({ move, write, outcome: await send({ ...write, sendBy }) })
    const isHopeless = holds.revision !== undefined && refusedRevisions.has(holds.revision)
    const outcome = isHopeless ? UNSENT : await makeMove(writer, built, sendBy)
    if (holds.revision !== undefined && outcome.result === 'refused')
      refusedRevisions.add(holds.revision)
    attempts.push({ move, write, holds, outcome })
  })
  return attempts
}

async function makeMove(
  writer: Writer,
  { write, verifyAdmission }: BuiltMove,
  sendBy: number,
): Promise<Outcome> {
  const outcome = await sendInOrder(writer, write, sendBy)
  const unfit = outcome.result === 'landed' ? verifyAdmission?.(outcome.text) : undefined
  if (!unfit) return outcome
  await writer.send(unfit.undo)
  return refusal(unfit.failure, outcome.inDoubt)
}

/** The outcome of the first write that does not land, or else of the last. It is in doubt if any was. */
async function sendInOrder(writer: Writer, write: OutgoingWrite, sendBy: number): Promise<Outcome> {
  let outcome = UNSENT
  for (const step of [...(write.first ?? []), write]) {
    const { inDoubt } = outcome
    outcome = await writer.send(step, sendBy)
    if (inDoubt) outcome = { ...outcome, inDoubt }
    if (outcome.result !== 'landed') break
  }
  return outcome
}
