/** Tells whether somebody has edited a field that a manifest sets. */
import * as z from 'zod'
import type { Manifest } from '../../fleet/schema.ts'
import { isRecord, type JsonObject } from '../../kube/json.ts'

const managersSchema = z.array(
  z.object({ manager: z.string(), operation: z.string(), fieldsV1: z.unknown() }).partial(),
)

/** The fields that our last apply still owns, from an object's `metadata.managedFields`. */
export function ownedFields(managedFields: unknown): unknown {
  return managersSchema
    .safeParse(managedFields)
    .data?.find(({ manager, operation }) => manager === 'headroom' && operation === 'Apply')
    ?.fieldsV1
}

/**
 * Whether somebody has changed a field that the manifest sets. Values alone cannot tell, because
 * the API server and its webhooks rewrite them (`0.5` is stored as `500m`). But whoever else
 * changes a field takes it from us, so drift is a value that differs in a field we no longer own.
 */
export function hasDrifted(manifest: Manifest, live: JsonObject, owned: unknown): boolean {
  const { apiVersion: _, kind: __, ...fields } = manifest
  return differs(fields, live, owned)
}

function differs(desired: unknown, live: unknown, owned: unknown): boolean {
  if (desired === null || desired === undefined) return false
  if (isRecord(desired)) {
    return Object.entries(desired).some(([key, value]) =>
      differs(value, ownField(live, key), ownField(owned, `f:${key}`)),
    )
  }
  if (Array.isArray(desired)) return listDiffers(desired, Array.isArray(live) ? live : [], owned)
  // The API server leaves out many fields that are false, zero or empty.
  return owned === undefined && desired !== live && (live !== undefined || Boolean(desired))
}

function listDiffers(desired: unknown[], live: unknown[], owned: unknown): boolean {
  if (!isRecord(owned)) {
    return (
      (desired.length > 0 && desired.length !== live.length) ||
      desired.some((item, index) => differs(item, live[index], undefined))
    )
  }
  // Items are owned by key (`k:{"name":"app"}`) or by value (`v:"a"`), unless the list is owned whole.
  const entries = Object.entries(owned)
    .filter(([key]) => key !== '.')
    .map(([key, fields]) => ({ id: JSON.parse(key.slice(2)) as unknown, fields }))
  if (entries.length === 0) return false
  return desired.some((item) =>
    entries
      .filter(({ id }) => identifies(id, item))
      .every(({ id, fields }) => {
        const stored = live.find((other) => identifies(id, other))
        return differs(item, stored, fields)
      }),
  )
}

/** A key may hold a default that the manifest leaves out, such as a port's protocol. */
function identifies(id: unknown, item: unknown): boolean {
  if (!isRecord(id)) return id === item
  return Object.entries(id).every(([key, value]) => (ownField(item, key) ?? value) === value)
}

function ownField(parent: unknown, key: string): unknown {
  return isRecord(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined
}
