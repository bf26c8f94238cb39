/** Compares the objects that a cluster has been given with those that it would get. It is pure. */
import { isRemovable } from '../../fleet/allowed.ts'
import { BUILT_IN } from '../../fleet/kinds.ts'
import { rejected } from '../../kube/errors.ts'
import { parseApiVersion, type Resource } from '../../kube/object.ts'
import { listPoints, type Occasion } from '../hooks.ts'
import type { Rendered } from './renderer.ts'

/** `keep` leaves the release but stays in the cluster. `run` is a hook that runs again as it is. */
export const ACTIONS = ['create', 'update', 'run', 'delete', 'keep'] as const
export type Action = (typeof ACTIONS)[number]

export interface Change {
  /** The object's key among a cluster's {@link Objects}. */
  key: string
  action: Action
  before?: Rendered
  after?: Rendered
  /** What the action alone does not say. */
  note?: string
}

/** A cluster's objects by identity, each with the namespace that it has there. */
export type Objects = ReadonlyMap<string, Rendered>

/** Whether a kind has a namespace. Undefined if only the cluster knows. */
export type Scopes = (group: string, kind: string) => boolean | undefined

/** From the built-in kinds, the CRDs among `objects`, and any others that are known. */
export function findScopes(objects: readonly Rendered[], known: readonly Resource[]): Scopes {
  const resources = [...known, ...objects.flatMap(({ body }) => body.defines), ...BUILT_IN]
  const scopes = new Map(resources.map((one) => [`${one.group}/${one.kind}`, one.namespaced]))
  return (group, kind) => scopes.get(`${group}/${kind}`)
}

/** An object of an unknown kind is told apart by its namespace, and is shown as it is written. */
export function placeObjects(
  objects: readonly Rendered[],
  scopes: Scopes,
  targetNamespace = 'default',
): Objects {
  const placed = new Map<string, Rendered>()
  for (const { body, namespace: written } of objects) {
    const { group } = parseApiVersion(body.apiVersion)
    const isNamespaced = scopes(group, body.kind)
    const namespace = isNamespaced === false ? undefined : (written ?? targetNamespace)
    const object = { body, namespace: isNamespaced === undefined ? written : namespace }
    const key = [group, body.kind, namespace, body.name].join('/')
    if (placed.has(key)) throw rejected(`${describeObject(object)} is listed twice`)
    placed.set(key, object)
  }
  return placed
}

export function describeObject({ body, namespace }: Rendered): string {
  return `${body.kind} ${namespace ? `${namespace}/` : ''}${body.name}`
}

/** In the order of the release, with what leaves it last. `omitIgnored` is for both sides of an update. */
export function listChanges(
  before: Objects,
  after: Objects,
  occasion: Occasion,
  omitIgnored: (object: Rendered) => Rendered,
): Change[] {
  const stale = [...before].filter(([key]) => !after.has(key))
  if (stale.length === 0 && [...after].every(([key, { body }]) => before.get(key)?.body === body))
    return []
  const applied = [...after].flatMap(([key, object]) => {
    const given = before.get(key)
    const change =
      given && given.body !== object.body
        ? apply(omitIgnored(given), omitIgnored(object), occasion)
        : apply(given, object, occasion)
    return change ? { key, ...change } : []
  })
  // A hook that is deleted once it has run is no longer there.
  const pruned = stale.filter(([, { body }]) => !body.hook?.deletesAfter.succeeded)
  return [...applied, ...pruned.map(([key, object]) => ({ key, ...prune(object) }))]
}

function apply(
  before: Rendered | undefined,
  after: Rendered,
  occasion: Occasion,
): Omit<Change, 'key'> | undefined {
  const { hook, kind, apiVersion } = after.body
  const points = hook ? listPoints(hook, occasion) : []
  if (hook && points.length === 0) return undefined
  const note = hook && `a ${points.map((point) => `${point}-${occasion}`).join(' and ')} hook`
  if (!before) return { action: 'create', after, note }
  if (before.body === after.body) return hook && { action: 'run', before, after, note }
  const isJob = kind === 'Job' && parseApiVersion(apiVersion).group === 'batch'
  const again = isJob ? 'it is replaced, and runs again' : undefined
  return { action: 'update', before, after, note: note ?? again }
}

function prune(before: Rendered): Omit<Change, 'key'> {
  const { apiVersion, kind, isMarkedToKeep } = before.body
  if (!isRemovable({ ...parseApiVersion(apiVersion), kind }))
    return { action: 'keep', before, note: `a ${kind} is never deleted` }
  if (isMarkedToKeep) return { action: 'keep', before, note: 'an annotation says to keep it' }
  return { action: 'delete', before }
}
