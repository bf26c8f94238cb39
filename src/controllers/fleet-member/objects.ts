import * as z from 'zod'
import { type Binding, type Content, type Manifest, ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { canonicalJson } from '../../kube/json.ts'
import { findController, type KubeObject, type Resource } from '../../kube/object.ts'
import { patch, remove, type Write } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'
import { render } from '../../release/render.ts'
import {
  type Allowed,
  acceptsNamespace,
  findResource,
  isNamespace,
  isRemovable,
} from './allowed.ts'

const STAMP = `${GROUP}/placed`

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
export interface Scope {
  resource: Resource
  namespace?: string
}

/** An object that the cluster should have. */
export interface Desired extends Scope {
  name: string
  manifest: Manifest
}

/** An object that it has. */
export interface Live extends Scope {
  name: string
  object: KubeObject
  stamp?: Stamp
}

const stampSchema = z.object({
  rollout: z.string(),
  binding: z.string(),
  generation: z.number(),
  /** The revision and its overrides. */
  content: z.string(),
  /** Tells the object from a copy of it, which has the same labels and annotations. */
  object: z.string(),
})
type Stamp = z.infer<typeof stampSchema>

export function describe({ resource, namespace, name }: Scope & { name: string }): string {
  return `${resource.kind} ${namespace ? `${namespace}/` : ''}${name}`
}

/** The same for every version of a kind. */
export function keyOf(object: Scope & { name: string }): string {
  return `${object.resource.group} ${describe(object)}`
}

export function inOrder<T extends Scope>(objects: readonly T[]): T[] {
  const rank = ({ resource }: T): number =>
    ORDER.includes(resource.kind) ? ORDER.indexOf(resource.kind) : ORDER.length
  return objects.toSorted((a, b) => rank(a) - rank(b))
}

/** A revision's objects in the order to apply them, or why this cluster takes none of them. */
export function desiredOf(
  content: Content,
  { spec }: Binding,
  allowed: Allowed,
): Desired[] | { problem: string } {
  const rendered = render(content, spec.overrides)
  if ('problem' in rendered) return rendered
  const desired: Desired[] = []
  for (const manifest of rendered.manifests) {
    const { apiVersion, kind, metadata } = manifest
    const { name } = metadata
    const resource = findResource(allowed, apiVersion, kind)
    const refusal = (what: string, flag: string): { problem: string } => ({
      problem: `${kind} ${name}: ${what} is not allowed in this cluster; see ${flag}`,
    })
    if (!resource) return refusal(`the kind ${kind} of ${apiVersion}`, '--fleet-kinds')
    const namespace = resource.namespaced ? (metadata.namespace ?? 'default') : undefined
    const place = isNamespace(resource) ? name : namespace
    if (!acceptsNamespace(allowed, place))
      return refusal(`the namespace ${place}`, '--fleet-namespaces')
    desired.push({ resource, namespace, name, manifest })
  }
  return inOrder(desired)
}

export function liveOf(scope: Scope, object: KubeObject): Live {
  const { name, annotations } = object.metadata
  const live = { resource: scope.resource, namespace: scope.namespace, name, object }
  try {
    const stamp = stampSchema.parse(JSON.parse(annotations?.[STAMP] ?? ''))
    return stamp.object === describe(live) ? { ...live, stamp } : live
  } catch {
    return live
  }
}

export function stampOf({ metadata, spec }: Binding): Omit<Stamp, 'object'> {
  return {
    rollout: spec.rollout,
    binding: metadata.uid,
    generation: metadata.generation ?? 0,
    content: [spec.revision, ...spec.overrides].join('+'),
  }
}

/** Whether it is the rollout's to prune. An orphaned object keeps its stamp and loses its label. */
export function belongsTo(rollout: string, { object: { metadata }, stamp }: Live): boolean {
  const isLabelled = metadata.labels?.[ROLLOUT_LABEL] === rollout
  return isLabelled && stamp?.rollout === rollout && !findController(metadata)
}

/** The manifest as it is applied, less the fields that only the API server may set. */
export function bodyOf(desired: Desired, binding: Binding): Manifest {
  const { status: _, metadata, ...rest } = desired.manifest
  const { name, labels, annotations, finalizers, ownerReferences } = metadata
  const stamp = canonicalJson({ ...stampOf(binding), object: describe(desired) })
  return {
    ...rest,
    metadata: {
      name,
      namespace: desired.namespace,
      labels: { ...labels, [ROLLOUT_LABEL]: binding.spec.rollout },
      annotations: { ...annotations, [STAMP]: stamp },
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
  const body = bodyOf(desired, binding)
  const { uid, resourceVersion = '1' } = live?.object.metadata ?? {}
  const metadata = { ...body.metadata, uid, resourceVersion }
  return { verb: 'apply', resource, namespace, name, body: { ...body, metadata } }
}

export function letGo({ resource, object }: Live): Write {
  return patch(resource, object.metadata, { metadata: { labels: { [ROLLOUT_LABEL]: null } } })
}

/** Removes objects in the reverse of the order that they were applied in. */
export function discard(objects: readonly Live[]): Write[] {
  return inOrder(objects)
    .reverse()
    .flatMap((live) => {
      if (!isRemovable(live.resource)) return [letGo(live)]
      const { metadata } = live.object
      return metadata.deletionTimestamp ? [] : [remove(live.resource, metadata)]
    })
}
