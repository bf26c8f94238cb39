/** Works out whether a pod can go from one template to another where it stands, and what that changes. */
import * as z from 'zod'
import { canonicalJson, type JsonObject } from '../../kube/json.ts'
import { strings } from '../../kube/object.ts'
import { isSameQuantity } from '../../kube/quantity.ts'
import { OUR_LABELS } from './names.ts'
import type { Template } from './schema.ts'

export const resourcesSchema = z.object({
  requests: strings.optional(),
  limits: strings.optional(),
})
export type Resources = z.infer<typeof resourcesSchema>
const RESIZABLE = ['cpu', 'memory']

const mapPatch = z.record(z.string(), z.string().nullable()).nullish()
/** The difference between two templates' metadata, as a strategic merge patch. */
export const metadataPatchSchema = z.object({
  labels: mapPatch,
  annotations: mapPatch,
  finalizers: z.array(z.string()).nullish(),
  '$deleteFromPrimitiveList/finalizers': z.array(z.string()).optional(),
})
export type MetadataPatch = z.infer<typeof metadataPatchSchema>

export interface InPlaceChange {
  /** These two are by container, and hold only what differs. */
  images: Record<string, string>
  resources: Record<string, Resources>
  metadata: MetadataPatch
}

/** Why there can be no update in place, as a clause. */
export interface NotInPlace {
  obstacle: string
}

type Container = Template['spec']['containers'][number]

const envSchema = z.array(
  z.object({
    valueFrom: z.object({ fieldRef: z.object({ fieldPath: z.string() }).optional() }).optional(),
  }),
)

/** Both templates are normalized. The live pod has no say, so an injected sidecar or label stays. */
export function compareTemplates(from: Template, to: Template): InPlaceChange | NotInPlace {
  const field = findFixedDifference(from, to)
  if (field) return { obstacle: `the template's spec.${field} differs` }
  if (classifyQos(from) !== classifyQos(to)) return { obstacle: 'its QoS class would change' }
  const metadata = compareMetadata(from.metadata, to.metadata)
  const source = findEnvSource(to, metadata)
  if (source)
    return {
      obstacle: `a variable is read from ${source}, and only Kruise's daemon could restart for it`,
    }

  const change: InPlaceChange = { images: {}, resources: {}, metadata }
  for (const [index, after] of to.spec.containers.entries()) {
    const before = from.spec.containers[index] as Container
    if (before.image !== after.image) change.images[after.name] = after.image
    const resources = findResize(readResources(before), readResources(after))
    if (resources) change.resources[after.name] = resources
  }
  return change
}

/** The first field that differs, and that a running pod cannot change. */
function findFixedDifference({ spec: from }: Template, { spec: to }: Template): string | undefined {
  if (from.containers.length !== to.containers.length) return 'containers'
  for (const [index, after] of to.containers.entries()) {
    const field = findDifference(
      blankMutable(from.containers[index] as Container),
      blankMutable(after),
    )
    if (field) return `containers[${index}].${field}`
  }
  return findDifference({ ...from, containers: [] }, { ...to, containers: [] })
}

function findDifference(from: JsonObject, to: JsonObject): string | undefined {
  return Object.keys({ ...from, ...to })
    .sort()
    .find((key) => canonicalJson(from[key]) !== canonicalJson(to[key]))
}

/** An amount of CPU or memory may change, but none may be added or removed. */
function blankMutable(container: Container): JsonObject {
  const blank = (amounts: Record<string, string> = {}): JsonObject =>
    Object.fromEntries(
      Object.entries(amounts).map(([name, amount]) => [name, RESIZABLE.includes(name) || amount]),
    )
  const { requests, limits } = readResources(container)
  const resources = {
    ...Object(container.resources),
    requests: blank(requests),
    limits: blank(limits),
  }
  return { ...container, image: '', resources }
}

/** As the API server stores them in a pod, where a request defaults to its limit. */
function readResources({ resources }: JsonObject): Resources {
  const { requests, limits } = resourcesSchema.safeParse(resources).data ?? {}
  return { requests: { ...limits, ...requests }, limits }
}

/** The amounts of CPU and memory in `wanted` that `actual` does not have. */
export function findResize(actual: Resources, wanted: Resources): Resources | undefined {
  const differing = (['requests', 'limits'] as const).flatMap((kind) => {
    const amounts = Object.entries(wanted[kind] ?? {}).filter(
      ([name, amount]) => RESIZABLE.includes(name) && !isSameQuantity(actual[kind]?.[name], amount),
    )
    return amounts.length > 0 ? [[kind, Object.fromEntries(amounts)]] : []
  })
  return differing.length > 0 ? Object.fromEntries(differing) : undefined
}

function classifyQos({ spec }: Template): 'BestEffort' | 'Burstable' | 'Guaranteed' {
  const containers = [spec.containers, spec.initContainers ?? []].flat() as JsonObject[]
  const amounts = containers
    .map(readResources)
    .flatMap(({ requests, limits }) =>
      RESIZABLE.map((name) => [requests?.[name] ?? '0', limits?.[name] ?? '0']),
    )
  if (amounts.flat().every((amount) => amount === '0')) return 'BestEffort'
  const isGuaranteed = amounts.every(
    ([request, limit]) => limit !== '0' && isSameQuantity(request, limit),
  )
  return isGuaranteed ? 'Guaranteed' : 'Burstable'
}

function compareMetadata(from: Template['metadata'], to: Template['metadata']): MetadataPatch {
  const compareMaps = (field: 'labels' | 'annotations'): MetadataPatch['labels'] => {
    const [before, after] = [from?.[field] ?? {}, to?.[field] ?? {}]
    const keys = Object.keys({ ...before, ...after }).filter(
      (key) => before[key] !== after[key] && !OUR_LABELS.includes(key),
    )
    return keys[0] ? Object.fromEntries(keys.map((key) => [key, after[key] ?? null])) : undefined
  }
  const onlyIn = (one: typeof from, other: typeof from): string[] | undefined => {
    const names = one?.finalizers?.filter((name) => !other?.finalizers?.includes(name))
    return names?.length ? names : undefined
  }
  return {
    labels: compareMaps('labels'),
    annotations: compareMaps('annotations'),
    finalizers: onlyIn(to, from),
    '$deleteFromPrimitiveList/finalizers': onlyIn(from, to),
  }
}

/** A container reads its environment once, so it would go on with the old label or annotation. */
function findEnvSource({ spec }: Template, metadata: MetadataPatch): string | undefined {
  const changed = (['labels', 'annotations'] as const).flatMap((field) =>
    Object.keys(metadata[field] ?? {}).map((key) => `metadata.${field}['${key}']`),
  )
  return spec.containers
    .flatMap(({ env }) => envSchema.safeParse(env).data ?? [])
    .map(({ valueFrom }) => valueFrom?.fieldRef?.fieldPath ?? '')
    .find((path) => changed.includes(path))
}
