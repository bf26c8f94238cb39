/**
 * What the hub's FleetRollouts ask for at this moment. A binding is an order that may be long out
 * of date, so a cluster looks here once more before it changes or deletes anything.
 */
import * as z from 'zod'
import type { Site } from '../../engine/contract/index.ts'
import { type Named, nameManifest } from '../../fleet/acceptance.ts'
import { selectableLabels } from '../../fleet/bindings.ts'
import type { Freeze } from '../../fleet/freeze.ts'
import { findStoredSource } from '../../fleet/pulled.ts'
import {
  manifestSchema,
  type ReleaseContent,
  ROLLOUTS,
  specSchema,
  statusSchema,
} from '../../fleet/schema.ts'
import { findCondition } from '../../kube/conditions.ts'
import { isBadInput } from '../../kube/errors.ts'
import { metadataSchema, parseApiVersion } from '../../kube/object.ts'
import { listServed, type Reader } from '../../kube/reader.ts'
import { matches, selectorSchema } from '../../kube/selector.ts'
import { describeLeftOut } from '../../release/hooks.ts'
import { openSource, readSource } from '../../release/source.ts'
import { findVariables, listValues, substitute, type Values } from '../../release/variables.ts'
import { type Live, objectKey } from './objects.ts'
import { readContent } from './release.ts'

export interface Intention {
  name: string
  uid: string
  isDeleting: boolean
  deletionPolicy: 'Orphan' | 'Delete'
  paused: boolean
  drift: 'Correct' | 'Warn'
  /** Its status says so, and is about its present spec. */
  isComplete: boolean
  /** Its selector matches this cluster. */
  selects: boolean
  /** The same for another cluster of the hub. */
  selectsOther(cluster: string): boolean
  numberOfClusters: number | undefined
  /** The keys of the objects that it would have here, if it takes all that it selects or has picked this one. */
  wants: ReadonlySet<string>
}

const FIELDS = [
  'metadata',
  'status.conditions',
  ...['clusterSelector', 'numberOfClusters', 'paused', 'drift', 'deletionPolicy'].map(
    (field) => `spec.${field}`,
  ),
]
const LISTING_FIELDS = [
  'status.observedGeneration',
  'status.targetRevision',
  'status.source',
  ...['source', 'targetNamespace', 'substitute'].map((field) => `spec.${field}`),
  ...['apiVersion', 'kind', 'metadata.name', 'metadata.namespace', 'metadata.annotations'].map(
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
      drift: z.enum(['Correct', 'Warn']).default('Correct').catch('Warn'),
      deletionPolicy: z.enum(['Orphan', 'Delete']).catch('Orphan'),
      manifests: z.array(manifestSchema.optional().catch(undefined)).catch([]),
      source: specSchema.shape.source.catch(undefined),
      targetNamespace: z.string().optional().catch(undefined),
      substitute: z.boolean().catch(false),
    })
    .prefault({} as never),
  status: statusSchema.catch({}),
})
type Spec = z.infer<typeof rolloutSchema>['spec']

/**
 * That of the rollout that is named, or those of every rollout, which also say what each lists.
 * `bound` have a binding in this cluster.
 */
export async function readIntentions(
  hub: Reader,
  { cluster, config }: Site,
  bound: ReadonlySet<string>,
  name?: string,
): Promise<Intention[]> {
  const keep = name ? FIELDS : [...FIELDS, ...LISTING_FIELDS]
  const found = await listServed(hub, [ROLLOUTS], { name, keep }, (item) =>
    rolloutSchema.parse(item),
  )
  const intentions: Intention[] = []
  // One at a time, since each may have a large release to go through.
  for (const { metadata, spec, status } of found?.items ?? []) {
    const ready = findCondition(status.conditions, 'Ready')
    const selects = matches(spec.clusterSelector, selectableLabels(cluster))
    const isDeleting = Boolean(metadata.deletionTimestamp)
    const wantsCluster =
      selects && (spec.numberOfClusters === undefined || bound.has(metadata.name))
    const values = listValues({ ...cluster, labels: selectableLabels(cluster) })
    const isSeen = status.observedGeneration === metadata.generation
    const target = isSeen ? status.targetRevision : undefined
    intentions.push({
      name: metadata.name,
      uid: metadata.uid,
      isDeleting,
      deletionPolicy: spec.deletionPolicy,
      paused: spec.paused,
      drift: spec.drift,
      isComplete: ready?.status === 'True' && ready.observedGeneration === metadata.generation,
      selects,
      selectsOther: (name) =>
        config.clusters.some(
          (other) => other.name === name && matches(spec.clusterSelector, selectableLabels(other)),
        ),
      numberOfClusters: spec.numberOfClusters,
      wants:
        name || isDeleting || !wantsCluster
          ? new Set()
          : await listWanted(
              hub,
              { ...spec, source: findStoredSource(spec, status) },
              target,
              values,
            ),
    })
  }
  return intentions
}

/**
 * What the spec lists or, after a rollback, what the `target` revision does. Each object goes in
 * twice, with its namespace and without, since its kind may have none.
 */
async function listWanted(
  hub: Reader,
  asked: Omit<Spec, 'source'> & Pick<ReleaseContent, 'source'>,
  target: string | undefined,
  values: Values,
): Promise<Set<string>> {
  const wanted = new Set<string>()
  try {
    const listed = { ...asked, manifests: asked.manifests.filter((one) => one !== undefined) }
    const spec = target ? await readContent(hub, target) : listed
    for await (const { manifest } of readSource(await openSource(hub, spec))) {
      if (describeLeftOut(manifest)) continue
      const named = nameManifest(manifest, spec.targetNamespace)
      const canFill =
        spec.substitute && findVariables(named).every((variable) => Object.hasOwn(values, variable))
      const { apiVersion, kind, name, namespace } = canFill
        ? (substitute(named, values) as Named)
        : named
      const resource = { ...parseApiVersion(apiVersion), kind }
      wanted.add(objectKey({ resource, name, namespace })).add(objectKey({ resource, name }))
    }
  } catch (error) {
    // Content that the hub has refused for good is given to no cluster.
    if (!isBadInput(error)) throw error
  }
  return wanted
}

/** The rollouts that would have this object in this cluster. */
export function findWanting(intentions: readonly Intention[], object: Live): string[] {
  return intentions
    .filter(({ wants }) => wants.has(objectKey(object)))
    .map(({ name }) => name)
    .sort()
}

export function leavesDrift(rollout: Intention | undefined, freeze: Freeze | undefined): boolean {
  return freeze !== undefined || rollout?.paused === true || rollout?.drift === 'Warn'
}
