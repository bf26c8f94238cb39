/** What controllers read through, be it a live cluster or a dump. */
import { type Failure, hasCode } from './errors.ts'
import type { JsonObject } from './json.ts'
import type { Resource } from './object.ts'
import type { Selector } from './selector.ts'
import type { Write } from './write.ts'

export interface Query {
  /** Absent for every namespace. */
  namespace?: string
  name?: string
  selector?: Selector
  /** A field selector, such as `spec.unschedulable=true`. A hint: a dump returns the rest too. */
  fields?: string
  /** The dotted paths that the caller reads. A hint that lets the proxy send less. */
  keep?: readonly string[]
  /** The caller reads only `metadata`. A hint that lets the API server send less. */
  metadataOnly?: boolean
  /** Integers too long for a number come as `LongInteger`s. For content that is to be written again. */
  exact?: boolean
  /**
   * Lets our proxy answer from its cache, if that has reached this version and is at most 2 s old.
   * The selector is then only a hint, since the cache gives all of the namespace's objects.
   */
  notOlderThan?: string
}

/** A live cluster or a dump. No read is served from a cache unless its query allows that. */
export interface Reader {
  /**
   * One consistent list. Each item goes through `parse` as its page arrives, so only what `parse`
   * returns stays in memory. Throws a 404 if the kind is not served.
   */
  list<T>(resource: Resource, query: Query, parse: (item: unknown) => T): Promise<T[]>
  /** Undefined if there is no such object. */
  get(resource: Resource, namespace: string | undefined, name: string): Promise<unknown>
}

/** What a dry run came to: the object as it would be stored, or why it would not be. */
export type Preview = { object: JsonObject } | { failure: Failure; fields: string[] }

/** A reader with an API server behind it, which can be asked more than a dump. It changes nothing. */
export interface LiveReader extends Reader {
  /** The kinds that the cluster serves in one version of a group, such as `apps/v1`. */
  discover(apiVersion: string): Promise<Resource[]>
  /** A dry run. `fields` are those that a refusal blames. Throws if the cluster cannot be reached. */
  preview(write: Write, hint?: Pick<Query, 'metadataOnly'>): Promise<Preview>
}

export function isLive(reader: Reader): reader is LiveReader {
  return 'preview' in reader
}

/** Lists the first of a kind's versions that the cluster serves. Undefined if it serves none. */
export async function listServed<T>(
  reader: Reader,
  versions: readonly Resource[],
  query: Query,
  parse: (item: unknown) => T,
): Promise<{ resource: Resource; items: T[] } | undefined> {
  for (const resource of versions) {
    try {
      return { resource, items: await reader.list(resource, query, parse) }
    } catch (error) {
      if (!hasCode(error, 'NotFound')) throw error
    }
  }
  return undefined
}
