/** Sums up the health of a rollout's objects in one cluster. */
import type { ServingLevel } from '../../fleet/serving.ts'
import { claimsToBeReady, findTrouble, isWorkload, type Trouble } from '../../workloads/health.ts'
import { type Desired, describe, type Live } from './objects.ts'
import type { ClusterReport } from './report.ts'

/** What serves, from every object that the release would change or prune. */
export function judgeServing(objects: Live[], desired: Desired[]): ServingLevel {
  const troubles = objects.map(({ resource, object }) => ({
    resource,
    state: stateOf(findTrouble(resource, object, { now: 0 })),
  }))
  const workloads = troubles.filter(({ resource }) => isWorkload(resource))
  const areAllDown = workloads.length > 0 && workloads.every(({ state }) => state === 'Down')
  const isOtherReady = objects.some(
    ({ resource, object }) => !isWorkload(resource) && claimsToBeReady(object),
  )
  if (objects.length === 0 || (areAllDown && !isOtherReady)) return 'NothingServes'
  const lacksWorkloads =
    workloads.length === 0 && desired.some(({ resource }) => isWorkload(resource))
  return lacksWorkloads || troubles.some(({ state }) => state) ? 'Degraded' : 'Healthy'
}

/** The worst trouble of the release's own objects. The cluster is down only if nothing serves. */
export function judgeHealth(objects: Live[], serving: ServingLevel): ClusterReport {
  const troubles = objects.flatMap((live): ClusterReport[] => {
    const trouble = findTrouble(live.resource, live.object, { now: 0 })
    return trouble
      ? [
          {
            state: stateOf(trouble) ?? trouble.state,
            cause: { type: 'Unhealthy', object: describe(live), trouble: trouble.message },
          },
        ]
      : []
  })
  const [worst] = ['Failed', 'Down', 'Progressing'].flatMap((state) =>
    troubles.filter((trouble) => trouble.state === state),
  )
  if (worst?.state === 'Down' && serving !== 'NothingServes')
    return { ...worst, state: 'Progressing' }
  return worst ?? { state: 'Healthy' }
}

function stateOf(trouble: Trouble | undefined): Trouble['state'] | 'Down' | undefined {
  return trouble?.isDown ? 'Down' : trouble?.state
}
