/** A Job. Its members are the completions that it needs, and one that has succeeded is available. */
import { jobLimits, PATIENCE, plural } from '../../budget/index.ts'
import { findController, timestamp } from '../../kube/object.ts'
import { formatTarget, patch, type Step, target } from '../kubectl.ts'
import type { Job, StockMetadata } from '../schema/index.ts'
import type { View } from '../view.ts'
import type { Workload } from '../workload.ts'
import { findJobCondition, findJobHold } from './job-holds.ts'

/** The API server sets these from the Job's uid, and refuses a new Job that has another's. */
const GENERATED_LABELS = { 'controller-uid': null, 'batch.kubernetes.io/controller-uid': null }

export function describeJob(job: Job, view: View): Workload {
  const { metadata, spec, status } = job
  const { active, succeeded, failed, startTime } = status
  const limits = jobLimits({ ...spec, succeeded, active })
  const isComplete = findJobCondition(job, 'Complete') !== undefined
  const isRunning =
    !isComplete && !spec.suspend && !findJobCondition(job, 'Failed', 'FailureTarget')
  const endsAt =
    startTime && spec.activeDeadlineSeconds && startTime + spec.activeDeadlineSeconds * 1000
  const workload: Workload = {
    kind: 'Job',
    target: target('job', metadata),
    metadata,
    template: spec.template,
    limits,
    counts: { updated: succeeded, available: succeeded, total: active },
    isObserved: Boolean(startTime) || !isRunning,
    isDone: isComplete,
    pods: view.listOwned('pods', 'Job', metadata),
    isCurrent: () => true,
    treatsOutdated: () => 'keeps',
    earlier: [],
    shortfall: isRunning && active < (limits.ceiling ?? 0) ? { kind: 'Job', metadata } : undefined,
    minReady: 0,
    patience: PATIENCE,
    around: () => ({}),
    patch: (changes) => runAgain(job, changes.spec),
    holds: [],
    notes: [
      ...(failed > 0
        ? [`${plural(failed, 'pod')} failed, and backoffLimit is ${spec.backoffLimit}.`]
        : []),
      ...(isRunning && endsAt
        ? [`It fails at ${timestamp(endsAt)}, by its activeDeadlineSeconds.`]
        : []),
      ...(spec.managedBy && !spec.managedBy.startsWith('kubernetes.io/')
        ? [`It is run by ${spec.managedBy}.`]
        : []),
    ],
  }
  const hold = isComplete ? undefined : findJobHold(job, workload, view)
  return { ...workload, holds: hold ? [{ member: formatTarget(workload.target), ...hold }] : [] }
}

/** A Job's template cannot change and a failed Job never goes on, so a copy takes its place. */
function runAgain({ metadata, spec: { manualSelector } }: Job, spec: { template?: object }): Step {
  const generated = !manualSelector && {
    selector: null,
    template: { metadata: { labels: GENERATED_LABELS }, ...spec.template },
  }
  const changes = { metadata: { labels: GENERATED_LABELS }, spec: { ...spec, ...generated } }
  const copy = patch(target('job', metadata), changes, '--dry-run=client', '-o', 'json')
  return [...copy, ['kubectl', 'replace', '--force', '-f', '-']]
}

/** A CronJob keeps its last failed run, which is history once a later one has completed. */
export function listSuperseded(jobs: Job[]): StockMetadata[] {
  const runs = Map.groupBy(jobs, ({ metadata }) => {
    const owner = findController(metadata)
    return owner?.kind === 'CronJob' ? owner.uid : undefined
  })
  runs.delete(undefined)
  return [...runs.values()].flatMap((ofOne) =>
    ofOne
      .filter(
        (job) =>
          findJobCondition(job, 'Failed') &&
          ofOne.some(
            (later) =>
              later.metadata.createdAt > job.metadata.createdAt &&
              findJobCondition(later, 'Complete'),
          ),
      )
      .map(({ metadata }) => metadata),
  )
}
