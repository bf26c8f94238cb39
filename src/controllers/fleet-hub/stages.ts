import { type Gate, plural, type Situation, seatMembers, setAsideAt } from '../../budget/index.ts'
import { type Approval, type Spec, STAGE_APPROVAL_PREFIX } from '../../fleet/schema.ts'
import { matches } from '../../kube/selector.ts'
import type { Stage } from '../../protocol/api.ts'
import type { FleetCluster } from './validate.ts'

type StageSpec = NonNullable<Spec['strategy']['stages']>[number]

/** For clusters in no stage. No user's stage can have this name. */
const REST: StageSpec = { name: '(rest)', soakSeconds: 0, approval: false }

export interface Staging {
  stages: Stage[]
  /** By cluster. */
  gates: Map<string, Gate>
  pending: Approval[]
}

interface Release {
  rollout: string
  annotations: Readonly<Record<string, string>>
  /** It returns to a revision that is known to work. */
  skipsGates: boolean
}

/** A cluster is in the first stage that selects it. */
export function stageIndex(stages: readonly StageSpec[], { labels }: FleetCluster): number {
  const index = stages.findIndex(({ clusterSelector = {} }) => matches(clusterSelector, labels))
  return index < 0 ? stages.length : index
}

/** Walks the stages in order. Whatever holds one back holds back all that follow it. */
export function stage(
  declared: readonly StageSpec[],
  wanted: readonly FleetCluster[],
  situation: Situation,
  release: Release,
): Staging {
  const staging: Staging = { stages: [], gates: new Map(), pending: [] }
  if (declared.length === 0) return staging
  const { policy, now } = situation
  const byStage = Map.groupBy(wanted, (cluster) => stageIndex(declared, cluster))
  const stages = byStage.has(declared.length) ? [...declared, REST] : declared
  const progressOf = measure(situation)
  let gate: Gate | undefined

  for (const [index, spec] of stages.entries()) {
    const clusters = byStage.get(index) ?? []
    const { updated, doneAt } = progressOf(clusters)
    const approval = approvalOf(spec, clusters.length, policy.revision)
    const isApproved = release.annotations[approval.annotation] === approval.value
    const soak = release.skipsGates ? 0 : spec.soakSeconds * 1000
    const until = doneAt === undefined ? undefined : doneAt + soak
    const isSoaking = soak > 0 && until !== undefined && now < until

    let state: Stage['state'] = doneAt === undefined ? 'rolling' : isSoaking ? 'soaking' : 'passed'
    if (gate) state = 'pending'
    else if (spec.approval && !isApproved && !release.skipsGates && updated < clusters.length) {
      state = 'awaiting-approval'
      gate = approvalGate(spec, release.rollout)
      staging.pending.push(approval)
    }
    staging.stages.push({ name: spec.name, state, updated, total: clusters.length })
    if (gate) for (const { name } of clusters) staging.gates.set(name, gate)
    if (state !== 'passed' && !release.skipsGates) gate ??= exitGate(spec, clusters.length, until)
  }
  return staging
}

/**
 * A stage is done when at least one of its clusters is available on this very revision, and each
 * of the others is too, or is one that the budget goes on without.
 */
function measure(
  situation: Situation,
): (clusters: FleetCluster[]) => { updated: number; doneAt?: number } {
  const { policy, now } = situation
  const seats = new Map(seatMembers(situation).map((seat) => [seat.member.id, seat]))
  return (clusters) => {
    const own = clusters.flatMap(({ name }) => seats.get(name) ?? [])
    const current = own.filter(({ standing }) => standing === 'current')
    const healthy = current.filter(({ state }) => state === 'available')
    const excused =
      current.filter(({ state }) => state === 'failed').length +
      own.filter((seat) => now >= setAsideAt(seat, policy)).length
    const isDone = healthy.length > 0 && healthy.length + excused === clusters.length
    const since = healthy.map(({ member }) => member.since)
    return { updated: healthy.length, doneAt: isDone ? Math.max(...since) : undefined }
  }
}

function approvalOf({ name }: StageSpec, size: number, revision: string): Approval {
  return {
    stage: name,
    annotation: STAGE_APPROVAL_PREFIX + name,
    value: revision,
    message: `Release ${revision} to stage ${name} (${plural(size, 'cluster')})`,
  }
}

function approvalGate({ name }: StageSpec, rollout: string): Gate {
  return {
    reason: 'AwaitingApproval',
    message: `waits for stage ${name} to be approved`,
    approval: true,
    wayOut: `run: headroom approve ${rollout}`,
  }
}

function exitGate({ name }: StageSpec, size: number, until: number | undefined): Gate {
  if (until !== undefined)
    return { reason: 'StageSoaking', message: `waits for stage ${name} to soak`, until }
  if (size > 0) return { reason: 'StagePending', message: `waits for stage ${name}` }
  return {
    reason: 'EmptyStage',
    message: `waits for stage ${name}, which has no cluster`,
    wayOut: `correct the selector of stage ${name}, or remove the stage`,
  }
}
