/** A StatefulSet, which replaces its pods from the highest ordinal down, and waits for each. */
import { PATIENCE, plural, statefulSetLimits } from '../../budget/index.ts'
import type { Finding } from '../finding.ts'
import { deletePod, formatTarget, patch, type Step, target } from '../kubectl.ts'
import { isActive, isReady } from '../pods/state.ts'
import type { Pod, StatefulSet } from '../schema/index.ts'
import type { View } from '../view.ts'
import { isObserved, type Workload } from '../workload.ts'
import { holdOnDelete, isOfRevision, listEarlier, listRevisions } from './revisions.ts'

export function describeStatefulSet(set: StatefulSet, view: View): Workload {
  const { metadata, spec, status } = set
  const self = target('statefulset', metadata)
  const { type, rollingUpdate } = spec.updateStrategy
  const isOnDelete = type === 'OnDelete'
  const limits = statefulSetLimits(spec.replicas, isOnDelete ? 'OnDelete' : (rollingUpdate ?? {}))
  const pods = view
    .listOwned('pods', 'StatefulSet', metadata)
    .sort((a, b) => indexOf(a, set) - indexOf(b, set))
  const isCurrent = (pod: Pod): boolean => isOfRevision(pod, status.updateRevision)
  const outdated = pods.filter((pod) => isActive(pod) && !isCurrent(pod))
  const { replicas: total, updatedReplicas: updated, availableReplicas: available } = status
  // Only a parallel set with the default limit deletes an outdated pod whatever its health.
  const waitsForBroken = isOnDelete || isOrdered(set) || rollingUpdate?.maxUnavailable !== undefined
  return {
    kind: 'StatefulSet',
    target: self,
    metadata,
    template: spec.template,
    revision: status.updateRevision,
    limits,
    counts: { updated, available, total },
    isObserved: isObserved(metadata, status.observedGeneration),
    isDone: total === spec.replicas && available >= total && updated >= total,
    pods,
    isCurrent,
    treatsOutdated(pod) {
      if (indexOf(pod, set) < (limits.partition ?? 0)) return 'keeps'
      return waitsForBroken ? 'awaits-deletion' : 'replaces'
    },
    earlier: listEarlier(listRevisions('StatefulSet', metadata, view), status.updateRevision, pods),
    shortfall: isCreateDue(set, pods) ? { kind: 'StatefulSet', metadata } : undefined,
    minReady: spec.minReadySeconds * 1000,
    patience: PATIENCE,
    around: (pod) => ({
      // With no `rollingUpdate` at all, a pod that is deleted may come back on the revision that it had.
      before: pod && !isOnDelete && !rollingUpdate ? [dropPartition(set)] : [],
      after: pod && waitsForBroken ? [deletePod(pod.metadata, '--ignore-not-found')] : [],
    }),
    patch: (changes) => patch(self, changes),
    holds: findStrategyHolds(
      set,
      view.gaps.pods ? total - updated : outdated.length,
      outdated.at(-1),
    ),
    notes: [],
  }
}

function findStrategyHolds(set: StatefulSet, left: number, next: Pod | undefined): Finding[] {
  const { metadata, spec, status } = set
  const self = target('statefulset', metadata)
  const { type, rollingUpdate: { partition = 0 } = {} } = spec.updateStrategy
  if (left === 0) return []
  if (type === 'OnDelete') return [holdOnDelete(self, left, next)]
  if (partition === 0 || status.updatedReplicas < spec.replicas - partition) return []
  const why = `has a partition of ${partition}, which keeps ${plural(left, 'pod')} on an old revision`
  const fixes = [
    { action: 'LowerPartition', advice: 'update the rest', steps: [dropPartition(set)] },
  ]
  const member = formatTarget(self)
  return [{ member, state: 'absent', verdict: 'Paused', reason: 'PartitionReached', why, fixes }]
}

/** An ordered set creates a pod only once all those before it are ready. */
function isCreateDue(set: StatefulSet, pods: Pod[]): boolean {
  const gap = pods.findIndex((pod, index) => indexOf(pod, set) !== index)
  const before = gap < 0 ? pods : pods.slice(0, gap)
  const isShort = Math.max(before.length, set.status.replicas) < set.spec.replicas
  return isShort && (!isOrdered(set) || before.every((pod) => isActive(pod) && isReady(pod)))
}

function dropPartition({ metadata }: StatefulSet): Step {
  const updateStrategy = { rollingUpdate: { partition: 0 } }
  return patch(target('statefulset', metadata), { spec: { updateStrategy } })
}

function isOrdered({ spec }: StatefulSet): boolean {
  return spec.podManagementPolicy !== 'Parallel'
}

function indexOf({ metadata }: Pod, { spec }: StatefulSet): number {
  return Number(metadata.name.split('-').at(-1)) - spec.ordinals.start
}
