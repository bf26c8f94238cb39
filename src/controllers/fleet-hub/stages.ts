/** Follows a release through its stages, and finds the first that holds the later ones back. */
import {
  classifyMembers,
  listExcused,
  plural,
  type Situation,
} from '../../engine/contract/index.ts'
import { stageIndex } from '../../fleet/pick.ts'
import { type Approval, type FleetSpec, STAGE_APPROVAL_PREFIX } from '../../fleet/schema.ts'
import type { Stage } from '../../protocol/api.ts'
import type { FleetCluster } from './spec.ts'

type StageSpec = NonNullable<FleetSpec['strategy']['stages']>[number]

/** For clusters in no stage. No user's stage can have this name. */
const REST: StageSpec = { name: '(rest)', soakSeconds: 0, approval: false }

/** The first stage that has not passed. */
export interface OpenStage extends Stage {
  /** When its soak ends, once its clusters are healthy. */
  until?: number
}

export interface Staging {
  stages: Stage[]
  /** For each cluster that may not move yet, the stage that it waits for. */
  waitsFor: Map<string, OpenStage>
  pending: Approval[]
  /** Every cluster of some stage has failed. That stage cannot pass, whatever `maxFailures` says. */
  isHopeless: boolean
  /** The stage that is soaking, also if no cluster waits for that. */
  soak?: { stage: string; until: number }
}

/** `isReturn` says that the release goes back to a revision that was complete before. */
export function followStages(
  declared: readonly StageSpec[],
  wanted: readonly FleetCluster[],
  situation: Situation,
  { annotations, isReturn }: { annotations: Readonly<Record<string, string>>; isReturn: boolean },
): Staging {
  const staging: Staging = { stages: [], waitsFor: new Map(), pending: [], isHopeless: false }
  if (declared.length === 0) return staging
  const { policy, now } = situation
  const byStage = Map.groupBy(wanted, (cluster) => stageIndex(declared, cluster))
  const stages = byStage.has(declared.length) ? [...declared, REST] : declared
  const measure = progressMeter(situation)
  // If every cluster that is left has run this revision before, no stage waits for another.
  const skipsGates = isReturn && measure(wanted).gated === 0
  let open: OpenStage | undefined

  for (const [index, spec] of stages.entries()) {
    const clusters = byStage.get(index) ?? []
    const { updated, gated, failed, hasStopped, doneAt } = measure(clusters)
    const isHopeless = failed > 0 && failed === clusters.length
    const hasFailed = hasStopped || isHopeless
    staging.isHopeless ||= isHopeless
    const approval = describeApproval(spec, clusters.length, policy.revision)
    const needsApproval =
      spec.approval && gated > 0 && annotations[approval.annotation] !== approval.value
    const soak = skipsGates ? 0 : spec.soakSeconds * 1000
    const until = doneAt === undefined ? undefined : doneAt + soak
    const isSoaking = soak > 0 && until !== undefined && now < until

    let state: Stage['state'] = doneAt === undefined ? 'rolling' : isSoaking ? 'soaking' : 'passed'
    if (open) state = 'pending'
    else if (needsApproval && !hasFailed) state = 'awaiting-approval'
    const stage = {
      name: spec.name,
      state,
      updated,
      total: clusters.length,
      ...(hasFailed && { failed: true }),
    }
    staging.stages.push(stage)
    if (!open && needsApproval) open = { ...stage, state: 'awaiting-approval' }
    if (state === 'awaiting-approval') staging.pending.push(approval)
    if (open) for (const { name } of clusters) staging.waitsFor.set(name, open)
    if (state === 'soaking' && until) staging.soak = { stage: spec.name, until }
    if (state !== 'passed' && !skipsGates) open ??= { ...stage, until }
  }
  return staging
}

interface StageProgress {
  /** Clusters that are available on the revision. */
  updated: number
  /** Clusters that have yet to be given it, and that must wait at the gates for that. */
  gated: number
  failed: number
  /** One of them has failed, and is not written off. */
  hasStopped: boolean
  doneAt?: number
}

/**
 * A stage is done when at least one of its clusters is available on this very revision, and each
 * of the others is too, or is one that the budget goes on without.
 */
function progressMeter(situation: Situation): (clusters: readonly FleetCluster[]) => StageProgress {
  const members = new Map(classifyMembers(situation).map((one) => [one.member.id, one]))
  const excused = listExcused(situation)
  return (clusters) => {
    const own = clusters.flatMap(({ name }) => members.get(name) ?? [])
    const current = own.filter(({ standing }) => standing === 'current')
    const healthy = current.filter(({ state }) => state === 'available')
    const failed = current.filter(({ state }) => state === 'failed')
    const returning = own.filter(
      ({ standing, member }) => standing !== 'current' && member.isRollback,
    )
    const isDone =
      healthy.length > 0 &&
      healthy.length + own.filter(({ member }) => excused.has(member.id)).length === clusters.length
    return {
      updated: healthy.length,
      gated: clusters.length - current.length - returning.length,
      failed: failed.length,
      hasStopped: failed.some(({ member }) => !excused.has(member.id)),
      doneAt: isDone ? Math.max(...healthy.map(({ member }) => member.since)) : undefined,
    }
  }
}

function describeApproval({ name }: StageSpec, size: number, revision: string): Approval {
  return {
    stage: name,
    annotation: STAGE_APPROVAL_PREFIX + name,
    value: revision,
    message: `Release ${revision} to stage ${name} (${plural(size, 'cluster')})`,
  }
}
