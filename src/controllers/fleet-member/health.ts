/** Sums up the health of a rollout's objects in one cluster. */
import type { ServingLevel } from '../../fleet/serving.ts'
import { readHook } from '../../release/hooks.ts'
import { isWorkload } from '../../workloads/health.ts'
import type { PodCause } from '../../workloads/pod-causes.ts'
import { type Comparison, isOver } from './compare.ts'
import { describe, type Live } from './objects.ts'
import type { ClusterReport } from './report.ts'

/** What serves, from every object that the release would change or prune. Hooks serve nobody. */
export function judgeServing({ items, stale }: Comparison): ServingLevel {
  const objects = [...items.flatMap(({ live }) => live ?? []), ...stale].filter(
    ({ metadata }) => !readHook(metadata),
  )
  const workloads = objects.filter(({ resource }) => isWorkload(resource))
  const areAllDown = workloads.length > 0 && workloads.every(({ trouble }) => trouble?.isDown)
  const isOtherReady = objects.some(({ resource, isReady }) => !isWorkload(resource) && isReady)
  if (objects.length === 0 || (areAllDown && !isOtherReady)) return 'NothingServes'
  const lacksWorkloads =
    workloads.length === 0 &&
    items.some(({ step }) => step && !step.point && isWorkload(step.resource))
  const troubled = objects.filter(({ trouble, outcome }) => trouble && outcome !== 'succeeded')
  return lacksWorkloads || troubled.length > 0 ? 'Degraded' : 'Healthy'
}

/** The object in the worst trouble, of those that the release has been applied to or waits for. */
export function findWorst({ items }: Comparison): Live | undefined {
  const rank = ({ trouble }: Live): number =>
    trouble?.state === 'Failed' ? 0 : trouble?.isDown ? 1 : 2
  const troubled = items.flatMap(({ live, entry, need }) =>
    live?.trouble && need !== 'apply' && !isOver(entry) ? live : [],
  )
  return troubled.sort((a, b) => rank(a) - rank(b) || (describe(a) < describe(b) ? -1 : 1))[0]
}

/** The cluster is down only if nothing serves. `cause` is what the worst object's pods say. */
export function judgeHealth(
  worst: Live | undefined,
  serving: ServingLevel,
  cause?: PodCause,
): ClusterReport {
  if (!worst?.trouble) return { state: 'Healthy' }
  const { state, message, isDown } = worst.trouble
  return {
    state: state === 'Progressing' && isDown && serving === 'NothingServes' ? 'Down' : state,
    cause: {
      type: 'Unhealthy',
      object: describe(worst),
      trouble: cause ? `${message}: ${cause.clause}` : message,
    },
    arePodsFailing: cause?.isFailing,
  }
}
