/** A cluster's evidence of what serves there, whichever revision that is and whoever applied it. */
import { findRequestError, isWriteError } from '../engine/contract/index.ts'
import { type Condition, findCondition } from '../kube/conditions.ts'
import { freshStatus } from './bindings.ts'
import { type Binding, type BindingStatus, SERVING } from './schema.ts'

export const SERVING_LEVELS = ['Healthy', 'Degraded', 'DeletePending', 'NothingServes'] as const

/** Only a cluster where nothing serves is free to be updated. */
export type ServingLevel = (typeof SERVING_LEVELS)[number]

/** `healthySince` is kept here too, because an outage replaces the binding's own `since`. */
export function servingCondition(
  level: ServingLevel,
  observedGeneration: number | undefined,
  healthySince?: string,
): Condition {
  const status = level === 'NothingServes' ? 'False' : 'True'
  return { type: SERVING, status, reason: level, observedGeneration, lastUpdateTime: healthySince }
}

export function findServingCondition(
  status: BindingStatus | undefined,
  generation: number | undefined,
): Condition | undefined {
  const condition = findCondition(status?.conditions, SERVING)
  return condition?.observedGeneration === generation ? condition : undefined
}

/** With no evidence either way, something may be serving. */
export function readServingLevel(binding: Binding): ServingLevel {
  const report = freshStatus(binding)
  if (report?.state === 'Down') return 'NothingServes'
  const reason = findServingCondition(report, binding.metadata.generation)?.reason
  // The condition stays as it was while the cluster cannot be read, and then proves nothing.
  const error = findRequestError(report?.conditions)
  const isUnread = error !== undefined && !isWriteError(error)
  return (!isUnread && SERVING_LEVELS.find((level) => level === reason)) || 'Degraded'
}

/** Whether there is no sign that this cluster has ever served under this binding. */
export function hasNeverServed(binding: Binding): boolean {
  return binding.status?.healthyGeneration === undefined && readServingLevel(binding) !== 'Healthy'
}
