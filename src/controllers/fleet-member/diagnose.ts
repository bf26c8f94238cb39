/** The reads that health needs beyond the objects' own lists. Each is made only while something is amiss. */
import { isDefinition } from '../../fleet/allowed.ts'
import { hasBeenHealthy } from '../../fleet/bindings.ts'
import { type Binding, ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { toFailure } from '../../kube/errors.ts'
import { objectSchema, type Resource } from '../../kube/object.ts'
import type { Query, Reader } from '../../kube/reader.ts'
import { EVENTS, PODS, STORAGE_CLASSES } from '../../kube/resources.ts'
import { selectorSchema } from '../../kube/selector.ts'
import { findCheck, type HealthCheck } from '../../workloads/expressions.ts'
import { awaitsConsumer, findTrouble, isWorkload } from '../../workloads/health.ts'
import {
  findCreateRefusal,
  findPodCause,
  POD_CAUSE_FIELDS,
  type PodCause,
} from '../../workloads/pod-causes.ts'
import { type Live, readLabel } from './objects.ts'
import { runsOnce } from './order.ts'

/** Clears the trouble of each claim that is unbound only because no pod has used it yet. */
export async function excuseClaims(cluster: Reader, objects: readonly Live[]): Promise<Live[]> {
  const isUnbound = ({ resource, trouble }: Live): boolean =>
    resource.kind === 'PersistentVolumeClaim' && trouble !== undefined
  if (!objects.some(isUnbound)) return [...objects]
  const classes = await listIfAllowed(cluster, STORAGE_CLASSES, {
    keep: ['metadata.name', 'volumeBindingMode'],
  })
  const parsed = classes.map((item) => objectSchema.parse(item))
  return objects.map((live) =>
    isUnbound(live) && awaitsConsumer({ ...live }, parsed) ? { ...live, trouble: undefined } : live,
  )
}

/** Adds the trouble of the release's CRDs, until the cluster has been healthy. An established one stays so. */
export async function judgeDefinitions(
  cluster: Reader,
  objects: readonly Live[],
  { binding, checks, now }: { binding: Binding; checks: readonly HealthCheck[]; now: number },
): Promise<Live[]> {
  const { rollout } = binding.spec
  const isOurs = (live: Live): boolean => isDefinition(live.resource) && readLabel(live) === rollout
  const { resource } = objects.find(isOurs) ?? {}
  if (!resource || hasBeenHealthy(binding) || findCheck(resource, checks)) return [...objects]
  const query = {
    selector: { matchLabels: { [ROLLOUT_LABEL]: rollout } },
    keep: ['metadata', 'status.conditions'],
  }
  const troubles = new Map(
    await cluster.list(resource, query, (item) => {
      const object = objectSchema.parse(item)
      return [object.metadata.name, findTrouble(resource, object, { now })] as const
    }),
  )
  return objects.map((live) =>
    isOurs(live) ? { ...live, trouble: troubles.get(live.name) } : live,
  )
}

/** Why a workload's or a Job's pods do not run, as a clause, if they or its events say. */
export async function findCause(cluster: Reader, live: Live): Promise<PodCause | undefined> {
  const { resource, namespace, metadata, spec } = live
  const { data: selector } = selectorSchema.safeParse(spec.selector)
  if (!selector || !(isWorkload(resource) || runsOnce(resource, metadata))) return undefined
  const cause = findPodCause(
    await listIfAllowed(cluster, PODS, { namespace, selector, keep: POD_CAUSE_FIELDS }),
  )
  // A Deployment has a refused pod in its own status. The others have it only in an event.
  if (cause || resource.kind === 'Deployment') return cause
  const fields = `involvedObject.uid=${metadata.uid},reason=FailedCreate`
  const clause = findCreateRefusal(await listIfAllowed(cluster, EVENTS, { namespace, fields }))
  return clause === undefined ? undefined : { clause, isFailing: true }
}

/** A cluster whose proxy or RBAC is older may refuse these. The object is then unhealthy with less said. */
async function listIfAllowed(
  cluster: Reader,
  resource: Resource,
  query: Query,
): Promise<unknown[]> {
  return cluster
    .list(resource, query, (item) => item)
    .catch((error) => {
      if (toFailure(error).kind === 'rejected') return []
      throw error
    })
}
