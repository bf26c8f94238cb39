/** Follows a release through its stages, and finds the first that holds the later ones back. */
import { classifyMembers, plural, type Situation, setAsideAt } from '../../engine/contract/index.ts'
import { type Approval, type FleetSpec, STAGE_APPROVAL_PREFIX } from '../../fleet/schema.ts'
import { matches } from '../../kube/selector.ts'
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
}

/** A cluster is in the first stage that selects it. */
export function stageIndex(stages: readonly StageSpec[], { labels }: FleetCluster): number {
  const index = stages.findIndex(({ clusterSelector = {} }) => matches(clusterSelector, labels))
  return index < 0 ? stages.length : index
}

export function followStages(
  declared: readonly StageSpec[],
  wanted: readonly FleetCluster[],
  situation: Situation,
  {
    annotations,
    isRollback,
  }: { annotations: Readonly<Record<string, string>>; isRollback: boolean },
): Staging {
  const staging: Staging = { stages: [], waitsFor: new Map(), pending: [] }
  if (declared.length === 0) return staging
  const { policy, now } = situation
  const byStage = Map.groupBy(wanted, (cluster) => stageIndex(declared, cluster))
  const stages = byStage.has(declared.length) ? [...declared, REST] : declared
  const measure = progressMeter(situation)
  let open: OpenStage | undefined

  for (const [index, spec] of stages.entries()) {
    const clusters = byStage.get(index) ?? []
    const { updated, doneAt } = measure(clusters)
    const approval = describeApproval(spec, clusters.length, policy.revision)
    const isApproved = annotations[approval.annotation] === approval.value
    const soak = isRollback ? 0 : spec.soakSeconds * 1000
    const until = doneAt === undefined ? undefined : doneAt + soak
    const isSoaking = soak > 0 && until !== undefined && now < until

    let state: Stage['state'] = doneAt === undefined ? 'rolling' : isSoaking ? 'soaking' : 'passed'
    if (open) state = 'pending'
    else if (spec.approval && !isApproved && !isRollback && updated < clusters.length)
      state = 'awaiting-approval'
    const stage = { name: spec.name, state, updated, total: clusters.length }
    staging.stages.push(stage)
    if (state === 'awaiting-approval') {
      open = stage
      staging.pending.push(approval)
    }
    if (open) for (const { name } of clusters) staging.waitsFor.set(name, open)
    if (state !== 'passed' && !isRollback) open ??= { ...stage, until }
  }
  return staging
}

/**
 * A stage is done when at least one of its clusters is available on this very revision, and each
 * of the others is too, or is one that the budget goes on without.
 */
function progressMeter(
  situation: Situation,
): (clusters: FleetCluster[]) => { updated: number; doneAt?: number } {
  const { policy, now } = situation
  const members = new Map(classifyMembers(situation).map((one) => [one.member.id, one]))
  return (clusters) => {
    const own = clusters.flatMap(({ name }) => members.get(name) ?? [])
    const current = own.filter(({ standing }) => standing === 'current')
    const healthy = current.filter(({ state }) => state === 'available')
    const excused =
      current.filter(({ state }) => state === 'failed').length +
      own.filter((one) => now >= setAsideAt(one, policy)).length
    const isDone = healthy.length > 0 && healthy.length + excused === clusters.length
    const since = healthy.map(({ member }) => member.since)
    return { updated: healthy.length, doneAt: isDone ? Math.max(...since) : undefined }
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
