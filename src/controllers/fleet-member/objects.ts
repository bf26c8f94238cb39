/**
 * The objects of a release, as desired and as live, and the writes that turn one into the other.
 */
import * as z from 'zod'
import { type Allowed, acceptsNamespace, findResource, isNamespace } from '../../fleet/allowed.ts'
import {
  type Binding,
  type Manifest,
  type ReleaseContent,
  ROLLOUT_LABEL,
} from '../../fleet/schema.ts'
import { AnnotationCodec } from '../../kube/annotation.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { findController, type KubeObject, type Resource } from '../../kube/object.ts'
import { patch, type Write } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'
import { render } from '../../release/render.ts'

/** What others need comes first. Kinds that are not listed follow, in the order of the manifests. */
const ORDER = [
  'Namespace',
  'CustomResourceDefinition',
  'ResourceQuota',
  'LimitRange',
  'NetworkPolicy',
  'ServiceAccount',
  'ClusterRole',
  'Role',
  'ClusterRoleBinding',
  'RoleBinding',
  'Secret',
  'ConfigMap',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'Service',
]

/** What one list covers. */
export interface ListScope {
  resource: Resource
  namespace?: string
}

/** An object that the cluster should have. */
export interface Desired extends ListScope {
  name: string
  manifest: Manifest
}

/** An object that it has. */
export interface Live extends ListScope {
  name: string
  object: KubeObject
  appliedBy?: AppliedBy
}

/** The annotation that says which binding applied an object, and with what. */
const appliedBySchema = z.object({
  rollout: z.string(),
  binding: z.string(),
  generation: z.number(),
  /** The revision and its overrides. */
  content: z.string(),
  /** Tells the object from a copy of it, which has the same labels and annotations. */
  object: z.string(),
})
const APPLIED_BY = new AnnotationCodec(`${GROUP}/placed`, appliedBySchema)
type AppliedBy = z.infer<typeof appliedBySchema>

export function describe({ resource, namespace, name }: ListScope & { name: string }): string {
  return `${resource.kind} ${namespace ? `${namespace}/` : ''}${name}`
}

/** The same for every version of a kind. */
export function objectKey(object: ListScope & { name: string }): string {
  return `${object.resource.group} ${describe(object)}`
}

export function inOrder<T extends ListScope>(objects: readonly T[]): T[] {
  const rank = ({ resource }: T): number =>
    ORDER.includes(resource.kind) ? ORDER.indexOf(resource.kind) : ORDER.length
  return objects.toSorted((a, b) => rank(a) - rank(b))
}

export interface RenderedRelease {
  /** The objects that the cluster accepts, in the order to apply them. */
  desired: Desired[]
  /** Why it does not accept them all. It then applies none. */
  refusal?: Failure
}

export function renderDesired(
  content: ReleaseContent,
  { spec }: Binding,
  allowed: Allowed,
): RenderedRelease {
  const rendered = render(content, spec.overrides)
  if (rendered instanceof Failure) return { desired: [], refusal: rendered }
  const judged = rendered.map((manifest) => accept(manifest, allowed))
  return {
    desired: inOrder(judged.flatMap((one) => (one instanceof Failure ? [] : one))),
    refusal: judged.find((one) => one instanceof Failure),
  }
}

function accept(manifest: Manifest, allowed: Allowed): Desired | Failure {
  const { apiVersion, kind, metadata } = manifest
  const { name } = metadata
  const refuse = (what: string, flag: string): Failure =>
    rejected(`${kind} ${name}: ${what} is not allowed in this cluster; see ${flag}`)
  const resource = findResource(allowed, apiVersion, kind)
  if (!resource) return refuse(`the kind ${kind} of ${apiVersion}`, '--fleet-kinds')
  const namespace = resource.namespaced ? (metadata.namespace ?? 'default') : undefined
  const place = isNamespace(resource) ? name : namespace
  if (!acceptsNamespace(allowed, place))
    return refuse(`the namespace ${place}`, '--fleet-namespaces')
  return { resource, namespace, name, manifest }
}

export function toLive(scope: ListScope, object: KubeObject): Live {
  const live = {
    resource: scope.resource,
    namespace: scope.namespace,
    name: object.metadata.name,
    object,
  }
  // Without a readable annotation the object is somebody else's, which keeps it safe from us.
  const appliedBy = APPLIED_BY.readOrDiscard(object.metadata)
  return appliedBy?.object === describe(live) ? { ...live, appliedBy } : live
}

export function appliedByFor({ metadata, spec }: Binding): Omit<AppliedBy, 'object'> {
  return {
    rollout: spec.rollout,
    binding: metadata.uid,
    generation: metadata.generation ?? 0,
    content: [spec.revision, ...spec.overrides].join('+'),
  }
}

/** Whether it is the rollout's to prune. An orphaned object keeps its annotation and loses its label. */
export function belongsTo(rollout: string, { object: { metadata }, appliedBy }: Live): boolean {
  const isLabelled = metadata.labels?.[ROLLOUT_LABEL] === rollout
  return isLabelled && appliedBy?.rollout === rollout && !findController(metadata)
}

/** The manifest as it is applied, less the fields that only the API server may set. */
export function buildBody(desired: Desired, by: Omit<AppliedBy, 'object'>): Manifest {
  const { status: _, metadata, ...rest } = desired.manifest
  const { name, labels, annotations, finalizers, ownerReferences } = metadata
  const appliedBy = APPLIED_BY.encode({ ...by, object: describe(desired) })
  return {
    ...rest,
    metadata: {
      name,
      namespace: desired.namespace,
      labels: { ...labels, [ROLLOUT_LABEL]: by.rollout },
      annotations: { ...annotations, [APPLIED_BY.key]: appliedBy },
      finalizers,
      ownerReferences,
    },
  }
}

/**
 * Lands only on the object as it was read. For one that was absent the version is one that no
 * object has: the API server then creates it, and answers 409 if somebody else has done so since.
 */
export function apply(desired: Desired, binding: Binding, live: Live | undefined): Write {
  const { resource, namespace, name } = desired
  const body = buildBody(desired, appliedByFor(binding))
  const { uid, resourceVersion = '1' } = live?.object.metadata ?? {}
  const metadata = { ...body.metadata, uid, resourceVersion }
  return {
    verb: 'apply',
    resource,
    namespace,
    name,
    body: { ...body, metadata },
    version: resourceVersion,
  }
}

export function orphan(live: Live): Write {
  return relabel(live, null)
}

export function relabel({ resource, object }: Live, rollout: string | null): Write {
  return patch(resource, object.metadata, { metadata: { labels: { [ROLLOUT_LABEL]: rollout } } })
}
