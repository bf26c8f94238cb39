import { objectSchema } from '../kube/object.ts'
import {
  type Claim,
  type Content,
  claimWrite,
  entryKey,
  getClaim,
  liveEntries,
  MAX_ENTRIES,
  SEND_WINDOW,
  withGrants,
} from './claim.ts'
import type { PassContext } from './context.ts'
import type { Plan, Rejection } from './controller.ts'
import { inParallel } from './pool.ts'
import { type Attempt, settle } from './settle.ts'
import type { Reading } from './survey.ts'
import { UNSENT } from './writer.ts'

type PlannedMove = NonNullable<Plan['moves']>[number]

/** How many writes of one subject are in flight at once. */
export const WRITE_WIDTH = 16
const SETTLE_ATTEMPTS = 3

export interface Stored {
  /** The claim as this write left it. Absent if the write did not land. */
  claim?: Claim
  rejection?: Rejection
}

/** Claims the moves, makes them, and settles the claim. If another pass claimed first, does nothing. */
export async function claimAndMove(
  context: PassContext,
  reading: Reading,
  planned: PlannedMove[],
  stepId: string,
): Promise<Stored> {
  const live = liveEntries(reading.claim.entries, reading.subject.versions, reading.at)
  const moves = fitting(planned, new Set(live.map(entryKey)))
  if (moves.length === 0) return {}

  const expiresAt = context.runtime.now() + SEND_WINDOW
  const entries = withGrants(live, moves, stepId, expiresAt)
  const granted = await storeClaim(context, reading, { entries, refusals: reading.claim.refusals })
  if (!granted.claim) return granted

  const attempts = await makeMoves(context, reading, moves, expiresAt)
  context.tally.moves += attempts.filter(({ outcome }) => outcome.result === 'landed').length

  let claim = granted.claim
  for (let tries = 1; ; tries++) {
    const now = context.runtime.now()
    const step = { id: stepId, now, generation: reading.subject.owner?.metadata.generation }
    const settled = await storeClaim(context, { ...reading, claim }, settle(claim, attempts, step))
    // An entry that is left unsettled only holds its slot until it lapses.
    if (settled.claim || tries === SETTLE_ATTEMPTS) return { claim: settled.claim }
    claim = await getClaim(context.sources.cluster, reading.controller.name, reading.subject, now)
    if (claim.unreadable) return {}
  }
}

export async function storeClaim(
  context: PassContext,
  reading: Reading,
  content: Content,
): Promise<Stored> {
  const write = claimWrite(reading.controller.name, reading.subject, reading.claim, content)
  const outcome = await context.writer.send(write)
  if (outcome.result === 'refused') return { rejection: { write, message: outcome.message } }
  if (outcome.result !== 'landed') return {}
  return { claim: { ...content, lease: objectSchema.parse(JSON.parse(outcome.text)).metadata } }
}

/** The moves that the claim has room for. One that it already lists takes no more. */
function fitting(moves: PlannedMove[], listed: Set<string>): PlannedMove[] {
  let room = MAX_ENTRIES - listed.size
  return moves.filter(({ move }) => listed.has(entryKey(move)) || room-- > 0)
}

async function makeMoves(
  { writer }: PassContext,
  { controller }: Reading,
  moves: PlannedMove[],
  sendBy: number,
): Promise<Attempt[]> {
  const attempts: Attempt[] = []
  const refusedRevisions = new Set<string | undefined>()
  await inParallel(moves, WRITE_WIDTH, async ({ move, write }) => {
    const speaksForAll = controller.interchangeable === true && move.action === 'create'
    const isHopeless = speaksForAll && refusedRevisions.has(move.revision)
    const outcome = isHopeless ? UNSENT : await writer.send(write, sendBy)
    if (speaksForAll && outcome.result === 'refused') refusedRevisions.add(move.revision)
    attempts.push({
      move,
      outcome,
      holds: speaksForAll ? { revision: move.revision } : { member: move.member },
    })
  })
  return attempts
}
