/** Reads a binding's revision from the hub, and renders it for this cluster. */
import * as z from 'zod'
import type { Memory } from '../../engine/contract/index.ts'
import {
  listDefinedKinds,
  locate,
  type Named,
  nameManifest,
  type Obstacle,
  refuse,
} from '../../fleet/acceptance.ts'
import { type Allowed, findResource } from '../../fleet/allowed.ts'
import { readValues } from '../../fleet/moved.ts'
import {
  type Binding,
  contentSchema,
  type Manifest,
  type ReleaseContent,
} from '../../fleet/schema.ts'
import { type Failure, isBadInput, rejected } from '../../kube/errors.ts'
import { fingerprint } from '../../kube/json.ts'
import type { Resource } from '../../kube/object.ts'
import type { LiveReader, Reader } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { readHook } from '../../release/hooks.ts'
import { type Rendering, render } from '../../release/render.ts'
import { estimateSize, openSource, readSource, type Source } from '../../release/source.ts'
import { reserveRoom } from './footprint.ts'
import { describe, objectKey } from './objects.ts'
import type { Desired } from './order.ts'

/** Manifests up to this size in all stay in memory, which spares most releases a second read. */
const KEPT_BYTES = 3 * 2 ** 20

export interface Release {
  /** Without the manifests. */
  settings: ReleaseContent
  /** The objects that the cluster accepts. */
  desired: Desired[]
  /** Why it does not accept them all. It then applies none. */
  refusal?: Failure
  /** The rendered manifests of these objects, in their order. */
  load(objects: readonly Desired[]): Promise<Manifest[]>
  /** What dry runs have shown in this pass: the hash of the fields that each object's hash sets. */
  checked: Map<string, string>
}

interface Readers {
  cluster: LiveReader
  hub: Reader
  allowed: Allowed
  memory?: Memory
}

/** A client lasts for one pass. That reads an object again after each round, but need not render it again. */
const latest = new WeakMap<Reader, { key: string; release: Release }>()

export async function readRelease(readers: Readers, binding: Binding): Promise<Release> {
  const { revision, overrides } = binding.spec
  const rendering = { overrides, values: readValues(binding) }
  const key = fingerprint([revision, rendering])
  const known = latest.get(readers.cluster)
  if (known?.key === key) return known.release
  latest.delete(readers.cluster)
  try {
    const content = await readContent(readers.hub, revision)
    const source = await openSource(readers.hub, content)
    const { objects, bytes } = estimateSize(source, content)
    reserveRoom(readers.memory, objects, bytes)
    const release = await renderRelease(
      readers,
      source,
      { ...content, manifests: undefined },
      rendering,
    )
    latest.set(readers.cluster, { key, release })
    return release
  } catch (error) {
    if (!isBadInput(error)) throw error
    return { settings: {}, desired: [], refusal: error, load: async () => [], checked: new Map() }
  }
}

const revisionSchema = z.object({ data: contentSchema })

/** Throws if the revision is missing or garbled. */
export async function readContent(
  hub: Reader,
  name: string,
  field = 'data',
): Promise<ReleaseContent> {
  const query = { namespace: SYSTEM_NAMESPACE, name, keep: [field], exact: true }
  const [content] = await hub.list(
    CONTROLLER_REVISIONS,
    query,
    (item) => revisionSchema.safeParse(item).data?.data,
  )
  if (!content) throw rejected(`the hub has no readable revision ${name}`)
  return content
}

async function renderRelease(
  readers: Readers,
  source: Source,
  settings: ReleaseContent,
  rendering: Rendering,
): Promise<Release> {
  const found: (Named & Pick<Desired, 'hash' | 'marks' | 'ignored' | 'source'>)[] = []
  const defined: Resource[] = []
  const kept = new Map<Desired['source'], Manifest>()
  let total = 0
  for await (const { manifest: original, ...place } of readSource(source)) {
    const manifest = render(original, settings, rendering)
    if (!manifest) continue
    const named = nameManifest(manifest, settings.targetNamespace)
    const { labels, annotations, namespace: _, ...metadata } = manifest.metadata
    const ignored = listIgnored(named, settings)
    const hash = fingerprint([{ ...manifest, metadata }, labels, annotations, ignored])
    const marks =
      named.kind === 'Namespace' || readHook({ annotations }) ? { labels, annotations } : {}
    found.push({ ...named, hash, marks, ignored, source: place })
    defined.push(...listDefinedKinds(manifest))
    total += place.bytes
    if (total <= KEPT_BYTES) kept.set(place, manifest)
    else kept.clear()
  }

  const resources = await findKinds(readers, found, defined)
  const desired = new Map<string, Desired>()
  const obstacles: Obstacle[] = []
  for (const { apiVersion, kind, name, namespace, ...rest } of found) {
    const resource = findResource({ resources }, apiVersion, kind)
    const address = locate({ apiVersion, kind, name, namespace }, resource, readers.allowed)
    if ('subject' in address) obstacles.push(address)
    else if (desired.has(objectKey(address))) throw rejected(`${describe(address)} is listed twice`)
    else desired.set(objectKey(address), { ...address, ...rest })
  }

  const load: Release['load'] = async (objects) => {
    const loaded = new Map(kept)
    const unread = objects.map((object) => object.source).filter((place) => !kept.has(place))
    for (const [part, places] of Map.groupBy(unread, ({ part }) => part)) {
      const manifests = (await source[part]?.()) ?? []
      for (const place of places)
        loaded.set(
          place,
          render(manifests[place.index] as Manifest, settings, rendering) as Manifest,
        )
    }
    return objects.map((object) => loaded.get(object.source) as Manifest)
  }
  return {
    settings,
    desired: [...desired.values()],
    refusal: refuse(obstacles),
    load,
    checked: new Map(),
  }
}

/** The kinds that are allowed by name and, if any kind is, the release's own and those that are served. */
async function findKinds(
  { cluster, allowed }: Readers,
  objects: readonly Named[],
  defined: readonly Resource[],
): Promise<Resource[]> {
  if (!allowed.anyKind) return allowed.resources
  const resources = [...allowed.resources, ...defined]
  const unknown = objects.filter(
    ({ apiVersion, kind }) => !findResource({ resources }, apiVersion, kind),
  )
  const versions = new Set(unknown.map(({ apiVersion }) => apiVersion))
  const served = await Promise.all(
    Array.from(versions, (apiVersion) => cluster.discover(apiVersion)),
  )
  return [...resources, ...served.flat()]
}

function listIgnored(
  { kind, name, namespace }: Named,
  { ignoreFields = [] }: ReleaseContent,
): string[] {
  return ignoreFields
    .filter(
      (rule) =>
        rule.kind === kind &&
        (rule.name ?? name) === name &&
        (rule.namespace ?? namespace) === namespace,
    )
    .flatMap(({ paths }) => paths)
}
