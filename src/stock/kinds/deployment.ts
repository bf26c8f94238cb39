/** A Deployment, through its ReplicaSets. A dump may lack those, and then the pods' labels have to do. */
import { deploymentLimits, PATIENCE, plural } from '../../budget/index.ts'
import { findCondition } from '../../kube/conditions.ts'
import { findController, parseTime } from '../../kube/object.ts'
import type { Finding } from '../finding.ts'
import { formatTarget, kubectl, patch, target } from '../kubectl.ts'
import { isActive } from '../pods/state.ts'
import type { Deployment, Pod, ReplicaSet } from '../schema/index.ts'
import { HASH_LABEL } from '../schema/pod.ts'
import type { View } from '../view.ts'
import { isObserved, type Shortfall, type Workload } from '../workload.ts'

const REVISION = 'deployment.kubernetes.io/revision'
const NO_DEADLINE = 2 ** 31 - 1

export function describeDeployment(deployment: Deployment, view: View): Workload {
  const { metadata, spec, status } = deployment
  const self = target('deployment', metadata)
  const sets = view
    .listOwned('replicaSets', 'Deployment', metadata)
    .toSorted((a, b) => revisionNumber(b) - revisionNumber(a))
  const current =
    sets.find((set) => set.spec.template.digest === spec.template.digest) ??
    sets.find((set) => !spec.paused && revisionNumber(set) === revisionNumber(deployment))
  const progress = findCondition(status.conditions, 'Progressing')
  const currentName =
    current?.metadata.name ??
    /ReplicaSet "([^"]+)"/i.exec(sets[0] ? '' : (progress?.message ?? ''))?.[1]
  const pods =
    sets.length > 0
      ? sets.flatMap((set) => view.listOwned('pods', 'ReplicaSet', set.metadata))
      : view
          .listIn('pods', metadata.namespace)
          .filter(
            (pod) => ownerName(pod) === `${metadata.name}-${pod.metadata.labels?.[HASH_LABEL]}`,
          )

  const isRecreate = spec.strategy.type === 'Recreate'
  const limits = deploymentLimits(
    spec.replicas,
    isRecreate ? 'Recreate' : (spec.strategy.rollingUpdate ?? {}),
  )
  const { replicas: total, updatedReplicas: updated, availableReplicas: available } = status
  const isUpdated = updated >= spec.replicas && total <= updated
  const isCurrent = (pod: Pod): boolean =>
    currentName ? ownerName(pod) === currentName : updated > 0
  const resume = kubectl('rollout resume', self)
  const pause: Finding = {
    member: formatTarget(self),
    state: 'absent',
    verdict: 'Paused',
    reason: 'Paused',
    why: `is paused, with ${plural(Math.max(spec.replicas, total) - updated, 'pod')} yet to be replaced or created`,
    fixes: [{ action: 'Resume', advice: 'resume the rollout', steps: [resume] }],
  }
  const hasOldPods = pods.some((pod) => isActive(pod) && !isCurrent(pod))
  const oneByOne = {
    rollingUpdate: { maxSurge: 0, maxUnavailable: Math.max(1, limits.maxUnavailable ?? 0) },
  }
  return {
    kind: 'Deployment',
    target: self,
    metadata,
    template: spec.template,
    revision: currentName ?? 'its template',
    limits,
    counts: { updated, available, total },
    isObserved: isObserved(metadata, status.observedGeneration),
    isDone: isUpdated && available >= spec.replicas,
    pods,
    isCurrent,
    treatsOutdated: () => (spec.paused ? 'keeps' : 'replaces'),
    earlier: sets
      .filter((set) => set !== current)
      .map((set) => ({
        number: revisionNumber(set),
        template: set.spec.template,
        isServing: set.status.readyReplicas > 0,
      })),
    shortfall: findShortfall(deployment, current, sets),
    minReady: spec.minReadySeconds * 1000,
    patience:
      spec.progressDeadlineSeconds < NO_DEADLINE ? spec.progressDeadlineSeconds * 1000 : PATIENCE,
    progressedAt: parseTime(progress?.lastUpdateTime),
    overdue: progress?.reason === 'ProgressDeadlineExceeded' ? (progress.message ?? '') : undefined,
    around: () => ({ before: spec.paused ? [resume] : [] }),
    patch: (changes) => patch(self, changes),
    oldPodsFirst:
      hasOldPods && limits.maxSurge ? patch(self, { spec: { strategy: oneByOne } }) : undefined,
    holds: spec.paused && !isUpdated ? [pause] : [],
    notes: [
      ...(spec.paused && isUpdated ? ['It is paused, so its next change will not roll.'] : []),
      ...(isRecreate && !isUpdated
        ? ['Its strategy is Recreate: no new pod starts until every old one has gone.']
        : []),
    ],
  }
}

/** A ReplicaSet keeps the condition for as long as it is refused, and its Deployment copies it. */
function findShortfall(
  deployment: Deployment,
  current: ReplicaSet | undefined,
  sets: ReplicaSet[],
): Shortfall | undefined {
  const reporters =
    sets.length > 0 ? [current, ...(deployment.spec.paused ? sets : [])] : [deployment]
  for (const reporter of reporters) {
    const failure = findCondition(reporter?.status.conditions, 'ReplicaFailure')
    if (reporter && failure?.status === 'True' && failure.reason === 'FailedCreate')
      return { kind: 'ReplicaSet', metadata: reporter.metadata, refusal: failure.message }
  }
  const progress = findCondition(deployment.status.conditions, 'Progressing')
  return progress?.reason === 'ReplicaSetCreateError'
    ? { kind: 'Deployment', metadata: deployment.metadata, refusal: progress.message }
    : undefined
}

function revisionNumber({ metadata }: Deployment | ReplicaSet): number {
  return Number(metadata.annotations?.[REVISION] ?? 0)
}

function ownerName({ metadata }: Pod): string | undefined {
  return findController(metadata)?.name
}
