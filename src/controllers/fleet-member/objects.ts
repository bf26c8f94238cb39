/** The objects in a member cluster, and the marks by which a rollout knows its own. */
import * as z from 'zod'
import type { Address } from '../../fleet/acceptance.ts'
import { isMarkedToKeep, isRemovable } from '../../fleet/allowed.ts'
import { type Binding, ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { AnnotationCodec } from '../../kube/annotation.ts'
import { findController, type Metadata, type Resource } from '../../kube/object.ts'
import { patch, type Write } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'
import type { Trouble } from '../../workloads/health.ts'
import type { Management } from './managed-fields.ts'

/** What one list covers. */
export type ListScope = Omit<Address, 'name'>

/** An object that the cluster has. It is summed up as it is read, since thousands may be held. */
export interface Live extends Address {
  metadata: Metadata
  appliedBy?: AppliedBy
  management: Management
  trouble?: Trouble
  /** It has a `Ready` condition that is true. */
  isReady: boolean
  /** Of a Job or a Pod that has finished. */
  outcome?: 'succeeded' | 'failed'
  /** The few fields of the spec that are needed besides health. */
  spec: LiveSpec
}

export const liveSpecSchema = z
  .object({
    selector: z.unknown(),
    ttlSecondsAfterFinished: z.number(),
    storageClassName: z.string(),
    volumeName: z.string(),
    clusterIP: z.string(),
    healthCheckNodePort: z.number(),
    ports: z.array(z.object({ nodePort: z.number().optional() })),
  })
  .partial()
  .catch({})
type LiveSpec = z.infer<typeof liveSpecSchema>

/** The annotation that says which binding applied an object, and with what. */
const appliedBySchema = z.object({
  rollout: z.string(),
  binding: z.string(),
  generation: z.number(),
  /** The revision and its overrides. */
  content: z.string(),
  /** Tells the object from a copy of it, which has the same labels and annotations. */
  object: z.string(),
  /** Of the manifest as it was rendered. Format 1 has none. */
  hash: z.string().optional(),
  /** A Job's `ttlSecondsAfterFinished`, which it is given only once its end has been recorded. */
  ttl: z.number().optional(),
})
export const APPLIED_BY = new AnnotationCodec(`${GROUP}/placed`, appliedBySchema)
export type AppliedBy = z.infer<typeof appliedBySchema>
/** The part that is the same for all the objects that one generation of a binding applies. */
export type Applier = Pick<AppliedBy, 'rollout' | 'binding' | 'generation' | 'content'>

type Identity = Omit<Address, 'resource'> & { resource: Pick<Resource, 'group' | 'kind'> }

export function describe({ resource, namespace, name }: Identity): string {
  return `${resource.kind} ${namespace ? `${namespace}/` : ''}${name}`
}

/** The same for every version of a kind. */
export function objectKey(object: Identity): string {
  return `${object.resource.group} ${describe(object)}`
}

/** Without a readable annotation the object is somebody else's, which keeps it safe from us. */
export function readAppliedBy(address: Address, metadata: Metadata): AppliedBy | undefined {
  const appliedBy = APPLIED_BY.readOrDiscard(metadata)
  return appliedBy?.object === describe(address) ? appliedBy : undefined
}

export function toApplier({ metadata, spec }: Binding): Applier {
  return {
    rollout: spec.rollout,
    binding: metadata.uid,
    generation: metadata.generation ?? 0,
    content: [spec.revision, ...spec.overrides].join('+'),
  }
}

/** Whether this rollout last applied the object from the manifest with this hash. */
export function carries({ appliedBy }: Live, hash: string, ours: Applier): boolean {
  if (appliedBy?.rollout !== ours.rollout) return false
  return appliedBy.hash ? appliedBy.hash === hash : appliedBy.content === ours.content
}

export function readLabel({ metadata }: Live): string | undefined {
  return metadata.labels?.[ROLLOUT_LABEL]
}

/** Whether it is the rollout's to prune. An orphaned object keeps its annotation and loses its label. */
export function belongsTo(rollout: string, live: Live): boolean {
  const isMarked = readLabel(live) === rollout && live.appliedBy?.rollout === rollout
  return isMarked && !findController(live.metadata)
}

/** Whether its kind and its annotations let it be deleted. */
export function mayBeDeleted({ resource, metadata }: Live): boolean {
  return isRemovable(resource) && !isMarkedToKeep(metadata)
}

export function orphan(live: Live): Write {
  return relabel(live, null)
}

export function relabel({ resource, metadata }: Live, rollout: string | null): Write {
  return patch(resource, metadata, { metadata: { labels: { [ROLLOUT_LABEL]: rollout } } })
}
