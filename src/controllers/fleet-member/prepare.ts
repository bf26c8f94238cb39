/**
 * Makes one round's writes ready. Nothing of a release is applied until every object that can be
 * checked has passed a dry run, which for a large release takes several rounds.
 */
import type { FailedWrite } from '../../engine/contract/index.ts'
import type { Manifest } from '../../fleet/schema.ts'
import { Failure } from '../../kube/errors.ts'
import { inParallel } from '../../kube/pool.ts'
import { isBeingStarted, isPending, listOpenGroups, takeAffordable } from './batch.ts'
import { type Checker, check, isReadWhole, type Ready, type Verdict } from './check.ts'
import type { Change } from './compare.ts'
import { BATCH_BYTES } from './footprint.ts'
import type { Live } from './objects.ts'
import { awaitsFoundation, combine, holds, isEarly, isFoundation, isLagging } from './refusals.ts'
import type { Release } from './release.ts'

const WIDTH = 16
/** With these, a round's checks stay well within the time in which its writes must be sent. */
const MOST_CHECKS = 1000
const MOST_CHECKED_BYTES = 4 * BATCH_BYTES
/** For the reads that follow the checks, and the write of the inventory. */
const RESERVED_REQUESTS = 4

/** What the dry runs of one round came to. Each map is by the key of an item. */
export interface Prepared {
  /** The objects that have passed, with the hash of their fields if that is known. */
  checked: Map<string, string>
  /** The writes to send, in order. */
  batch: Map<string, Ready>
  /** For objects that were applied earlier: the write that would put each back, if it was looked at. */
  repairs: Map<string, Ready>
  /** Stale objects that hold what a new one needs, with the refusal that deleting them would end. */
  holders: Map<Live, FailedWrite>
  failure?: FailedWrite
}

interface Round extends Checker {
  release: Release
  changes: readonly Change[]
  stale: readonly Live[]
  /** Edits are not put back. */
  leavesDrift: boolean
  /** The last pass met an error, so a check that passed before then no longer counts. */
  isInDoubt: boolean
  now: number
  requestsLeft(): number
}

