/** What a pass would decide now, for the API and the command. It changes nothing in any cluster. */
import { blankFigures, describeRemedy } from '../../budget/index.ts'
import { type Failure, toFailure } from '../../kube/errors.ts'
import { timestamp } from '../../kube/object.ts'
import type { Write } from '../../kube/write.ts'
import type { Details, Rollout } from '../../protocol/api.ts'
import type { Scope } from '../../protocol/message.ts'
import type { ControllerName } from '../../protocol/names.ts'
import { type Controller, isRolloutController } from '../contract/controller.ts'
import type { Selection, Site, Sources } from '../contract/objects.ts'
import { MANAGED } from '../contract/settings.ts'
import { FORGOTTEN_AFTER, isAbout } from '../reservation/backoff.ts'
import { leaseWrite } from '../reservation/lease.ts'
import { continuing, isWriteError, readError, withError, writeError } from '../status/errors.ts'
import { openStatusStore, type StatusTarget, statusWrite } from '../status/publish.ts'
import { renderMessage, summarize } from '../status/render.ts'
import type { Status } from '../status/status.ts'
import { whyObserved } from './mode.ts'
import { nextWork } from './next.ts'
import { currentBackoffs, type ObjectPlan, planObject } from './plan.ts'
import { type FailedRead, readSnapshots, type Snapshot } from './snapshots.ts'
import { describeWork, remainingWork } from './work.ts'

export interface Report {
  rollouts: Rollout[]
  /** What could not be read, each cause once. */
  problems: string[]
  /** The controllers whose reads failed, if any did. */
  incomplete?: ControllerName[]
}

/** Asks the API server what it would answer to a write, without making it. */
type DryRun = (write: Write) => Promise<Failure | undefined>

/** An error that the reader meets itself has no known start, and is not given time to pass. */
const LONG_AGO = 0

export async function report(
  controllers: readonly Controller[],
  sources: Sources & { dryRun?: DryRun },
  scope: Scope & Selection = {},
): Promise<Report> {
  const rollouts: Rollout[] = []
  const problems = new Map<string, string>()
  const incomplete = new Set<ControllerName>()
  const budgeted = controllers.filter(isRolloutController)
  const isAsked = ({ object }: StatusTarget): boolean => object.name === (scope.name ?? object.name)
  const fail = async ({ controller, where, failure, targets }: FailedRead): Promise<void> => {
    incomplete.add(controller.name)
    if (!problems.has(failure.message)) problems.set(failure.message, where)
    if (failure.code === 'QuotaSpent') return
    for (const target of (await targets().catch(() => [])).filter(isAsked)) {
      const stored = openStatusStore(target).record.error
      const error = stored
        ? continuing(readError(failure, sources.now), stored)
        : readError(failure, LONG_AGO)
      const status = withError(undefined, error, sources.now)
      rollouts.push({ ...toRollout(target, status, {}, sources.site), unread: true })
    }
  }

  for await (const { snapshot, failedRead } of readSnapshots(budgeted, sources, scope)) {
    if (failedRead) await fail(failedRead)
    if (!snapshot || !isAsked(snapshot)) continue
    try {
      const next = planObject(snapshot, 'plan')
      const plan = withDueBackoffs(snapshot, next)
      const status = whyObserved(snapshot, inferManaged(snapshot, sources.site))
        ? plan.status
        : await withKnownError(snapshot, plan, findDueWrite(snapshot, next), sources.dryRun)
      if (!status) continue
      const details = findDetails(snapshot, plan)
      rollouts.push({ ...toRollout(snapshot, status, plan, sources.site), ...details })
    } catch (error) {
      const where = `${snapshot.object.kind} ${snapshot.object.name}`
      const { controller } = snapshot
      await fail({ controller, where, failure: toFailure(error), targets: async () => [snapshot] })
    }
  }
  return {
    rollouts,
    problems: Array.from(problems, ([problem, where]) => `${where}: ${problem}`),
    ...(incomplete.size > 0 && { incomplete: [...incomplete] }),
  }
}

function findDetails(
  { controller, object }: Snapshot,
  { rollout, status }: ObjectPlan,
): Details | undefined {
  return status && isRolloutController(controller)
    ? controller.details?.(object, rollout, status)
    : undefined
}

/**
 * Without the configuration, a command goes by the reservations to tell what is managed. A stored
 * error shows it too, and may be the very reason that there is no reservation.
 */
function inferManaged(target: StatusTarget, site: Site): Site {
  if (!site.partial || !openStatusStore(target).record.error) return site
  return { ...site, cluster: { ...site.cluster, manage: [target.controller.name] } }
}

