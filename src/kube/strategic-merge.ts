/** Strategic merge patches, by default of a pod template, applied as the API server would. */
import { isRecord, type JsonObject } from './json.ts'

/** The lists that merge, each with its items' key. Any other is replaced whole. */
export type MergeKeys = ReadonlyMap<string, string>

export const POD_MERGE_KEYS: MergeKeys = new Map([
  ['containers', 'name'],
  ['initContainers', 'name'],
  ['ephemeralContainers', 'name'],
  ['env', 'name'],
  ['volumes', 'name'],
  ['imagePullSecrets', 'name'],
  ['resourceClaims', 'name'],
  ['schedulingGates', 'name'],
  ['volumeMounts', 'mountPath'],
  ['volumeDevices', 'devicePath'],
  ['ports', 'containerPort'],
  ['hostAliases', 'ip'],
  ['topologySpreadConstraints', 'topologyKey'],
  ['ownerReferences', 'uid'],
])
/** The one list of plain values that merges. */
const FINALIZERS = 'finalizers'

/** Maps of the user's own keys, which may share a list's name. */
const FREE_KEYS = /\.(labels|annotations|nodeSelector|matchLabels|volumeAttributes|options)$/

/** The field that tells the items of a list apart. Plain values have none. */
type ItemKey = string | undefined

const ORDER = '$setElementOrder/'
const REMOVE = '$deleteFromPrimitiveList/'

/**
 * Applies a strategic merge patch as the API server would, the order of list items
 * included, and leaves both arguments as they were. The patch must have passed {@link patchProblems}.
 */
export function strategicMerge(
  original: JsonObject,
  patch: JsonObject,
  keys = POD_MERGE_KEYS,
): JsonObject {
  if (patch.$patch === 'delete') return {}
  if (patch.$patch === 'replace') return literalObject(patch)
  const retained = Array.isArray(patch.$retainKeys) ? new Set(patch.$retainKeys) : undefined
  // A Map, because assigning a key such as `__proto__` to an object would not store it.
  const before = new Map(Object.entries(original).filter(([field]) => retained?.has(field) ?? true))
  const merged = new Map(before)
  const entries = Object.entries(patch)
  for (const [field, value] of entries.filter(([key]) => !key.startsWith('$'))) {
    const result = mergeField(field, before.get(field), value, keys)
    if (result === undefined) merged.delete(field)
    else merged.set(field, result)
  }
  for (const [directive, items] of entries.filter(([key]) => key.startsWith('$'))) {
    const field = directive.slice(directive.indexOf('/') + 1)
    const list = merged.get(field)
    if (!Array.isArray(list) || !Array.isArray(items)) continue
    const was = before.get(field)
    const result = directive.startsWith(ORDER)
      ? arrange(keys.get(field), list, items, Array.isArray(was) ? was : [])
      : without(keys.get(field), list, items)
    merged.set(field, result)
  }
  return Object.fromEntries(merged)
}

function mergeField(field: string, original: unknown, patch: unknown, keys: MergeKeys): unknown {
  if (isRecord(original) && isRecord(patch)) return strategicMerge(original, patch, keys)
  const merges = keys.has(field) || field === FINALIZERS
  if (merges && Array.isArray(original) && Array.isArray(patch))
    return mergeList(keys.get(field), original, patch, keys)
  return literal(patch)
}

function mergeList(
  key: ItemKey,
  original: unknown[],
  patch: unknown[],
  keys: MergeKeys,
): unknown[] {
  if (patch.some((item) => readDirective(item) === 'replace')) return literal(patch) as unknown[]
  const changes = patch.filter((item) => !readDirective(item))
  const kept = without(key, original, patch.filter(readDirective))
  const merged = [...kept]
  const places = placesIn(key, kept)
  for (const change of changes) {
    const place = places.get(mergeKey(key, change)) ?? merged.length
    places.set(mergeKey(key, change), place)
    merged[place] = mergeField('', merged[place], change, keys)
  }
  return arrange(key, merged, changes, kept)
}

