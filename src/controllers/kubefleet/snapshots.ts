/** A placement's resource snapshots, put together from their parts. */
import * as z from 'zod'
import { isRecord } from '../../kube/json.ts'
import { type Metadata, metadataSchema, parseTime } from '../../kube/object.ts'
import { HASH, INDEX, PARENT, PARTS, snapshotSpecSchema } from './schema.ts'

/** A placed object, as far as an override's selector can tell it from another. */
export interface Placed {
  apiVersion: string
  kind: string
  namespace?: string
  name: string
}

/** One snapshot object. Large content is split over several, of which one is the master. */
export interface Part {
  metadata: Metadata
  placement: string | undefined
  index: string
  placed: Placed[]
}

/** One revision of what a placement places. */
export interface ResourceSnapshot {
  /** The master's name, which is what a binding points at. */
  name: string
  index: string
  createdAt: number
  placed: Placed[]
  /** Every part of it has been read, so `placed` leaves nothing out. */
  isWhole: boolean
}

export const CONTENT_FIELDS = [
  'metadata',
  ...['apiVersion', 'kind', 'metadata.name', 'metadata.namespace', 'data'].map(
    (field) => `spec.selectedResources.${field}`,
  ),
]

const partSchema = z.object({ metadata: metadataSchema, spec: snapshotSpecSchema.optional() })
const manifestSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.string(), namespace: z.string().optional() }),
  data: z.unknown().optional(),
})

export function parsePart(item: unknown): Part {
  const { metadata, spec } = partSchema.parse(item)
  return {
    metadata,
    placement: metadata.labels?.[PARENT],
    index: metadata.labels?.[INDEX] ?? '',
    placed: (spec?.selectedResources ?? []).flatMap((manifest) => placedBy(manifest)),
  }
}

/** An envelope stands for the manifests in it. Envelopes do not nest. */
function placedBy(manifest: unknown, isEnclosed = false): Placed[] {
  const parsed = manifestSchema.safeParse(manifest)
  if (!parsed.success) return []
  const { apiVersion, kind, metadata, data } = parsed.data
  const isEnvelope =
    apiVersion.startsWith('placement.kubernetes-fleet.io/') && kind.endsWith('ResourceEnvelope')
  if (isEnclosed || !isEnvelope) return [{ apiVersion, kind, ...metadata }]
  return Object.values(isRecord(data) ? data : {}).flatMap((inner) => placedBy(inner, true))
}

/** Puts together the newest snapshot that has a master among one placement's parts. */
export function newestSnapshot(parts: readonly Part[]): ResourceSnapshot | undefined {
  const [master] = parts
    .filter(({ metadata }) => metadata.annotations?.[HASH])
    .sort((a, b) => Number(b.index) - Number(a.index))
  if (!master) return undefined
  const { metadata, index } = master
  const own = parts.filter((part) => part.index === index)
  return {
    name: metadata.name,
    index,
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
    placed: own.flatMap((part) => part.placed),
    isWhole: own.length >= Number(metadata.annotations?.[PARTS] ?? 1),
  }
}
