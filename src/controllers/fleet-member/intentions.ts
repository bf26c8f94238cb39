/**
 * What the hub's FleetRollouts ask for at this moment. A binding is an order that may be long out
 * of date, so a cluster looks here once more before it changes or deletes anything.
 */
import * as z from 'zod'
import type { Site } from '../../engine/contract/index.ts'
import { selectableLabels } from '../../fleet/bindings.ts'
import { manifestSchema, ROLLOUTS, statusSchema } from '../../fleet/schema.ts'
import { findCondition } from '../../kube/conditions.ts'
import { metadataSchema } from '../../kube/object.ts'
import { listServed, type Reader } from '../../kube/reader.ts'
import { matches, selectorSchema } from '../../kube/selector.ts'
import type { Live } from './objects.ts'

export interface Intention {
  name: string
  uid: string
  isDeleting: boolean
  deletionPolicy: 'Orphan' | 'Delete'
  paused: boolean
  /** Its status says so, and is about its present spec. */
  isComplete: boolean
  /** Its selector matches this cluster. */
  selects: boolean
  /** The same for another cluster of the hub. */
  selectsOther(cluster: string): boolean
  numberOfClusters: number | undefined
  /** It selects this cluster, and either takes all that it selects or has picked this one. */
  wantsCluster: boolean
  lists(object: Live): boolean
}

const FIELDS = [
  'metadata',
  'status.conditions',
  ...['clusterSelector', 'numberOfClusters', 'paused', 'deletionPolicy'].map(
    (field) => `spec.${field}`,
  ),
  ...['apiVersion', 'kind', 'metadata.name', 'metadata.namespace'].map(
    (field) => `spec.manifests.${field}`,
  ),
]

/** The hub may have refused this spec. Whatever cannot be read is taken in the way that deletes least. */
const rolloutSchema = z.object({
  metadata: metadataSchema,
  spec: z
    .object({
      clusterSelector: selectorSchema.catch({}),
      numberOfClusters: z.int().min(0).optional().catch(undefined),
      paused: z.boolean().default(false).catch(true),
      deletionPolicy: z.enum(['Orphan', 'Delete']).catch('Orphan'),
      manifests: z.array(manifestSchema.optional().catch(undefined)).catch([]),
    })
    .prefault({} as never),
  status: statusSchema.catch({}),
})

/** Those of every rollout, or of the one that is named. `bound` have a binding in this cluster. */
export async function readIntentions(
  hub: Reader,
  { cluster, config }: Site,
  bound: ReadonlySet<string>,
  name?: string,
): Promise<Intention[]> {
  const found = await listServed(hub, [ROLLOUTS], { name, keep: FIELDS }, (item): Intention => {
    const { metadata, spec, status } = rolloutSchema.parse(item)
    const ready = findCondition(status.conditions, 'Ready')
    const selects = matches(spec.clusterSelector, selectableLabels(cluster))
    const listed = spec.manifests.flatMap((manifest) => {
      if (!manifest) return []
      const {
        apiVersion,
        kind,
        metadata: { name, namespace = 'default' },
      } = manifest
      return {
        group: apiVersion.includes('/') ? apiVersion.split('/')[0] : '',
        kind,
        name,
        namespace,
      }
    })
    return {
      name: metadata.name,
      uid: metadata.uid,
      isDeleting: Boolean(metadata.deletionTimestamp),
      deletionPolicy: spec.deletionPolicy,
      paused: spec.paused,
      isComplete: ready?.status === 'True' && ready.observedGeneration === metadata.generation,
      selects,
      wantsCluster: selects && (spec.numberOfClusters === undefined || bound.has(metadata.name)),
      selectsOther: (name) =>
        config.clusters.some(
          (other) => other.name === name && matches(spec.clusterSelector, selectableLabels(other)),
        ),
      numberOfClusters: spec.numberOfClusters,
      lists: ({ resource, name, namespace }) =>
        listed.some(
          (one) =>
            one.name === name &&
            one.kind === resource.kind &&
            one.group === resource.group &&
            one.namespace === (namespace ?? one.namespace),
        ),
    }
  })
  return found?.items ?? []
}

/** The rollouts that would have this object in this cluster. */
export function findWanting(intentions: readonly Intention[], object: Live): string[] {
  return intentions
    .filter((one) => !one.isDeleting && one.wantsCluster && one.lists(object))
    .map(({ name }) => name)
    .sort()
}