/**
 * The items that `order` names come in that order. Each of the others goes in front of the first of
 * those that it used to precede, so an item that is new comes as early as it can.
 */
function arrange(key: ItemKey, items: unknown[], order: unknown[], was: unknown[]): unknown[] {
  const [wanted, former] = [placesIn(key, order), placesIn(key, was)]
  const byPlace = (places: Map<unknown, number>) => (a: unknown, b: unknown) =>
    (places.get(mergeKey(key, a)) ?? Number.NaN) - (places.get(mergeKey(key, b)) ?? Number.NaN)
  const named = items.filter((item) => wanted.has(mergeKey(key, item))).sort(byPlace(wanted))
  const others = without(key, items, order).sort(byPlace(former))
  const arranged: unknown[] = []
  let next = 0
  for (const item of named) {
    while (next < others.length && byPlace(former)(others[next], item) < 0)
      arranged.push(others[next++])
    arranged.push(item)
  }
  return [...arranged, ...others.slice(next)]
}

function without(key: ItemKey, items: unknown[], unwanted: unknown[]): unknown[] {
  const keys = placesIn(key, unwanted)
  return items.filter((item) => !keys.has(mergeKey(key, item)))
}

/** Where each key first appears. */
function placesIn(key: ItemKey, items: unknown[]): Map<unknown, number> {
  return new Map(items.map((item, place) => [mergeKey(key, item), place] as const).reverse())
}

function mergeKey(key: ItemKey, item: unknown): unknown {
  return key && isRecord(item) ? item[key] : item
}

function readDirective(value: unknown): unknown {
  return isRecord(value) ? value.$patch : undefined
}

/** A part of a patch that has nothing to merge with. Nulls go, and so does whatever has `$patch`. */
function literal(value: unknown): unknown {
  if (value === null || readDirective(value)) return undefined
  if (Array.isArray(value)) return value.map(literal).filter((item) => item !== undefined)
  return isRecord(value) ? literalObject(value) : value
}

function literalObject(object: JsonObject): JsonObject {
  const fields = Object.entries(object).map(([field, value]) => [field, literal(value)] as const)
  return Object.fromEntries(
    fields.filter(([field, value]) => value !== undefined && !field.startsWith('$')),
  )
}

/** What makes a patch unusable whatever it is applied to, each problem with the path of its field. */
export function patchProblems(patch: unknown, path: string, keys = POD_MERGE_KEYS): string[] {
  if (!isRecord(patch)) return []
  return Object.entries(patch).flatMap(([field, value]) => {
    const at = `${path}.${field}`
    if (field.startsWith('$'))
      return directiveProblems(field, patch).map((problem) => `${at}: ${problem}`)
    if (!Array.isArray(value)) {
      const isList = keys.has(field) && value !== null && !FREE_KEYS.test(path)
      return isList ? [`${at}: must be a list`] : patchProblems(value, at, keys)
    }
    const key = keys.get(field)
    return value.flatMap((item, index) => {
      const hasKey = isRecord(item) && ['string', 'number'].includes(typeof mergeKey(key, item))
      return key && !hasKey && readDirective(item) !== 'replace'
        ? [`${at}[${index}]: needs its merge key, ${key}`]
        : patchProblems(item, `${at}[${index}]`, keys)
    })
  })
}

function directiveProblems(directive: string, patch: JsonObject): string[] {
  const value = patch[directive]
  if (directive === '$patch')
    return value === 'replace' || value === 'delete' ? [] : ['must be replace or delete']
  if (directive !== '$retainKeys' && !directive.startsWith(ORDER) && !directive.startsWith(REMOVE))
    return ['is not a known directive']
  if (!Array.isArray(value)) return ['must be a list']
  if (directive !== '$retainKeys') return []
  const retained = new Set(value)
  return Object.keys(patch)
    .filter((field) => !field.startsWith('$') && patch[field] !== null && !retained.has(field))
    .map((field) => `must list ${field}, which the patch sets`)
}
