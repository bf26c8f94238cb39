/** A StatefulSet, which replaces its pods from the highest ordinal down, and waits for each. */
import { PATIENCE, plural, statefulSetLimits } from '../../budget/index.ts'
import type { Finding } from '../finding.ts'
import { deletePod, formatTarget, patch, target } from '../kubectl.ts'
import { isActive, isReady } from '../pods/state.ts'
import type { Pod, StatefulSet } from '../schema/index.ts'
import type { View } from '../view.ts'
import { isObserved, type Workload } from '../workload.ts'
import { holdOnDelete, isOfRevision, listEarlier, listRevisions } from './revisions.ts'

export function describeStatefulSet({ metadata, spec, status }: StatefulSet, view: View): Workload {
  const self = target('statefulset', metadata)
  const { type, rollingUpdate } = spec.updateStrategy
  const isOnDelete = type === 'OnDelete'
  const isOrdered = spec.podManagementPolicy !== 'Parallel'
  const limits = statefulSetLimits(spec.replicas, isOnDelete ? 'OnDelete' : (rollingUpdate ?? {}))
  const { partition = 0 } = limits
  const indexOf = (pod: Pod): number =>
    Number(pod.metadata.name.split('-').at(-1)) - spec.ordinals.start
  const pods = view
    .listOwned('pods', 'StatefulSet', metadata)
    .toSorted((a, b) => indexOf(a) - indexOf(b))
  const isCurrent = (pod: Pod): boolean => isOfRevision(pod, status.updateRevision)
  const { replicas: total, updatedReplicas: updated, availableReplicas: available } = status

  const outdated = pods.filter((pod) => isActive(pod) && !isCurrent(pod))
  const left = view.gaps.pods ? total - updated : outdated.length
  const hasReachedPartition = partition > 0 && updated >= spec.replicas - partition
  const dropPartition = patch(self, {
    spec: { updateStrategy: { rollingUpdate: { partition: 0 } } },
  })
  const partitioned: Finding = {
    member: formatTarget(self),
    state: 'absent',
    verdict: 'Paused',
    reason: 'PartitionReached',
    why: `has a partition of ${rollingUpdate?.partition}, which keeps ${plural(left, 'pod')} on an old revision`,
    fixes: [{ action: 'LowerPartition', advice: 'update the rest', steps: [dropPartition] }],
  }
  // In order, it creates a pod only once all those before it are ready.
  const next = pods.findIndex((pod, index) => indexOf(pod) !== index)
  const before = next < 0 ? pods : pods.slice(0, next)
  const isDue =
    before.length < spec.replicas &&
    (!isOrdered || before.every((pod) => isActive(pod) && isReady(pod)))
  const waitsForBroken = isOnDelete || isOrdered || rollingUpdate?.maxUnavailable !== undefined
  return {
    kind: 'StatefulSet',
    target: self,
    metadata,
    template: spec.template,
    revision: status.updateRevision,
    limits,
    counts: { updated, available, total },
    isObserved: isObserved(metadata, status.observedGeneration),
    isDone:
      total === spec.replicas &&
      available >= total &&
      (updated >= total || (status.currentRevision === status.updateRevision && left === 0)),
    pods,
    isCurrent,
    treatsOutdated: (pod) =>
      indexOf(pod) < partition ? 'keeps' : waitsForBroken ? 'awaits-deletion' : 'replaces',
    earlier: listEarlier(listRevisions('StatefulSet', metadata, view), status.updateRevision, pods),
    shortfall: isDue && total < spec.replicas ? { kind: 'StatefulSet', metadata } : undefined,
    minReady: spec.minReadySeconds * 1000,
    patience: PATIENCE,
    around: (pod) => ({
      // With no `rollingUpdate` at all, a pod that is deleted may come back on the revision that it had.
      before: pod && !isOnDelete && !rollingUpdate ? [dropPartition] : [],
      after: pod && waitsForBroken ? [deletePod(pod.metadata, '--ignore-not-found')] : [],
    }),
    patch: (changes) => patch(self, changes),
    holds:
      left === 0
        ? []
        : isOnDelete
          ? [holdOnDelete(self, left, outdated.at(-1))]
          : hasReachedPartition
            ? [partitioned]
            : [],
    notes: [],
  }
}
