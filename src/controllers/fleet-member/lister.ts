/** Lists a rollout's objects in a member cluster, with as few requests and bytes as it can. */
import * as z from 'zod'
import type { Address } from '../../fleet/acceptance.ts'
import { isDefinition } from '../../fleet/allowed.ts'
import { ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { formatApiVersion, type KubeObject, objectSchema } from '../../kube/object.ts'
import { listServed, type Query, type Reader } from '../../kube/reader.ts'
import { hasLabel } from '../../kube/selector.ts'
import { findCheck, type HealthCheck } from '../../workloads/expressions.ts'
import { claimsToBeReady, findTrouble, needsStatus } from '../../workloads/health.ts'
import { distinct, scopeKey } from './inventory.ts'
import { summarizeManagement } from './managed-fields.ts'
import {
  type ListScope,
  type Live,
  liveSpecSchema,
  objectKey,
  readAppliedBy,
  readLabel,
} from './objects.ts'
import { runsOnce } from './order.ts'

/** It holds a copy of the whole object. */
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration'

export interface Search {
  rollout: string
  scopes: readonly ListScope[]
  wanted?: readonly Address[]
  checks?: readonly HealthCheck[]
}

interface Listing {
  objects: Live[]
  /** How many lists had been answered, with this one. */
  order: number
}

/** Reads a cluster's objects for one sweep, with one list for each kind and namespace in use. */
export class Lister {
  /** How many lists have been answered. */
  answered = 0
  readonly #cluster: Reader
  readonly #now: number
  readonly #shared = new Map<string, Promise<Listing>>()
  readonly #latest = new Map<string, number>()

  constructor(cluster: Reader, now: number) {
    this.#cluster = cluster
    this.#now = now
  }

  /** The rollout's objects in these scopes, and whatever else has the name of one that it wants. */
  async listObjects({ rollout, scopes, wanted = [], checks = [] }: Search): Promise<Live[]> {
    const keys = new Set(wanted.map(objectKey))
    const shared = await this.#listScopes([...scopes, ...wanted], checks)
    const labelled = merge(shared).filter(
      (live) => keys.has(objectKey(live)) || readLabel(live) === rollout,
    )
    const found = new Map(labelled.map((live) => [objectKey(live), live]))
    const missing = Map.groupBy(
      wanted.filter((object) => !found.has(objectKey(object))),
      scopeKey,
    )
    const others = await Promise.all(
      Array.from(missing.values(), ([first, second]) =>
        second
          ? this.#listOnce(second, {}, checks)
          : this.#list(first as Address, { name: first?.name }, checks),
      ),
    )
    this.#latest.set(rollout, Math.max(0, ...[...shared, ...others].map(({ order }) => order)))
    const unlabelled = others
      .flatMap(({ objects }) => objects)
      .filter((live) => keys.has(objectKey(live)) && !found.has(objectKey(live)))
    return [...labelled, ...unlabelled]
  }

  /** The objects of every rollout in these scopes. */
  async listLabelled(
    scopes: readonly ListScope[],
    checks: readonly HealthCheck[],
  ): Promise<Live[]> {
    return merge(await this.#listScopes(scopes, checks))
  }

  /** Whether all that `listObjects` found for a rollout came from the first so many lists. */
  wasListedWithin(rollout: string, answered: number): boolean {
    return (this.#latest.get(rollout) ?? Infinity) <= answered
  }

  #listScopes(scopes: readonly ListScope[], checks: readonly HealthCheck[]): Promise<Listing[]> {
    return Promise.all(
      distinct(scopes).map((scope) =>
        this.#listOnce(scope, { selector: hasLabel(ROLLOUT_LABEL) }, checks),
      ),
    )
  }

  #listOnce(scope: ListScope, query: Query, checks: readonly HealthCheck[]): Promise<Listing> {
    const key = JSON.stringify([scopeKey(scope), query, findCheck(scope.resource, checks)])
    const list = this.#shared.get(key) ?? this.#list(scope, query, checks)
    this.#shared.set(key, list)
    return list
  }

  async #list(scope: ListScope, query: Query, checks: readonly HealthCheck[]): Promise<Listing> {
    const { resource, namespace } = scope
    // A CRD has a status, but is large. `diagnose.ts` reads that while it matters.
    const metadataOnly = isDefinition(resource)
      ? !findCheck(resource, checks)
      : !needsStatus(resource, checks)
    const found = await listServed(
      this.#cluster,
      [resource],
      { ...query, namespace, metadataOnly },
      (item): Live => {
        const object = objectSchema.parse(item)
        const { [LAST_APPLIED]: _, ...annotations } = object.metadata.annotations ?? {}
        const metadata = { ...object.metadata, annotations }
        const address = { resource, namespace, name: metadata.name }
        const isJudged = !metadataOnly || metadata.deletionTimestamp
        return {
          ...address,
          metadata,
          appliedBy: readAppliedBy(address, metadata),
          management: summarizeManagement(item),
          trouble: isJudged ? findTrouble(resource, object, { now: this.#now, checks }) : undefined,
          isReady: claimsToBeReady(object),
          outcome: runsOnce(resource, metadata) ? readOutcome(object) : undefined,
          spec: liveSpecSchema.parse(object.spec),
        }
      },
    )
    return { objects: found?.items ?? [], order: ++this.answered }
  }
}

/** A kind that changed version is listed twice. The version that was applied is the one to keep. */
function merge(lists: readonly Listing[]): Live[] {
  const rank = ({ resource, management }: Live): number =>
    Number(management.appliedVersion === formatApiVersion(resource))
  const ranked = lists.flatMap(({ objects }) => objects).sort((a, b) => rank(a) - rank(b))
  return [...new Map(ranked.map((live) => [objectKey(live), live])).values()]
}

const endSchema = z.object({
  phase: z.string().optional(),
  conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]),
})

function readOutcome({ status }: KubeObject): Live['outcome'] {
  const { phase, conditions = [] } = endSchema.safeParse(status).data ?? {}
  const signs = [phase, ...conditions.flatMap((one) => (one.status === 'True' ? one.type : []))]
  if (signs.includes('Failed')) return 'failed'
  return signs.includes('Complete') || signs.includes('Succeeded') ? 'succeeded' : undefined
}
