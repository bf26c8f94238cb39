/** Lists a rollout's objects in a member cluster, with as few requests as it can. */
import * as z from 'zod'
import { ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { objectSchema } from '../../kube/object.ts'
import { listServed, type Query, type Reader } from '../../kube/reader.ts'
import { hasLabel } from '../../kube/selector.ts'
import { HEALTH_FIELDS } from '../../workloads/health.ts'
import { ownedFields } from './drift.ts'
import { distinct, scopeKey } from './inventory.ts'
import { type Desired, type ListScope, type Live, objectKey, toLive } from './objects.ts'

const managedSchema = z.object({ metadata: z.object({ managedFields: z.unknown().optional() }) })

export type ListedLive = Live & { owned: unknown }

/** Reads a cluster's objects for one sweep, with one list for each kind and namespace in use. */
export class Lister {
  readonly #cluster: Reader
  readonly #labelled = new Map<string, Promise<ListedLive[]>>()

  constructor(cluster: Reader) {
    this.#cluster = cluster
  }

  /** The rollout's objects in these scopes, and whatever else has the name of one that it wants. */
  async listObjects(
    rollout: string,
    scopes: ListScope[],
    desired: Desired[] = [],
  ): Promise<ListedLive[]> {
    const lists = await Promise.all(distinct(scopes).map((scope) => this.#listLabelled(scope)))
    const wanted = new Set(desired.map(objectKey))
    const isRelevant = (live: Live): boolean =>
      wanted.has(objectKey(live)) || live.object.metadata.labels?.[ROLLOUT_LABEL] === rollout
    // A kind that changed version is listed twice. The version in the manifest is the one to keep.
    const inUse = new Set(desired.map(scopeKey))
    const labelled = lists
      .flat()
      .filter(isRelevant)
      .sort((a, b) => Number(inUse.has(scopeKey(a))) - Number(inUse.has(scopeKey(b))))
    const found = new Map(labelled.map((live) => [objectKey(live), live]))

    const missing = Map.groupBy(
      desired.filter((object) => !found.has(objectKey(object))),
      scopeKey,
    )
    const others = await Promise.all(
      Array.from(missing.values(), ([first, second]) =>
        this.#list(first as Desired, {
          name: second ? undefined : first?.name,
          keep: HEALTH_FIELDS,
        }),
      ),
    )
    for (const live of others.flat())
      if (wanted.has(objectKey(live)) && !found.has(objectKey(live)))
        found.set(objectKey(live), live)
    return [...found.values()]
  }

  #listLabelled(scope: ListScope): Promise<ListedLive[]> {
    const list =
      this.#labelled.get(scopeKey(scope)) ??
      this.#list(scope, { selector: hasLabel(ROLLOUT_LABEL) })
    this.#labelled.set(scopeKey(scope), list)
    return list
  }

  async #list(scope: ListScope, query: Query): Promise<ListedLive[]> {
    const { resource, namespace } = scope
    const found = await listServed(this.#cluster, [resource], { ...query, namespace }, (item) => ({
      ...toLive(scope, objectSchema.parse(item)),
      owned: ownedFields(managedSchema.parse(item).metadata.managedFields),
    }))
    return found?.items ?? []
  }
}
