import type { Ledger } from '../../budget/index.ts'
import { errorMessage } from '../../kube/errors.ts'
import { timestamp } from '../../kube/object.ts'
import type { Rollout } from '../../protocol/api.ts'
import type { Scope } from '../../protocol/message.ts'
import type { Controller, Plan, Sources } from '../contract/controller.ts'
import { withRecordedRejection } from '../status/conditions.ts'
import { MANAGED, whyObserved } from './mode.ts'
import { type Reading, survey, takeStep } from './snapshots.ts'

export interface Report {
  rollouts: Rollout[]
  /** What could not be read, each cause once. */
  problems: string[]
}

/** What a pass would decide now, with nothing written. */
export async function report(
  controllers: readonly Controller[],
  sources: Sources,
  scope: Scope & { name?: string } = {},
): Promise<Report> {
  const rollouts: Rollout[] = []
  const problems = new Map<string, string>()
  const fail = (where: string, error: unknown): void => {
    if (!problems.has(errorMessage(error))) problems.set(errorMessage(error), where)
  }
  for await (const { reading, failure } of survey(controllers, sources, scope)) {
    if (failure) fail([failure.controller, failure.group].filter(Boolean).join(' '), failure.error)
    if (!reading || (scope.name && reading.subject.name !== scope.name)) continue
    try {
      const plan = takeStep(reading, 'plan')
      if (plan.ledger) rollouts.push(rolloutOf(reading, plan, plan.ledger, sources))
    } catch (error) {
      fail(`${reading.subject.kind} ${reading.subject.name}`, error)
    }
  }
  return { rollouts, problems: Array.from(problems, ([problem, where]) => `${where}: ${problem}`) }
}

function rolloutOf(reading: Reading, plan: Plan, ledger: Ledger, { site }: Sources): Rollout {
  const { controller, subject } = reading
  const { holders, nextDeadline: _, ...figures } = withRecordedRejection(ledger, subject.owner)
  return {
    cluster: site.cluster.name,
    controller: controller.name,
    kind: subject.kind,
    namespace: subject.namespace ?? null,
    name: subject.name,
    generation: subject.owner?.metadata.generation ?? null,
    observed: whyObserved(reading, site) ?? null,
    ...figures,
    holders: holders.map(({ until, ...holder }) => ({
      ...holder,
      until: until === undefined ? null : timestamp(until),
    })),
    moves: (plan.moves ?? []).map(({ move: { action, member } }) => ({ action, member })),
    stages: plan.stages ?? [],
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
  for await (const { reading } of survey(controllers, sources, {})) {
    if (!reading) continue
    const { rival, ours, owner, kind, name } = reading.subject
    if (rival && !ours && owner?.metadata.annotations?.[MANAGED] === undefined)
      return { kind, name, sign: rival }
  }
  return undefined
}