export async function prepare(round: Round): Promise<Prepared> {
  const { release, changes, leavesDrift, now } = round
  const prepared: Prepared = {
    checked: new Map(),
    batch: new Map(),
    repairs: new Map(),
    holders: new Map(),
  }
  const pending = changes.filter(isPending)
  const foundations = pending.filter(isFoundation)
  const failed: FailedWrite[] = []
  const early = new Map<Change, FailedWrite | undefined>()
  const memo = ({ key, entry }: Change): string => key + entry.hash
  /** `cost` is the most requests that a change may need, and `likely` how many it will probably need. */
  const affordable = (
    some: readonly Change[],
    bytes: number,
    cost: (change: Change) => number,
    likely = cost,
  ): Change[] => {
    const inQuota = takeAffordable(some, round.requestsLeft() - RESERVED_REQUESTS, bytes, cost)
    return takeAffordable(inQuota, MOST_CHECKS, bytes, likely)
  }

  /** Files a refusal where it belongs, and returns any other verdict. */
  const sort = (change: Change, verdict: Verdict): Ready | undefined => {
    if (!('failure' in verdict)) return verdict
    const { write, failure } = verdict
    const holder = round.stale.find((live) => holds(live, change.step, failure.message))
    if (holder) prepared.holders.set(holder, verdict)
    if (holder || isEarly(change, failure, pending)) early.set(change, verdict)
    else if (isLagging(change, failure, changes, now))
      failed.push({ write, failure: new Failure('transient', failure.message) })
    else failed.push(verdict)
    return undefined
  }

  const suspect = changes.filter(
    (change) =>
      change.need === 'verify' ||
      (!leavesDrift &&
        !isBeingStarted(change, now) &&
        (change.need === 'correct' || change.need === 'restore')),
  )
  for (const [change, verdict] of await checkAll(
    round,
    affordable(suspect, BATCH_BYTES, () => 5),
    () => false,
  ))
    if ('failure' in verdict) failed.push(verdict)
    else prepared.repairs.set(change.key, verdict)

  for (const change of pending)
    if (awaitsFoundation(change.step, foundations)) early.set(change, undefined)
  const unchecked = pending.filter(
    (change) =>
      change.entry.state === 'new' &&
      change.need === 'apply' &&
      !early.has(change) &&
      !release.checked.has(memo(change)),
  )
  const checking = affordable(
    unchecked,
    MOST_CHECKED_BYTES,
    ({ live }) => (live ? 2 : 1),
    (change) => 1 + Number(isReadWhole(change)),
  )
  for (let rest = checking; rest.length > 0; ) {
    const slice = takeAffordable(rest, Infinity, BATCH_BYTES, () => 0)
    rest = rest.slice(slice.length)
    for (const [change, verdict] of await checkAll(round, slice, () => false)) {
      const ready = sort(change, verdict)
      if (ready) release.checked.set(memo(change), ready.fields ?? '')
    }
  }
  for (const change of pending) {
    const fields = release.checked.get(memo(change))
    if (fields !== undefined) prepared.checked.set(change.key, fields)
  }
  if (failed.length > 0 || checking.length < unchecked.length)
    return { ...prepared, failure: combine(failed) }

  // What could not be checked yet gets another chance after each group.
  const groups = listOpenGroups(changes).slice(0, early.size > 0 ? 1 : undefined)
  const isDue = (change: Change): boolean =>
    change.need === 'apply' &&
    !early.has(change) &&
    !isBeingStarted(change, now) &&
    !isKeptInPlace(change, now)
  const isChecked = (change: Change): boolean =>
    Boolean(prepared.checked.get(change.key) || (!round.isInDoubt && change.entry.fields))
  const isSpent = checking.length > 0 && round.requestsLeft() <= RESERVED_REQUESTS
  const due = isSpent
    ? []
    : affordable(
        groups.flat().filter(isDue),
        BATCH_BYTES,
        (change) => 1 + Number(!isChecked(change)) + Number(!!change.live),
        (change) => 1 + Number(!isChecked(change)) + Number(isReadWhole(change)),
      )
  const verdicts = await checkAll(round, due, isChecked)
  for (const group of groups) {
    const ready = group.map((change) => {
      const verdict = verdicts.get(change)
      const next = verdict && sort(change, verdict)
      if (next) prepared.batch.set(change.key, next)
      return next
    })
    if (!ready.every((next) => next && !next.isPreparation)) break
  }
  if (failed.length > 0) return { ...prepared, batch: new Map(), failure: combine(failed) }
  // With nothing left to apply before it, a refusal can no longer be put down to the order.
  const isStuck = prepared.batch.size + prepared.holders.size === 0 && !isSpent
  const refusals = isStuck ? (groups[0] ?? []).flatMap((change) => early.get(change) ?? []) : []
  return { ...prepared, failure: combine(refusals) }
}

async function checkAll(
  round: Round,
  changes: readonly Change[],
  isChecked: (change: Change) => boolean,
): Promise<Map<Change, Verdict>> {
  const manifests = await round.release.load(changes.map(({ step }) => step))
  const verdicts: Verdict[] = []
  await inParallel(changes.entries(), WIDTH, async ([index, change]) => {
    verdicts[index] = await check(round, change, manifests[index] as Manifest, isChecked(change))
  })
  return new Map(changes.map((change, index) => [change, verdicts[index] as Verdict]))
}

/** Replacing a Job frees its name, which must wait while a second create of it may still land. */
function isKeptInPlace({ live, entry }: Change, now: number): boolean {
  return live !== undefined && live.appliedBy?.hash !== entry.hash && now < (entry.keepUntil ?? 0)
}
