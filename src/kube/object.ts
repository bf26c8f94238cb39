/** What every Kubernetes object has: metadata, a kind, owners and timestamps. */
import * as z from 'zod'

export const strings = z.record(z.string(), z.string())

export const ownerReferenceSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  name: z.string(),
  uid: z.string(),
  controller: z.boolean().optional(),
  blockOwnerDeletion: z.boolean().optional(),
})
export type OwnerReference = z.infer<typeof ownerReferenceSchema>

/** The API server always sets `uid` and `resourceVersion`; a file written by hand may not. */
export const metadataSchema = z.object({
  name: z.string().min(1),
  namespace: z.string().optional(),
  uid: z.string().default(''),
  resourceVersion: z.string().default(''),
  generation: z.number().optional(),
  creationTimestamp: z.string().nullish(),
  deletionTimestamp: z.string().nullish(),
  deletionGracePeriodSeconds: z.number().nullish(),
  labels: strings.nullish(),
  annotations: strings.nullish(),
  finalizers: z.array(z.string()).nullish(),
  ownerReferences: z.array(ownerReferenceSchema).nullish(),
})
export type Metadata = z.infer<typeof metadataSchema>

/** Any object, with its metadata checked and the rest left for whoever knows the kind. */
export const objectSchema = z.compile(z.looseObject({ metadata: metadataSchema }))
export type KubeObject = z.infer<typeof objectSchema>

/** One version of one kind. */
export interface Resource {
  group: string
  version: string
  kind: string
  plural: string
  namespaced: boolean
}

export function formatApiVersion({ group, version }: Pick<Resource, 'group' | 'version'>): string {
  return group ? `${group}/${version}` : version
}

export function parseApiVersion(apiVersion: string): Pick<Resource, 'group' | 'version'> {
  const slash = apiVersion.indexOf('/')
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) }
}

export function findController(metadata: Metadata): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller)
}

export function ownedBy(resource: Resource, { name, uid }: Metadata): OwnerReference {
  return { apiVersion: formatApiVersion(resource), kind: resource.kind, name, uid }
}

/** Milliseconds since the epoch, or undefined for a timestamp that is absent or unreadable. */
export function parseTime(timestamp: string | null | undefined): number | undefined {
  const time = timestamp ? Date.parse(timestamp) : Number.NaN
  return Number.isNaN(time) ? undefined : time
}

/** RFC 3339 in whole seconds, as the API server stores it. */
export function timestamp(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`
}

/** `deletionTimestamp` is the end of the grace period, not the moment of the request. */
export function deletionRequestedAt(metadata: Metadata): number | undefined {
  const due = parseTime(metadata.deletionTimestamp)
  return due === undefined ? undefined : due - (metadata.deletionGracePeriodSeconds ?? 0) * 1000
}

/** A `resourceVersion` that can be compared with others of its kind, as those of etcd can. */
export const versionSchema = z.string().regex(/^\d{1,20}$/)
