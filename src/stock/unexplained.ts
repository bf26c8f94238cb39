/** What is said of a workload that is not done, where no pod and no refusal gives the cause. */
import { listSome, plural } from '../budget/index.ts'
import { detail, diagnosePod } from '../workloads/pod-causes.ts'
import { type Finding, OTHERS_PATIENCE, stalled, stalledAfter } from './finding.ts'
import { formatTarget, type Target } from './kubectl.ts'
import { describeObject, readinessChangedAt } from './pods/state.ts'
import type { StockMetadata } from './schema/index.ts'
import { releaseFix, rollBack } from './template-fixes.ts'
import type { View } from './view.ts'
import type { Workload } from './workload.ts'

const CHECK_MANAGER = {
  action: 'CheckController',
  advice: 'see that kube-controller-manager runs, and read its log',
}
/** One pod that fails is bad luck. This many in a row is a rule. */
const MANY_FAILURES = 3

/** Without `managedFields`, as in a dump, an edit has no time, and so cannot be called late. */
export function findUnobserved(target: Target, metadata: StockMetadata, now: number): Finding {
  const since =
    metadata.editedAt ?? ((metadata.generation ?? 1) > 1 ? Infinity : metadata.createdAt)
  const cause = {
    reason: 'NotObserved' as const,
    why: 'waits to be seen by its controller',
    fixes: [CHECK_MANAGER],
  }
  const fault = stalledAfter(since + OTHERS_PATIENCE, now, cause, 'Progressing')
  const until = since < Infinity ? fault.until : undefined
  return { ...fault, until, member: formatTarget(target), state: 'unknown' }
}

/** A kubelet that rejects or evicts every pod leaves a trail of failed ones, and each is replaced. */
export function findFailingPods(workload: Workload, view: View): Finding | undefined {
  const failed = workload.pods
    .filter(
      ({ status, metadata }) =>
        status.phase === 'Failed' && metadata.createdAt > view.now - OTHERS_PATIENCE,
    )
    .filter((pod) => workload.isCurrent(pod) && !pod.metadata.deletionTimestamp)
  const last = failed.sort((a, b) => a.metadata.createdAt - b.metadata.createdAt).at(-1)
  if (!last || failed.length < MANY_FAILURES || workload.kind === 'Job') return undefined
  const why = `${diagnosePod(last)?.message}, as ${plural(failed.length - 1, 'other pod')} did just before`
  const fixes = [
    rollBack({ workload }),
    releaseFix({ workload }, 'release a fix'),
    describeObject('pod', last.metadata),
  ]
  return {
    ...stalled({ reason: 'PodsFailing', why, fixes }),
    member: last.metadata.name,
    state: 'failed',
  }
}

/** Between two steps of a healthy rollout nothing holds it either, so it has a while to show life. */
export function findUnexplained(workload: Workload, view: View): Finding {
  const { kind, target, metadata, pods, counts, patience, overdue, progressedAt = 0 } = workload
  const times = pods.flatMap((pod) => [
    pod.metadata.createdAt,
    readinessChangedAt(pod) + workload.minReady,
  ])
  const since = [...times, progressedAt].reduce(
    (a, b) => Math.max(a, b),
    metadata.editedAt ?? metadata.createdAt,
  )
  const arePodsMissing = pods.length < counts.total
  const deadline = overdue === undefined ? since + (arePodsMissing ? patience : OTHERS_PATIENCE) : 0

  const warnings = view.listEvents(kind, metadata).filter(({ type }) => type === 'Warning')
  const seen = [
    `its status counts ${plural(counts.total, 'pod')}, and ${pods.length} could be seen`,
    overdue,
    listSome([...new Set(warnings.map(({ message }) => message))], String, '; ', 2),
    ...view.listIn('quotas', metadata.namespace).map(({ metadata: { name }, status }) => {
      const full = Object.keys(status.hard).filter((key) => status.hard[key] === status.used[key])
      return full.length > 0 && `the quota ${name} has no ${full.join(', ')} left`
    }),
  ]
  const why =
    view.now < deadline
      ? "waits for its controller's next step"
      : `is not moving, and Headroom cannot tell why${detail(seen.filter(Boolean).join('; '))}`
  const fixes = [
    counts.updated < counts.total && rollBack({ workload }),
    CHECK_MANAGER,
    describeObject(target.type, metadata),
  ]
  const fault = stalledAfter(
    deadline,
    view.now,
    { reason: 'Unexplained', why, fixes },
    'Progressing',
  )
  return { ...fault, member: formatTarget(target), state: 'unknown' }
}
