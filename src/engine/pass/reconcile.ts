import { inParallel } from '../../kube/pool.ts'
import { describeWrite } from '../../kube/write.ts'
import type { Action, Plan, Rejection } from '../contract/controller.ts'
import { type Claim, getClaim, NO_CLAIM, needsFence, quarantine } from '../reservation/lease.ts'
import type { PassContext } from './context.ts'
import { whyObserved } from './mode.ts'
import { claimAndMove, type Made, storeClaim } from './moves.ts'
import { QuotaSpent } from './quota.ts'
import { identityOf, type Reading, takeStep } from './snapshots.ts'

/** A delete and the create that takes its place are two rounds. A pass stays short all the same. */
const MOST_ROUNDS = 4
/** A sweep that has been busy elsewhere for this long reads a subject again before it moves. */
const STALE_AFTER = 3000

export interface Result {
  plan: Plan
  observed: boolean
  /** There is more to do at once. */
  unfinished: boolean
}

/**
 * Brings one subject as far as it can go now: step, write, look again, and at last report.
 * Undefined if the subject has gone. Throws {@link QuotaSpent} if it could not even begin.
 */
export async function reconcile(context: PassContext, first: Reading): Promise<Result | undefined> {
  const { allowance, runtime, sources } = context
  const rejected: Rejection[] = []
  let reading: Reading | undefined = first
  let unsettled: Made | undefined
  for (let round = 0; reading; round++) {
    const stepId = `${context.id}.${++context.tally.steps}`
    const plan = takeStep(reading, stepId, rejected)
    if (whyObserved(reading, sources.site)) return { plan, observed: true, unfinished: false }

    const work = remainingWork(reading, plan, rejected)
    const hasWork =
      work !== undefined || (reading.claim.unreadable === true && rejected.length === 0)
    const canAfford = allowance.forWrites > 0
    if (hasWork && !canAfford && round === 0) throw new QuotaSpent()
    const mayWork =
      canAfford && round < MOST_ROUNDS && (round < 2 || !allowance.isOverdrawn(runtime.now()))
    if (!hasWork || !mayWork) {
      const [isReported] = await Promise.all([sendStatus(context, plan), unsettled?.settle()])
      return { plan, observed: false, unfinished: hasWork || !isReported }
    }

    const isStale: boolean = round === 0 && runtime.now() - reading.at > STALE_AFTER
    const made: Made | undefined = isStale
      ? undefined
      : await carryOut(context, reading, work ?? {}, stepId, rejected)
    unsettled = made ?? unsettled
    const isOnlyMoves = !work?.prepare?.length && !work?.upkeep?.length
    const advanced: Reading | undefined =
      made && isOnlyMoves ? advance(reading, made, runtime.now()) : undefined
    reading = advanced ?? (await readAgain(context, reading, await unsettled?.settle()))
    if (!advanced) unsettled = undefined
  }
  return undefined
}

/** False if it is worth trying again soon. */
async function sendStatus({ writer, report }: PassContext, { status }: Plan): Promise<boolean> {
  if (!status) return true
  const outcome = await writer.send(status)
  if (outcome.result === 'refused') report(describeWrite(status), outcome.message)
  return outcome.result === 'landed' || outcome.result === 'refused'
}

/**
 * The reading with this pass's own moves folded in, which saves listing every member again. It is
 * as safe as a new one: if any other pass has been granted a move since, the next claim conflicts.
 */
function advance(reading: Reading, { attempts, claim }: Made, now: number): Reading | undefined {
  const landed = attempts.flatMap(({ move, outcome }) =>
    outcome.result === 'landed' ? [{ move, reply: outcome.text }] : [],
  )
  if (landed.length < attempts.length || now - reading.at > STALE_AFTER) return undefined
  const subject = reading.controller.advance?.(reading.subject, landed)
  return subject && { ...reading, subject, claim }
}

type Work = Pick<Plan, 'prepare' | 'moves' | 'upkeep'> & { fence?: boolean }

/** The plan's writes, less those already rejected and those that depend on one. */
function remainingWork(
  { controller, subject, claim }: Reading,
  { prepare = [], moves = [], upkeep = [] }: Plan,
  rejected: Rejection[],
): Work | undefined {
  const known = new Set(rejected.map(({ write }) => describeWrite(write)))
  const isRejected = (write: Action): boolean => known.size > 0 && known.has(describeWrite(write))
  if (prepare.some(isRejected)) return undefined
  const canClaim = !rejected.some(({ write }) => write.resource.kind === 'Lease')
  const fence = controller.finalizes && needsFence(subject, claim, moves.length > 0)
  if (fence && !canClaim && claim.lease) return undefined
  const work = {
    prepare,
    fence: fence && canClaim,
    moves: canClaim ? moves : [],
    upkeep: upkeep.filter((write) => !isRejected(write)),
  }
  return prepare.length + work.moves.length + work.upkeep.length > 0 ? work : undefined
}

/** Sends as much of the work as the allowance covers. */
async function carryOut(
  context: PassContext,
  reading: Reading,
  { prepare = [], fence, moves = [], upkeep = [] }: Work,
  stepId: string,
  rejected: Rejection[],
): Promise<Made | undefined> {
  const reject = (rejection: Rejection | undefined): void => {
    if (!rejection) return
    rejected.push(rejection)
    context.report(describeWrite(rejection.write), rejection.message)
  }
  const send = async (write: Action): Promise<boolean> => {
    const outcome = await context.writer.send(write)
    if (outcome.result === 'refused') reject({ write, message: outcome.message })
    return outcome.result === 'landed'
  }
  const affords = context.allowance.forRound()

  if (reading.claim.unreadable) {
    reject((await storeClaim(context, reading, quarantine(context.runtime.now()))).rejection)
    return undefined
  }
  for (const write of prepare) if (!affords(write) || !(await send(write))) return undefined
  if (fence) {
    const { rejection } = await storeClaim(context, reading, reading.claim)
    reject(rejection)
    // A namespace that is being deleted refuses a new Lease, and must not wait for the finalizer.
    if (!rejection || reading.claim.lease || moves.length > 0) return undefined
  }
  const { made, rejection } = await claimAndMove(context, reading, moves, affords, stepId)
  reject(rejection)
  await inParallel(
    upkeep.filter((write) => affords(write)),
    context.writer.width,
    async (write) => void (await send(write)),
  )
  return made
}

/** A claim that this pass has just written is as good as one that it has just read. */
async function readAgain(
  { sources, runtime }: PassContext,
  { controller, subject: before }: Reading,
  written: Claim | undefined,
): Promise<Reading | undefined> {
  const at = runtime.now()
  const claim =
    written ??
    (controller.unbudgeted
      ? NO_CLAIM
      : await getClaim(sources.cluster, controller.name, before, at))
  const selection = { namespace: before.namespace, name: before.name }
  for (const group of await controller.read({ ...sources, now: at }, selection)) {
    const subject = (await group.load()).find((found) => identityOf(found) === identityOf(before))
    if (subject) return { controller, subject, claim, at }
  }
  return undefined
}
