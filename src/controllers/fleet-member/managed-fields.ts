/**
 * What the API server's `metadata.managedFields` says of an object. Whoever changes a field takes
 * it out of our entry there, so a hash of that entry shows drift without any of the content.
 */
import * as z from 'zod'
import { combinePatches, fingerprint, isRecord, type JsonObject } from '../../kube/json.ts'
import { parseTime } from '../../kube/object.ts'
import { readField } from './fields.ts'

const OURS = 'headroom'

/** The tools that a rollout takes over from. A field that only they own would otherwise stay for ever. */
const PREDECESSORS = new Set([
  'kubectl',
  'kubectl-client-side-apply',
  'kubectl-create',
  'kubectl-last-applied',
  'before-first-apply',
  'helm',
  'helm-controller',
  'kustomize-controller',
  'argocd-controller',
  'argocd-application-controller',
])

const entrySchema = z.looseObject({
  manager: z.string().default(''),
  operation: z.string().optional(),
  subresource: z.string().optional(),
  apiVersion: z.string().optional(),
  time: z.string().optional(),
  fieldsV1: z.custom<JsonObject>(isRecord).default({}),
})
type Entry = z.infer<typeof entrySchema>
const managedSchema = z.object({
  metadata: z.object({ managedFields: z.array(entrySchema).default([]) }),
})

export interface Management {
  /** The hash of the fields that our last apply still owns. */
  fields: string
  appliedAt?: number
  appliedVersion?: string
  hasPredecessor: boolean
  /** We own `spec.replicas`, or will once we have taken over. */
  setsReplicas: boolean
}

export function summarizeManagement(object: unknown): Management {
  const entries = listEntries(object)
  const ours = entries.find(isOurApply)
  return {
    fields: fingerprint(ours?.fieldsV1),
    appliedAt: parseTime(ours?.time),
    appliedVersion: ours?.apiVersion,
    hasPredecessor: entries.some(isPredecessor),
    setsReplicas: entries.some(
      (entry) => (entry === ours || isPredecessor(entry)) && lists(entry, ['spec', 'replicas']),
    ),
  }
}

/** Whether leaving the field out of an apply would remove it. The path goes through maps alone. */
export function isOwned(object: unknown, path: readonly string[]): boolean {
  return listEntries(object).some((entry) => isOurApply(entry) && lists(entry, path))
}

/**
 * The `managedFields` that make more of an object ours, so that the next apply removes whatever of
 * it the manifest leaves out: the fields at `paths`, and if it is being adopted, its predecessors'.
 * Undefined if all that is ours already.
 */
export function takeFields(
  object: JsonObject,
  apiVersion: string,
  { adopts, paths = [] }: { adopts: boolean; paths?: readonly string[][] },
): JsonObject[] | undefined {
  const entries = listEntries(object)
  const taken = entries.filter((entry) => isOurApply(entry) || (adopts && isPredecessor(entry)))
  const added = paths
    .filter((path) => !isOwned(object, path))
    .map((path) =>
      path.reduceRight<JsonObject>(
        (below, field) => ({ [`f:${field}`]: below }),
        toFieldSet(readField(object, path)),
      ),
    )
  if (added.length === 0 && taken.every(isOurApply)) return undefined
  const fieldsV1 = [...taken.map((entry) => entry.fieldsV1), ...added].reduce(combinePatches)
  const ours = { manager: OURS, operation: 'Apply', apiVersion, fieldsType: 'FieldsV1', fieldsV1 }
  return [ours, ...entries.filter((entry) => !taken.includes(entry))]
}

/** The managers from which an apply takes fields, given the object before it and after. */
export function findDisplaced(before: unknown, after: unknown): string[] {
  const identify = ({ manager, operation, subresource, fieldsV1 }: Entry): string =>
    fingerprint([manager, operation, subresource, fieldsV1])
  const unchanged = new Set(listEntries(after).map(identify))
  const displaced = listEntries(before).filter(
    (entry) => entry.manager !== OURS && !unchanged.has(identify(entry)),
  )
  return [...new Set(displaced.map(({ manager }) => manager))]
}

function listEntries(object: unknown): Entry[] {
  return managedSchema.parse(object).metadata.managedFields
}

function isOurApply({ manager, operation }: Entry): boolean {
  return manager === OURS && operation === 'Apply'
}

function isPredecessor({ manager, subresource }: Entry): boolean {
  return PREDECESSORS.has(manager) && !subresource
}

function lists({ fieldsV1 }: Entry, path: readonly string[]): boolean {
  return (
    readField(
      fieldsV1,
      path.map((field) => `f:${field}`),
    ) !== undefined
  )
}

function toFieldSet(value: unknown): JsonObject {
  if (!isRecord(value)) return {}
  const below = Object.entries(value).map(([field, child]) => [`f:${field}`, toFieldSet(child)])
  return { '.': {}, ...Object.fromEntries(below) }
}
