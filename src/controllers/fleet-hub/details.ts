/** What the API shows of a FleetRollout beyond its ledger: each cluster, its history and its freezes. */
import { classifyState, findStall, type Member, type Status } from '../../engine/contract/index.ts'
import { freshStatus, hasBeenHealthy, leavingSince } from '../../fleet/bindings.ts'
import { readHistory } from '../../fleet/history.ts'
import { stageIndex } from '../../fleet/pick.ts'
import { type Binding, DRIFTED, PODS_FAILING, statusSchema } from '../../fleet/schema.ts'
import { findCondition } from '../../kube/conditions.ts'
import { timestamp } from '../../kube/object.ts'
import type { Details, RolloutCluster } from '../../protocol/api.ts'
import { askForApproval } from './notices.ts'
import type { ObservedFleet } from './observe.ts'
import type { FleetRollout } from './rollout.ts'
import { statusFields } from './status.ts'

/** With no `fleet`, nothing has been decided, but the clusters still run what they were given. */
export function details(
  { name, owner, bindings, revisions }: FleetRollout,
  fleet: ObservedFleet | undefined,
  status: Status,
): Details {
  const stored = statusSchema.safeParse(owner.status).data ?? {}
  // What a pass would store now. The stored status is old if the hub cannot be written to.
  const fields = Object.entries({ ...stored, ...(fleet && statusFields(fleet, status)) })
  const current = statusSchema.parse(Object.fromEntries(fields.filter(([, value]) => value)))
  const clusters = fleet ? listClusters(fleet) : bindings.map(describeBinding)
  return {
    clusters: clusters.sort((a, b) => (a.name < b.name ? -1 : 1)),
    history: readHistory(current, revisions),
    freezes: current.freezes,
    approvals: current.pendingApprovals?.map((approval) => ({
      stage: approval.stage,
      message: approval.message,
      command: askForApproval(name, approval, current.revision).command,
    })),
  }
}

function listClusters(fleet: ObservedFleet): RolloutCluster[] {
  const { object, spec, picked, staging } = fleet
  const members = new Map(fleet.members.map((member) => [member.id, member]))
  const bound = object.bindings.map((binding) => {
    const member = members.get(binding.spec.cluster)
    return { ...describeBinding(binding), ...(member ? judge(fleet, member, binding) : UNLISTED) }
  })
  const absent = [...picked].filter((name) => !members.has(name)).map(describeAbsent)
  return [...bound, ...absent].map((one) => {
    const cluster = picked.has(one.name) && object.clusters.get(one.name)
    const stage = cluster
      ? staging.stages[stageIndex(spec.strategy.stages ?? [], cluster)]
      : undefined
    return { ...one, stage: stage?.name }
  })
}

const UNLISTED = { state: 'unreachable', detail: 'it is not in the configuration' } as const

const REPORTED = {
  Healthy: 'available',
  Progressing: 'starting',
  Down: 'down',
  Failed: 'failed',
  Occupied: 'stalled',
  Unreachable: 'unreachable',
} as const

/** What the binding says by itself. */
function describeBinding(binding: Binding): RolloutCluster {
  const report = binding.status?.state === 'Unreachable' ? binding.status : freshStatus(binding)
  const edited = findCondition(report?.conditions, DRIFTED)
  const isLeaving = leavingSince(binding) !== undefined
  return {
    name: binding.spec.cluster,
    revision: binding.spec.revision,
    state: isLeaving ? 'leaving' : report?.state ? REPORTED[report.state] : 'unknown',
    since: report?.since,
    detail: report?.message,
    hasBeenHealthy: hasBeenHealthy(binding),
    drift: edited?.status === 'True' ? edited.message : undefined,
    arePodsFailing: findCondition(report?.conditions, PODS_FAILING) && true,
  }
}

/** What the budget makes of it, with its clocks. Reserved moves are left out, as they may never land. */
function judge(
  { policy, now }: ObservedFleet,
  member: Member,
  binding: Binding,
): Partial<RolloutCluster> {
  const judged = { standing: member.standing, since: timestamp(member.since) }
  if (member.health === 'unreachable') return { ...judged, state: 'unreachable' }
  const state = classifyState(member, policy, now)
  const isStalled = state === 'starting' && findStall(freshStatus(binding)?.conditions, now)
  return { ...judged, state: isStalled ? 'stalled' : state }
}

function describeAbsent(name: string): RolloutCluster {
  return { name, revision: null, standing: 'outdated', state: 'absent', hasBeenHealthy: false }
}
