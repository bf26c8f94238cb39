/** The health of the kinds that keep a number of pods running. */
import { findCondition } from '../kube/conditions.ts'
import type { Metadata } from '../kube/object.ts'
import { maskPodNames } from './pod-causes.ts'
import { type BuiltIn, type Condition, describeCondition, findTrue } from './status.ts'
import { progressing, type Trouble } from './trouble.ts'

type ReplicaRule = (object: BuiltIn, metadata: Metadata) => Trouble | undefined

export const REPLICA_RULES: Record<string, ReplicaRule> = {
  'apps/Deployment': judgeDeployment,
  'apps/ReplicaSet': judgeReplicaSet,
  'apps/StatefulSet': judgeStatefulSet,
  'apps/DaemonSet': judgeDaemonSet,
  'apps.kruise.io/CloneSet': judgeCloneSet,
}

/** With this progress deadline, the controller writes no `Progressing` condition. */
const NO_DEADLINE = 2 ** 31 - 1
const OVERDUE = 'ProgressDeadlineExceeded'

function judgeDeployment(object: BuiltIn, { name, namespace }: Metadata): Trouble | undefined {
  const { spec, status } = object
  const progress = findCondition(status.conditions, 'Progressing')
  const isOverdue = progress?.reason === OVERDUE
  const found =
    judgeCounts(status, { wanted: spec.replicas, toUpdate: spec.replicas }) ??
    judgeDeploymentConditions(object)
  if (!found) return undefined

  let { message } = found
  if (isOverdue) message += `, and is past its progress deadline (${OVERDUE})`
  const refusal = findRefusal(status.conditions)
  if (refusal) message += `: ${refusal}`
  if (spec.paused) {
    const target = `deployment/${name}${namespace ? ` -n ${namespace}` : ''}`
    message += `, and is paused; kubectl rollout resume ${target} lets it go on`
  }
  return { ...found, state: isOverdue ? 'Failed' : 'Progressing', message }
}

/** An API server gives every Deployment a deadline. Without one, conditions may be absent too. */
function judgeDeploymentConditions({ spec, status }: BuiltIn): Trouble | undefined {
  const deadline = spec.progressDeadlineSeconds
  const progress = findCondition(status.conditions, 'Progressing')
  const isRolledOut =
    (deadline ?? NO_DEADLINE) === NO_DEADLINE ||
    (progress?.status === 'True' && progress.reason === 'NewReplicaSetAvailable')
  if (!isRolledOut || progress?.reason === OVERDUE)
    return progressing('does not report its rollout as complete')
  const availability = findCondition(status.conditions, 'Available')
  const isAvailable = availability ? availability.status === 'True' : deadline === undefined
  return isAvailable ? undefined : progressing('does not report itself as available')
}

function judgeReplicaSet({ spec: { replicas }, status }: BuiltIn): Trouble | undefined {
  const trouble = judgeCounts(status, { wanted: replicas, toUpdate: 0 })
  const refusal = findRefusal(status.conditions)
  if (refusal) {
    const { message, ...rest } = trouble ?? progressing('cannot create or delete a pod')
    return { ...rest, message: `${message}: ${refusal}` }
  }
  return trouble ?? findShortfall(status.fullyLabeledReplicas ?? 0, replicas, 'fully labelled')
}

function judgeStatefulSet({ spec, status }: BuiltIn): Trouble | undefined {
  const { replicas: wanted, updateStrategy } = spec
  const hasOneRevision = status.currentRevision === status.updateRevision
  const counts = {
    ...status,
    // A StatefulSet's status has `availableReplicas` even when it is zero, if it has the field at all.
    availableReplicas: status.availableReplicas ?? status.readyReplicas,
    updatedReplicas: status.updatedReplicas ?? (hasOneRevision ? status.currentReplicas : 0),
  }
  if (updateStrategy?.type === 'OnDelete') return judgeCounts(counts, { wanted, toUpdate: 0 })

  const partition = updateStrategy?.rollingUpdate?.partition
  const trouble = judgeCounts(counts, { wanted, toUpdate: wanted - Number(partition ?? 0) })
  if (trouble || partition !== undefined) return trouble
  return hasOneRevision && (status.currentReplicas ?? wanted) >= wanted
    ? undefined
    : progressing('does not report its rollout as complete')
}

function judgeDaemonSet({ spec, status }: BuiltIn): Trouble | undefined {
  const wanted = status.desiredNumberScheduled
  if (wanted === undefined) return progressing('does not say how many pods it wants')
  const counts = {
    replicas: Math.min(status.currentNumberScheduled ?? wanted, wanted),
    readyReplicas: status.numberReady,
    updatedReplicas: status.updatedNumberScheduled ?? 0,
    availableReplicas: status.numberAvailable,
  }
  const trouble = judgeCounts(counts, { wanted, toUpdate: wanted })
  if (!trouble || spec.updateStrategy?.type !== 'OnDelete' || counts.updatedReplicas >= wanted)
    return trouble
  return { ...trouble, message: `${trouble.message}, and updates a pod only when it is deleted` }
}

function judgeCloneSet({ spec, status }: BuiltIn): Trouble | undefined {
  const expected = status.expectedUpdatedReplicas ?? spec.replicas
  const toUpdate = spec.updateStrategy?.type === 'OnDelete' ? 0 : expected
  return judgeCounts(status, { wanted: spec.replicas, toUpdate })
}

type Counts = Pick<
  BuiltIn['status'],
  'replicas' | 'readyReplicas' | 'updatedReplicas' | 'availableReplicas'
>

/** Old pods count as available too, so the old ones must be gone before that count means anything. */
function judgeCounts(
  counts: Counts,
  { wanted, toUpdate }: { wanted: number; toUpdate: number },
): Trouble | undefined {
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = counts
  // An available pod is ready by definition.
  const { readyReplicas = availableReplicas } = counts
  if (wanted > 0 && readyReplicas + availableReplicas === 0)
    return { ...progressing('has no ready pod'), isDown: true }
  if (updatedReplicas < toUpdate) return findShortfall(updatedReplicas, toUpdate, 'updated')
  if (replicas > wanted)
    return progressing(
      availableReplicas < replicas
        ? 'has new pods that are not available, and still serves from old ones'
        : 'still has old pods',
    )
  return (
    findShortfall(availableReplicas, wanted, 'available') ??
    findShortfall(readyReplicas, wanted, 'ready') ??
    findShortfall(replicas, wanted, 'created')
  )
}

function findShortfall(actual: number, wanted: number, quality: string): Trouble | undefined {
  return actual < wanted ? progressing(`has ${actual} of ${wanted} pods ${quality}`) : undefined
}

/** What a quota or an admission policy said when it refused a pod. */
function findRefusal(conditions: readonly Condition[]): string | undefined {
  const refusal = findTrue(conditions, 'ReplicaFailure')
  return refusal && maskPodNames(describeCondition(refusal))
}
