/** Says what somebody has edited, from an object and from what a dry run would make of it. */
import type { PlannedEvent } from '../../engine/contract/index.ts'
import type { Address } from '../../fleet/acceptance.ts'
import { BINDINGS, type Binding } from '../../fleet/schema.ts'
import { isRecord, sortedJson } from '../../kube/json.ts'
import { readField } from './fields.ts'
import { findDisplaced } from './managed-fields.ts'
import { APPLIED_BY, describe, type Live } from './objects.ts'

/** These differ after any write, and an item of a list may lack the first two. */
const BOOKKEEPING = new Set([
  'apiVersion',
  'kind',
  'status',
  'metadata.managedFields',
  'metadata.resourceVersion',
  'metadata.generation',
  `metadata.annotations.${APPLIED_BY.key}`,
])

/** It names fields and never their values. With no fields, the object was deleted. */
export interface Edit {
  fields: string[]
  managers: string[]
}

export const DELETION: Edit = { fields: [], managers: [] }

/** Undefined if applying the manifest would change no value. */
export function findEdit(stored: unknown, previewed: unknown): Edit | undefined {
  const fields = listDifferences(stored, previewed, '')
  return fields.length > 0 ? { fields, managers: findDisplaced(stored, previewed) } : undefined
}

function listDifferences(a: unknown, b: unknown, path: string): string[] {
  if (BOOKKEEPING.has(path)) return []
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length)
    return a.flatMap((item, index) => listDifferences(item, b[index], `${path}[${index}]`))
  const keys = [a, b].every((value) => isRecord(value) || value === undefined)
    ? Object.keys({ ...(a as object), ...(b as object) })
    : []
  if (keys.length === 0) return sortedJson(a) === sortedJson(b) ? [] : [path]
  return keys.flatMap((key) =>
    listDifferences(readField(a, [key]), readField(b, [key]), path ? `${path}.${key}` : key),
  )
}

/** One on the object, for whoever made the edit, and one on the hub, for whoever runs the fleet. */
export function tellOfDrift(
  type: 'DriftCorrected' | 'DriftDetected',
  { object, live, edit }: { object: Address; live: Live | undefined; edit: Edit },
  { metadata, spec: { rollout } }: Binding,
): PlannedEvent[] {
  const event = {
    type: 'Warning',
    cause: { type, rollout, object: describe(object), ...edit },
  } as const
  const { resource, namespace, name } = object
  return [
    { ...event, about: { resource, metadata: live?.metadata ?? { namespace, name, uid: '' } } },
    { ...event, about: { resource: BINDINGS, metadata }, on: 'hub' },
  ]
}
