/** Who owns which field of an object, as the API server tracks it. Here every list is one field. */
import { isMap, isSame } from './patches.ts'

const UNOWNED = { '': ['apiVersion', 'kind', 'status'], metadata: ['name', 'namespace'] }

/** The set of all the fields that an applied manifest gives. */
export function toFieldSet(value, path = '') {
  if (!isMap(value)) return {}
  const keys = Object.keys(value).filter(
    (key) => value[key] !== undefined && !UNOWNED[path]?.includes(key),
  )
  return Object.fromEntries(
    keys.sort().map((key) => [`f:${key}`, toFieldSet(value[key], path ? `${path}.${key}` : key)]),
  )
}

/** The merge patch that removes the fields of `owned` that none of `kept` has. */
export function toRemoval(owned, kept) {
  const entries = Object.entries(owned).flatMap(([field, below]) => {
    const keptBelow = kept.flatMap((set) => set[field] ?? [])
    const isShared = /^f:(metadata|labels|annotations)$/.test(field)
    if (keptBelow.length === 0 && !isShared) return [[field.slice(2), null]]
    const removal = toRemoval(below, keptBelow)
    return Object.keys(removal).length > 0 ? [[field.slice(2), removal]] : []
  })
  return Object.fromEntries(entries)
}

/** The fields of a set whose values `keep` accepts, given them before and after a write. */
function filterFields(set, before, after, keep) {
  const entries = Object.entries(set).flatMap(([field, below]) => {
    const [was, is] = [before?.[field.slice(2)], after?.[field.slice(2)]]
    if (Object.keys(below).length === 0) return keep(was, is) ? [[field, below]] : []
    const left = filterFields(below, was, is, keep)
    return Object.keys(left).length > 0 ? [[field, left]] : []
  })
  return Object.fromEntries(entries)
}

const unite = (a = {}, b = {}) =>
  Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, unite(a[key], b[key])]))

/**
 * The `managedFields` after a write. Whoever changes a value takes it from its other owners.
 * `applied` is the field set of an apply, and is absent for any other write.
 */
export function trackFields(before, after, { manager, applied, time }) {
  const operation = applied ? 'Apply' : 'Update'
  const entries = before?.metadata.managedFields ?? []
  const own = entries.find((entry) => entry.manager === manager && entry.operation === operation)
  const unchanged = (set) => filterFields(set, before, after, isSame)
  const { labels, annotations } = after.metadata
  const all = toFieldSet({ ...after, metadata: { labels, annotations } })
  const changed = filterFields(all, before, after, (was, is) => !isSame(was, is))
  const fieldsV1 = applied ?? unite(unchanged(own?.fieldsV1 ?? {}), changed)
  const isIdle = own && isSame(own.fieldsV1, fieldsV1) && Object.keys(changed).length === 0
  const next = isIdle ? own : { manager, operation, apiVersion: after.apiVersion, time, fieldsV1 }
  return (own ? entries : [...entries, next])
    .map((entry) =>
      entry === (own ?? next) ? next : { ...entry, fieldsV1: unchanged(entry.fieldsV1) },
    )
    .filter((entry) => Object.keys(entry.fieldsV1).length > 0)
}
