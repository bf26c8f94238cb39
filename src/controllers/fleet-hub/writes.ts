import type { Move } from '../../budget/index.ts'
import type { Action } from '../../engine/contract/controller.ts'
import { leavingSince } from '../../fleet/bindings.ts'
import {
  BINDINGS,
  type Binding,
  bindingName,
  CLUSTER_LABEL,
  FINALIZER,
  ROLLOUT_LABEL,
  ROLLOUTS,
} from '../../fleet/schema.ts'
import { ensureTombstone } from '../../fleet/tombstone.ts'
import { type Metadata, timestamp } from '../../kube/object.ts'
import { LEASES } from '../../kube/resources.ts'
import { create, patch, remove, type Write } from '../../kube/write.ts'
import { overridesFor } from '../../release/render.ts'
import type { RolloutSubject } from './read.ts'
import type { Valid } from './validate.ts'

export function waking(subject: RolloutSubject, cluster: string, write: Write): Action {
  return {
    ...write,
    wakes: subject.clusters.has(cluster) ? [{ cluster, controller: 'fleet' }] : [],
  }
}

/**
 * The write that makes a move. A binding has no owner, since a foreground deletion of the rollout
 * would then take it away before its cluster had learnt what to do.
 */
export function writeMove(
  subject: RolloutSubject,
  valid: Valid,
  { action, member, revision = valid.revision }: Move,
  binding: Binding | undefined,
  now: number,
): Write {
  if (binding && action === 'delete') return withdraw(binding, now)
  const labels = subject.clusters.get(member)?.labels ?? {}
  const content =
    revision === valid.revision
      ? valid.content
      : subject.revisions.find(({ metadata }) => metadata.name === revision)?.data
  const { [CLUSTER_LABEL]: _, ...clusterLabels } = labels
  const spec = {
    rolloutUid: subject.rollout.metadata.uid,
    revision,
    overrides: overridesFor(content?.overrides, labels),
    changedAt: timestamp(now),
  }
  if (!binding) {
    return create(BINDINGS, {
      metadata: {
        name: bindingName(subject.name, member),
        labels: { [ROLLOUT_LABEL]: subject.name, [CLUSTER_LABEL]: member },
      },
      spec: { ...spec, rollout: subject.name, cluster: member, clusterLabels },
    })
  }
  const dropped = Object.keys(binding.spec.clusterLabels).map((key) => [key, null])
  return patch(BINDINGS, binding.metadata, {
    spec: {
      ...spec,
      clusterLabels: { ...Object.fromEntries(dropped), ...clusterLabels },
      takeOver: valid.spec.adopt ? 'Any' : 'Own',
    },
  })
}

/** The cluster removes its objects and then the binding. Deleting a binding alone removes nothing. */
export function withdraw({ metadata }: Binding, now: number): Write {
  return patch(BINDINGS, metadata, { spec: { withdrawnAt: timestamp(now) } })
}

/** Replaces each binding that its cluster did not remove in time by a tombstone, in two steps. */
export function abandon(subject: RolloutSubject, abandoned: readonly string[]): Action[] {
  const overdue = new Set(abandoned)
  const tombstones = new Map(subject.tombstones.map((one) => [one.cluster, one]))
  return subject.bindings
    .filter(({ metadata, spec }) => overdue.has(spec.cluster) && !metadata.deletionTimestamp)
    .map((binding) => {
      const { rollout, cluster } = binding.spec
      const [mark] = ensureTombstone(tombstones.get(cluster), {
        rollout,
        cluster,
        isAbandoned: true,
      })
      if (mark) return mark
      const about = { resource: ROLLOUTS, metadata: subject.rollout.metadata }
      const message = `Cluster ${cluster} did not confirm the removal within the deletion timeout. Objects may be left behind there, and are removed when it answers again.`
      return {
        ...remove(BINDINGS, binding.metadata),
        events: [{ about, type: 'Warning', reason: 'Abandoned', message }],
      }
    })
}

/** A cluster that is bound again and has reported is no longer to be cleaned. */
export function forgetTombstones({ tombstones, bindings }: RolloutSubject): Write[] {
  if (tombstones.length === 0) return []
  const back = new Set(
    bindings
      .filter((binding) => leavingSince(binding) === undefined)
      .filter(({ status }) => status?.state && status.state !== 'Unreachable')
      .map(({ spec }) => spec.cluster),
  )
  return tombstones
    .filter(({ cluster }) => back.has(cluster))
    .map(({ metadata }) => remove(LEASES, metadata))
}

export function setFinalizer(rollout: Metadata, isWanted: boolean): Write[] {
  const present = rollout.finalizers ?? []
  if (present.includes(FINALIZER) === isWanted) return []
  const finalizers = isWanted
    ? [...present, FINALIZER]
    : present.filter((name) => name !== FINALIZER)
  return [patch(ROLLOUTS, rollout, { metadata: { finalizers } })]
}
