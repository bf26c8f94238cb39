import { objectSchema } from '../../kube/object.ts'
import { inParallel } from '../../kube/pool.ts'
import type { PlannedMove, Rejection } from '../contract/controller.ts'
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
} from '../reservation/lease.ts'
import { type Attempt, settle } from '../reservation/release.ts'
import type { PassContext } from './context.ts'
import type { Affords } from './quota.ts'
import type { Reading } from './snapshots.ts'
import { type Outcome, UNSENT, type Writer } from './writer.ts'

const SETTLE_ATTEMPTS = 3

export interface Stored {
  /** The claim as this write left it. Absent if the write did not land. */
  claim?: Claim
  rejection?: Rejection
}

/** Moves that have been sent, and that the stored claim still lists. */
export interface Made {
  attempts: Attempt[]
  /** The claim with those moves settled. Storing it, or any claim that builds on it, settles them. */
  claim: Claim
  /** Stores it, and returns the claim as it then is. */
  settle(): Promise<Claim | undefined>
}

/** Claims the moves that it can and makes them. If another pass claimed first, does nothing. */
export async function claimAndMove(
  context: PassContext,
  reading: Reading,
  planned: PlannedMove[],
  affords: Affords,
  stepId: string,
): Promise<{ made?: Made; rejection?: Rejection }> {
  const live = liveEntries(reading.claim.entries, reading.subject.versions, reading.at)
  const moves = fitting(probing(planned, reading.claim), new Set(live.map(entryKey))).filter(
    ({ write, vet }) => affords(write, { mayBeUndone: vet !== undefined }),
  )
  if (moves.length === 0) return {}

  const expiresAt = context.runtime.now() + SEND_WINDOW
  const entries = withGrants(live, moves, stepId, expiresAt)
  const granted = await storeClaim(context, reading, { entries, refusals: reading.claim.refusals })
  if (!granted.claim) return granted

  const attempts = await makeMoves(context, reading, moves, expiresAt)
  context.tally.moves += attempts.filter(({ outcome }) => outcome.result === 'landed').length
  const generation = reading.subject.owner?.metadata.generation
  const step = { id: stepId, now: context.runtime.now(), generation }
  const settled = (claim: Claim): Claim => ({ ...claim, ...settle(claim, attempts, step) })
  const claim = settled(granted.claim)
  return {
    made: { attempts, claim, settle: () => storeSettled(context, { ...reading, claim }, settled) },
  }
}

async function storeSettled(
  context: PassContext,
  reading: Reading,
  settled: (claim: Claim) => Claim,
): Promise<Claim | undefined> {
  let { claim } = reading
  for (let tries = 1; ; tries++) {
    const stored = await storeClaim(context, { ...reading, claim }, claim)
    // An entry that is left unsettled only holds its slot until it lapses.
    if (stored.claim || tries === SETTLE_ATTEMPTS) return stored.claim
    const { sources, runtime } = context
    claim = settled(
      await getClaim(sources.cluster, reading.controller.name, reading.subject, runtime.now()),
    )
    if (claim.unreadable) return undefined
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

/** Of a revision whose creates were last refused, only one is tried until one gets through. */
function probing(moves: PlannedMove[], { refusals }: Claim): PlannedMove[] {
  const doubted = new Set(refusals.flatMap(({ revision }) => revision ?? []))
  const untried = new Set(doubted)
  return moves.filter(
    ({ move: { revision = '' } }) => !doubted.has(revision) || untried.delete(revision),
  )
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
  await inParallel(moves, writer.width, async (planned) => {
    const { move } = planned
    const speaksForAll = controller.interchangeable === true && move.action === 'create'
    const isHopeless = speaksForAll && refusedRevisions.has(move.revision)
    const outcome = isHopeless ? UNSENT : await makeMove(writer, planned, sendBy)
    if (speaksForAll && outcome.result === 'refused') refusedRevisions.add(move.revision)
    attempts.push({
      move,
      outcome,
      holds: speaksForAll ? { revision: move.revision } : { member: move.member },
    })
  })
  return attempts
}

async function makeMove(
  writer: Writer,
  { write, vet }: PlannedMove,
  sendBy: number,
): Promise<Outcome> {
  const outcome = await writer.send(write, sendBy)
  const unfit = outcome.result === 'landed' ? vet?.(outcome.text) : undefined
  if (!unfit) return outcome
  await writer.send(unfit.undo)
  return { result: 'refused', message: unfit.message, inDoubt: outcome.inDoubt }
}
