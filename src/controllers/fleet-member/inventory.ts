/** The record, in each member, of the kinds and namespaces where a rollout has objects. */
import * as z from 'zod'
import { rolloutName } from '../../fleet/schema.ts'
import { LEASE_PREFIX } from '../../fleet/tombstone.ts'
import { AnnotationCodec } from '../../kube/annotation.ts'
import { type Metadata, objectSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { LEASES } from '../../kube/resources.ts'
import { hasLabel } from '../../kube/selector.ts'
import { create, patch, type Write } from '../../kube/write.ts'
import { dnsLabel, GROUP } from '../../protocol/names.ts'
import type { ListScope } from './objects.ts'

/** The one namespace that every cluster has, so a member needs nothing installed. */
export const INVENTORY_NAMESPACE = 'default'
const INVENTORY_KEY = `${GROUP}/inventory`

/** No object is applied later than this after the read that called for it began... */
export const APPLY_WINDOW = 60_000
/** ...so by this time none can land. The rest covers a request's life, clock skew and a slow read. */
export const STRAGGLERS = 2 * APPLY_WINDOW

const word = z.string().regex(/^[-A-Za-z0-9.]*$/)
const contentSchema = z.object({
  rolloutUid: z.string(),
  scopes: z.array(
    z.object({
      resource: z.object({
        group: word,
        version: word,
        kind: word,
        plural: word,
        namespaced: z.boolean(),
      }),
      namespace: dnsLabel.optional(),
    }),
  ),
  /** When this cluster began to remove the rollout. */
  removingSince: z.number().optional(),
  /** When it began to orphan the rollout's objects. */
  orphaningSince: z.number().optional(),
})
const INVENTORY = new AnnotationCodec(INVENTORY_KEY, contentSchema)
type InventoryContent = z.infer<typeof contentSchema>

/**
 * Where a rollout may have objects in this cluster, kept on a Lease and written before the objects
 * are. It spares a sweep from listing every allowed kind, and outlasts the binding.
 */
export interface Inventory extends InventoryContent {
  rollout: string
  metadata: Metadata
}

export async function listInventories(cluster: Reader): Promise<Inventory[]> {
  const selector = hasLabel(INVENTORY_KEY)
  const query = { namespace: INVENTORY_NAMESPACE, selector, keep: ['metadata'] }
  const leases = await cluster.list(LEASES, query, (item) => objectSchema.parse(item).metadata)
  return leases.flatMap((metadata) => {
    const rollout = rolloutName.safeParse(metadata.labels?.[INVENTORY_KEY]).data
    if (!rollout || metadata.name !== inventoryName(rollout)) return []
    // One that has been tampered with lists nothing, and is written afresh.
    const content = INVENTORY.readOrDiscard(metadata) ?? { rolloutUid: '', scopes: [] }
    return [{ ...content, rollout, metadata }]
  })
}

/** The write that makes the inventory say this, unless it does. */
export function record(
  rollout: string,
  stored: Inventory | undefined,
  content: InventoryContent,
): Write[] {
  const text = INVENTORY.encode({ ...content, scopes: distinct(content.scopes) })
  if (stored?.metadata.annotations?.[INVENTORY_KEY] === text) return []
  const metadata = { labels: { [INVENTORY_KEY]: rollout }, annotations: { [INVENTORY_KEY]: text } }
  if (stored) return [patch(LEASES, stored.metadata, { metadata })]
  const address = { namespace: INVENTORY_NAMESPACE, name: inventoryName(rollout) }
  return [create(LEASES, { metadata: { ...address, ...metadata } })]
}

export function scopeKey({ resource, namespace = '' }: ListScope): string {
  return `${resource.group}/${resource.version}/${resource.plural}/${namespace}`
}

export function distinct(scopes: readonly ListScope[]): ListScope[] {
  return [...new Map(scopes.map((scope) => [scopeKey(scope), scope]))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, { resource, namespace }]) => ({ resource, namespace }))
}

function inventoryName(rollout: string): string {
  return `${LEASE_PREFIX}inventory.${rollout}`
}
