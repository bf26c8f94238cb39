/** Reads objects from files in the place of a cluster, for offline plans. */
import * as z from 'zod'
import { describeIssues, httpFailure, rejected } from './errors.ts'
import { isLongInteger, isRecord } from './json.ts'
import { formatApiVersion, metadataSchema, type Resource } from './object.ts'
import type { Query, Reader } from './reader.ts'
import { matches } from './selector.ts'

const typedSchema = z.looseObject({
  apiVersion: z.string().min(1),
  kind: z.string().min(1),
  metadata: metadataSchema,
})

interface Item {
  /** Names the file and the object, for errors. */
  origin: string
  object: z.infer<typeof typedSchema>
  /** As it was read. `object` has its long integers rounded, as in a cluster's plain list. */
  exact: unknown
}

/** Serves objects from files as if they were a cluster. */
export class DumpReader implements Reader {
  readonly #byKind: Map<string, Item[]>

  /** Throws if an object has no kind or name, or differs from an earlier one of the same name. */
  constructor(documents: readonly { origin: string; value: unknown }[]) {
    const items = new Map<string, Item>()
    for (const { origin, value } of documents) {
      const object = parseAt(describe(origin, value), () => typedSchema.parse(rounded(value)))
      const { namespace, name } = object.metadata
      const key = `${groupKind(object.apiVersion, object.kind)} ${namespace} ${name}`
      const twin = items.get(key)
      if (twin && JSON.stringify(twin.object) !== JSON.stringify(object)) {
        throw rejected(`${describe(origin, value)}: differs from ${twin.origin}; keep only one`)
      }
      items.set(key, { origin: describe(origin, value), object, exact: value })
    }
    this.#byKind = Map.groupBy(items.values(), ({ object }) =>
      groupKind(object.apiVersion, object.kind),
    )
  }

  /** Where an object came from. */
  originOf(kind: string, namespace: string | undefined, name: string): string | undefined {
    return [...this.#byKind.values()].flat().find(({ object }) => {
      const { metadata } = object
      return (
        object.kind === kind &&
        metadata.name === name &&
        (metadata.namespace ?? 'default') === (namespace ?? 'default')
      )
    })?.origin
  }

  /** A kind is served in the versions that the files use, or in any if they have none of it. */
  async list<T>(resource: Resource, query: Query, parse: (item: unknown) => T): Promise<T[]> {
    const apiVersion = formatApiVersion(resource)
    const ofKind = this.#byKind.get(groupKind(apiVersion, resource.kind)) ?? []
    if (ofKind.length > 0 && !ofKind.some(({ object }) => object.apiVersion === apiVersion)) {
      throw httpFailure(404, `the files have no ${resource.kind} of ${apiVersion}`)
    }
    return ofKind.flatMap(({ origin, object, exact }) => {
      const { name, labels } = object.metadata
      // As kubectl would place it.
      const namespace = resource.namespaced ? (object.metadata.namespace ?? 'default') : undefined
      const isWanted =
        (!resource.namespaced || (query.namespace ?? namespace) === namespace) &&
        (query.name ?? name) === name &&
        matches(query.selector ?? {}, labels)
      const fields = query.exact && isRecord(exact) ? exact : object
      return isWanted
        ? [parseAt(origin, () => parse({ ...fields, metadata: { ...object.metadata, namespace } }))]
        : []
    })
  }

  async get(resource: Resource, namespace: string | undefined, name: string): Promise<unknown> {
    return (await this.list(resource, { namespace, name, exact: true }, (item) => item))[0]
  }
}

function rounded(value: unknown): unknown {
  return holdsLongInteger(value) ? JSON.parse(JSON.stringify(value)) : value
}

function holdsLongInteger(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false
  return isLongInteger(value) || Object.values(value).some(holdsLongInteger)
}

function groupKind(apiVersion: string, kind: string): string {
  return `${apiVersion.slice(0, apiVersion.lastIndexOf('/') + 1)}${kind}`
}

const namedSchema = z.object({
  kind: z.string().catch('object'),
  metadata: z.object({ name: z.string() }),
})

function describe(origin: string, value: unknown): string {
  const named = namedSchema.safeParse(value).data
  return named ? `${origin}: ${named.kind} ${named.metadata.name}` : origin
}

function parseAt<T>(origin: string, parse: () => T): T {
  try {
    return parse()
  } catch (error) {
    throw error instanceof z.ZodError ? rejected(`${origin}: ${describeIssues(error)}`) : error
  }
}
