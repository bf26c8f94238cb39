/** A DaemonSet, whose target is the number of nodes that should run its pod. */
import { daemonSetLimits, PATIENCE } from '../../budget/index.ts'
import { deletePod, patch, target } from '../kubectl.ts'
import { isActive } from '../pods/state.ts'
import type { DaemonSet, Pod } from '../schema/index.ts'
import type { View } from '../view.ts'
import { isObserved, type Workload } from '../workload.ts'
import { holdOnDelete, isOfRevision, listEarlier, listRevisions } from './revisions.ts'

export function describeDaemonSet({ metadata, spec, status }: DaemonSet, view: View): Workload {
  const self = target('daemonset', metadata)
  const { type, rollingUpdate = {} } = spec.updateStrategy
  const isOnDelete = type === 'OnDelete'
  const { desiredNumberScheduled: wanted, currentNumberScheduled: scheduled } = status
  const { updatedNumberScheduled: updated, numberAvailable: available } = status
  const limits = daemonSetLimits(wanted, isOnDelete ? 'OnDelete' : rollingUpdate)
  const pods = view.listOwned('pods', 'DaemonSet', metadata)
  const revisions = listRevisions('DaemonSet', metadata, view)
  const revision = revisions[0]?.metadata.name
  const generation = metadata.annotations?.['deprecated.daemonset.template.generation']
  const isCurrent = (pod: Pod): boolean =>
    revision
      ? isOfRevision(pod, revision)
      : updated >= scheduled || pod.metadata.labels?.['pod-template-generation'] === generation
  const active = pods.filter(isActive)
  const outdated = active.filter((pod) => !isCurrent(pod))
  // Its status counts nodes, so a second pod on a node shows only among the pods.
  const total = limits.maxSurge ? Math.max(scheduled, active.length) : scheduled
  const isSurgeDue = Boolean(limits.maxSurge) && updated < wanted && total <= wanted
  const oneByOne = { updateStrategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } }
  return {
    kind: 'DaemonSet',
    target: self,
    metadata,
    template: spec.template,
    revision: revision ?? 'its template',
    limits,
    counts: { updated, available, total },
    isObserved: isObserved(metadata, status.observedGeneration),
    isDone: updated >= wanted && available >= wanted,
    pods,
    isCurrent,
    treatsOutdated: () => (isOnDelete ? 'awaits-deletion' : 'replaces'),
    earlier: listEarlier(revisions, revision, pods),
    shortfall: scheduled < wanted || isSurgeDue ? { kind: 'DaemonSet', metadata } : undefined,
    minReady: spec.minReadySeconds * 1000,
    patience: PATIENCE,
    around: (pod) => ({ after: pod && isOnDelete ? [deletePod(pod.metadata)] : [] }),
    patch: (changes) => patch(self, changes),
    oldPodsFirst:
      limits.maxSurge && outdated.length > 0 ? patch(self, { spec: oneByOne }) : undefined,
    holds:
      isOnDelete && updated < scheduled
        ? [holdOnDelete(self, scheduled - updated, outdated[0])]
        : [],
    notes: wanted === 0 ? ['No node suits its selector and tolerations, so it runs nowhere.'] : [],
  }
}
