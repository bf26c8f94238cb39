/** Writes as data. Each patch and delete is conditional on the object as it was read. */
import * as z from 'zod'
import { type JsonObject, parseJson } from './json.ts'
import { formatApiVersion, type Metadata, type Resource, versionSchema } from './object.ts'
import type { Reply } from './transport.ts'

/** One request that changes a cluster, as data. */
export interface Write {
  verb: 'create' | 'merge' | 'strategic-merge' | 'apply' | 'delete'
  resource: Resource
  namespace?: string
  name: string
  subresource?: string
  body: JsonObject
  /** The target's version that the write is conditional on. */
  version?: string
}

/** The object that a write is aimed at, as it was read. */
export type WriteTarget = Pick<Metadata, 'name' | 'namespace' | 'uid' | 'resourceVersion'>

type Body = JsonObject & { metadata?: JsonObject }

export function create(
  resource: Resource,
  body: Body & { metadata: { name: string; namespace?: string } },
): Write {
  const { name, namespace } = body.metadata
  const typed = { ...body, apiVersion: formatApiVersion(resource), kind: resource.kind }
  return { verb: 'create', resource, namespace, name, body: typed }
}

/** A merge patch that lands only on the very object that was read, and only if it has not changed. */
export function patch(resource: Resource, target: WriteTarget, changes: Body): Write {
  const { name, namespace, uid, resourceVersion } = target
  const body = { ...changes, metadata: { ...changes.metadata, uid, resourceVersion } }
  return { verb: 'merge', resource, namespace, name, body, version: resourceVersion }
}

export function patchStatus(resource: Resource, target: WriteTarget, status: JsonObject): Write {
  return { ...patch(resource, target, { status }), subresource: 'status' }
}

/** A delete under the same conditions as {@link patch}. */
export function remove(resource: Resource, target: WriteTarget): Write {
  const { name, namespace, uid, resourceVersion } = target
  const body = { preconditions: { uid, resourceVersion }, propagationPolicy: 'Background' }
  return { verb: 'delete', resource, namespace, name, body, version: resourceVersion }
}

/** A delete of that very object, whatever has become of it since it was read. */
export function removeAnyVersion(resource: Resource, { name, namespace, uid }: WriteTarget): Write {
  return { verb: 'delete', resource, namespace, name, body: { preconditions: { uid } } }
}

/** Says what a write is aimed at, for a log or a message, and never what it carries. */
export function describeWrite({ verb, resource, namespace, name, subresource }: Write): string {
  const action = verb.endsWith('merge') ? 'patch' : verb
  const path = [namespace, name, subresource].filter(Boolean).join('/')
  return `${action} ${resource.kind} ${path}`
}

/** Whether a reply means only that the target is not as it was read. */
export function isConflict({ verb }: Write, { status, origin }: Reply): boolean {
  // For a write that can create its object, a 404 means that the namespace or the kind is missing.
  return status === 409 || (origin === 'API server' && verb !== 'create' && verb !== 'apply')
}

const versioned = z.object({ resourceVersion: versionSchema })
const replySchema = z.object({ metadata: versioned })
const conditionSchema = z.union([
  replySchema.transform(({ metadata }) => metadata.resourceVersion),
  z
    .object({ preconditions: versioned })
    .transform(({ preconditions }) => preconditions.resourceVersion),
  // A create makes a version whatever it says.
  z.object({ kind: z.string(), spec: z.object({}) }).transform(() => ''),
])

/**
 * The version that a write made, from its body and its answer. Undefined if the answer has none, or if
 * it may be an old one: a write that changes nothing is answered with the version that was there.
 */
export function findNewVersion(body: unknown, reply: string): string | undefined {
  const before = conditionSchema.safeParse(body).data
  const after = replySchema.safeParse(parseJson(reply)).data?.metadata.resourceVersion
  return before === undefined || after === before ? undefined : after
}
