/** What controllers read through, be it a live cluster or a dump. */
import { hasCode } from './errors.ts'
import type { Resource } from './object.ts'
import type { Selector } from './selector.ts'

export interface Query {
  /** Absent for every namespace. */
  namespace?: string
  name?: string
  selector?: Selector
  /** A field selector, such as `spec.unschedulable=true`. A hint: a dump returns the rest too. */
  fields?: string
  /** The dotted paths that the caller reads. A hint that lets the proxy send less. */
  keep?: readonly string[]
}

/** A live cluster or a dump. Reads are never served from a cache. */
export interface Reader {
  /**
   * One consistent list. Each item goes through `parse` as its page arrives, so only what `parse`
   * returns stays in memory. Throws a 404 if the kind is not served.
   */
  list<T>(resource: Resource, query: Query, parse: (item: unknown) => T): Promise<T[]>
  /** Undefined if there is no such object. */
  get(resource: Resource, namespace: string | undefined, name: string): Promise<unknown>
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