/** A refused move whose backoff has run out is still a refused move, until a pass has tried again. */
function withDueBackoffs(snapshot: Snapshot, plan: ObjectPlan): ObjectPlan {
  const { reservation, at } = snapshot
  const due = currentBackoffs(snapshot).filter(
    ({ retryAt }) => retryAt <= at && at < retryAt + FORGOTTEN_AFTER,
  )
  // All are kept, or the move that comes next in its place might be another that was refused.
  if (!due.some((backoff) => plan.moves?.some(({ move }) => isAbout(backoff, move)))) return plan
  const backoffs = reservation.backoffs.map((one) =>
    due.includes(one) ? { ...one, retryAt: at + 1 } : one,
  )
  return planObject({ ...snapshot, reservation: { ...reservation, backoffs } }, 'plan')
}

/**
 * The status with the error that passes are running into. As a rule the last one has stored it. If
 * the status cannot be written, what is stored is old, so a dry run of the writes that are due finds out.
 */
async function withKnownError(
  snapshot: Snapshot,
  plan: ObjectPlan,
  work: Write | undefined,
  dryRun?: DryRun,
): Promise<Status | undefined> {
  const { status, fields } = plan
  const { at: now } = snapshot
  if (!status || plan.isHistory) return status
  const { error: stored, isOutdated } = openStatusStore(snapshot).record
  // An edit may have been the fix of a write. It gives Headroom no right to read that it lacked.
  const known = stored && (!isWriteError(stored) || (work && !isOutdated)) ? stored : undefined
  const due = [known ? undefined : work, statusWrite(snapshot, { status, fields }, now)]
  for (const write of due.filter((one) => one !== undefined)) {
    // A dry run that cannot be sent, for want of quota or of a connection, shows nothing.
    const failure = await dryRun?.(write).catch(() => undefined)
    if (failure) return withError(status, writeError(write, failure, known?.since ?? LONG_AGO), now)
  }
  return known ? withError(status, known, now) : status
}

/** The first write that a pass would send. The Lease as it is stands in for any move. */
function findDueWrite(snapshot: Snapshot, plan: ObjectPlan): Write | undefined {
  const { controller, object, reservation } = snapshot
  const work = remainingWork(plan, new Map())
  const facts = describeWork(snapshot, plan, work)
  const step = nextWork({ ...facts, hasLeaseFailed: false })
  if (!step) return undefined
  const lease = leaseWrite(controller, object, reservation, reservation)
  return step === 'write'
    ? (work.prerequisites[0] ?? (facts.hasMoves ? lease : work.housekeeping[0]))
    : lease
}

function toRollout(
  target: StatusTarget,
  status: Status,
  { moves = [] }: ObjectPlan,
  site: Site,
): Rollout {
  const { controller, object } = target
  const { verdict, reason, figures, holders, stages, abandoned, notes, remedies } = status
  const known = Object.entries(figures).filter(([, figure]) => figure !== undefined)
  return {
    cluster: site.cluster.name,
    controller: controller.name,
    kind: object.kind,
    namespace: object.namespace ?? null,
    name: object.name,
    generation: object.owner?.metadata.generation ?? null,
    observed: whyObserved(target, inferManaged(target, site)) ?? null,
    verdict,
    reason,
    message: renderMessage(status),
    summary: summarize(status),
    causes: status.causes
      .map((cause) => ({ type: cause.type, message: summarize({ causes: [cause] }) }))
      .filter(({ message }) => message !== ''),
    updated: status.causes.find((cause) => cause.type === 'Progress')?.updated,
    // The API has a value for each figure. `unknownFigures` says which of them mean nothing.
    ...blankFigures(),
    ...Object.fromEntries(known),
    unknownFigures: Object.keys(blankFigures()).filter(
      (name) => !known.some(([figure]) => figure === name),
    ),
    holders: holders.map(({ until, ...holder }) => ({
      ...holder,
      until: until === undefined ? null : timestamp(until),
    })),
    moves: moves.map(({ move: { action, member } }) => ({ action, member })),
    stages,
    abandoned,
    notes: notes.map((causes) => summarize({ causes })),
    waysOut: remedies.map(describeRemedy),
    remedies,
  }
}

/** Whether a user's word for a kind means this one: `CloneSet`, `clonesets` or `clone`. */
export function isKind(controllers: readonly Controller[], kind: string, word: string): boolean {
  const known = controllers
    .flatMap(({ kinds }) => kinds)
    .filter(({ versions }) => versions[0]?.kind === kind)
  const names = [
    kind,
    ...known.flatMap(({ versions, shortNames = [] }) => [versions[0]?.plural, ...shortNames]),
  ]
  // kubectl prints a kind with its group.
  return names.some((name) => name?.toLowerCase() === word.toLowerCase().split('.')[0])
}

/** The first object that is only observed because upstream's controller seems to be at work on it. */
export async function findUpstreamController(
  controllers: readonly Controller[],
  sources: Sources,
): Promise<{ kind: string; name: string; sign: string } | undefined> {
  for await (const { snapshot } of readSnapshots(controllers, sources, {})) {
    if (!snapshot) continue
    const { upstreamController: sign, ours, owner, kind, name } = snapshot.object
    if (sign && !ours && owner?.metadata.annotations?.[MANAGED] === undefined)
      return { kind, name, sign }
  }
  return undefined
}
