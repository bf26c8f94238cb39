/** Reads placements of both scopes, with their bindings, snapshots and overrides. */
import {
  type Group,
  type ListedObject,
  MANAGED,
  type Owner,
  perNamespace,
  type Selection,
  type Sources,
} from '../../engine/contract/index.ts'
import { type KubeObject, type Metadata, objectSchema, type Resource } from '../../kube/object.ts'
import { listServed, type Query, type Reader } from '../../kube/reader.ts'
import { hasLabel, type Selector } from '../../kube/selector.ts'
import { BINDING_FIELDS, parseBinding } from './bindings.ts'
import { inForce, isFor, OVERRIDE_FIELDS, parseOverride } from './overrides.ts'
import type { LoadedPlacement } from './placement.ts'
import { readRecord } from './record.ts'
import { byMember } from './roster.ts'
import {
  CLUSTER_OVERRIDES,
  FAMILIES,
  type Family,
  INDEX,
  IS_LATEST,
  MEMBER_CLUSTERS,
  PARENT,
  RESOURCE_OVERRIDES,
  servedVersions,
} from './schema.ts'
import { isExternal, parseSettings } from './settings.ts'
import {
  CONTENT_FIELDS,
  newestSnapshot,
  type Part,
  parsePart,
  type ResourceSnapshot,
} from './snapshots.ts'

type Overriding = Pick<LoadedPlacement, 'overrides' | 'clusterLabels'>

export async function read(
  { cluster }: Sources,
  selection: Selection,
): Promise<Group<LoadedPlacement>[]> {
  let overriding: Promise<Overriding> | undefined
  const groups: Group<LoadedPlacement>[] = []
  for (const family of FAMILIES) {
    if (selection.namespace && !family.placement.namespaced) continue
    const query = { ...selection, keep: ['metadata', 'spec.policy', 'spec.strategy'] }
    const found = await listServed(
      cluster,
      servedVersions(family.placement),
      query,
      objectSchema.parse,
    )
    // No KubeFleet has the namespaced kinds without the cluster-scoped ones.
    if (!found) break
    groups.push(
      ...perNamespace(found.items, {
        list: (placement) => describePlacement(family, placement),
        async load(namespace, own) {
          overriding ??= readOverriding(cluster)
          return load(cluster, family, namespace || undefined, own, await overriding)
        },
      }),
    )
  }
  return groups
}

function describePlacement(
  { placement: resource }: Family,
  placement: KubeObject,
): ListedObject & { owner: Owner } {
  const { metadata } = placement
  return {
    kind: resource.kind,
    namespace: metadata.namespace,
    name: metadata.name,
    owner: { resource, metadata },
    upstreamController: 'a staged update run may be rolling it',
    offLimits: isExternal(placement) ? undefined : 'its strategy is not External',
  }
}

/** A kind that is not installed has no objects. */
export async function listAny<T>(
  cluster: Reader,
  resource: Resource,
  query: Query,
  parse: (item: unknown) => T,
): Promise<T[]> {
  return (await listServed(cluster, servedVersions(resource), query, parse))?.items ?? []
}

async function readOverriding(cluster: Reader): Promise<Overriding> {
  const lists = [CLUSTER_OVERRIDES, RESOURCE_OVERRIDES].map((resource) =>
    listAny(cluster, resource, { keep: OVERRIDE_FIELDS }, parseOverride),
  )
  const overrides = inForce((await Promise.all(lists)).flat())
  if (overrides.length === 0) return { overrides, clusterLabels: new Map() }
  const members = await listAny(
    cluster,
    MEMBER_CLUSTERS,
    { keep: ['metadata'] },
    objectSchema.parse,
  )
  const clusterLabels = new Map(members.map(({ metadata }) => [metadata.name, metadata.labels]))
  return { overrides, clusterLabels }
}

async function load(
  cluster: Reader,
  family: Family,
  namespace: string | undefined,
  placements: KubeObject[],
  overriding: Overriding,
): Promise<LoadedPlacement[]> {
  const owners = placements.map(({ metadata }) => metadata)
  const selector = selectChildren(owners)
  const snapshots = await readSnapshots(
    cluster,
    family,
    { namespace, selector },
    owners,
    overriding,
  )
  const query = { namespace, selector, keep: BINDING_FIELDS }
  const bindings = Map.groupBy(
    await listAny(cluster, family.binding, query, parseBinding),
    ({ metadata }) => metadata.labels?.[PARENT],
  )
  return placements.map((placement) => {
    const { metadata } = placement
    const found = bindings.get(metadata.name) ?? []
    const members = byMember(found.filter((binding) => 'spec' in binding))
    return {
      ...describePlacement(family, placement),
      versions: new Map([...members].map(([id, one]) => [id, one.metadata.resourceVersion])),
      family,
      settings: parseSettings(placement),
      isDriven: isExternal(placement) && metadata.annotations?.[MANAGED] === 'true',
      record: readRecord(metadata),
      bindings: members,
      malformed: found.filter((binding) => 'problem' in binding),
      ...snapshots(metadata),
      overrides: overriding.overrides.filter((override) => isFor(override, metadata)),
      clusterLabels: overriding.clusterLabels,
    }
  })
}

/** Narrows a list to one placement's objects where that is all that was asked for. */
function selectChildren([only, ...others]: Metadata[]): Selector {
  const fitsLabel = only !== undefined && only.name.length <= 63
  return fitsLabel && others.length === 0
    ? { matchLabels: { [PARENT]: only.name } }
    : hasLabel(PARENT)
}

/** Snapshots are large, so their content is read only to choose overrides or to find an older one. */
async function readSnapshots(
  cluster: Reader,
  { snapshot }: Family,
  { namespace, selector }: { namespace: string | undefined; selector: Selector },
  owners: Metadata[],
  { overrides }: Overriding,
): Promise<(owner: Metadata) => Pick<LoadedPlacement, 'latest' | 'lastGood'>> {
  const list = async (within: Selector, keep: string[]): Promise<Map<unknown, Part[]>> => {
    const parts = await listAny(cluster, snapshot, { namespace, selector: within, keep }, parsePart)
    return Map.groupBy(parts, (part) => part.placement)
  }
  const matchLabels = { ...selector.matchLabels, [IS_LATEST]: 'true' }
  const heads = await list({ matchLabels }, ['metadata'])
  const neededIndexes = (owner: Metadata): { latest?: string; good?: string } => {
    const latest = newestSnapshot(heads.get(owner.name) ?? [])?.index
    const good = readRecord(owner)?.good?.index
    return { latest, good: good === latest ? undefined : good }
  }
  const needed = owners.map(neededIndexes).flatMap(({ latest, good }) => {
    return [overrides.length > 0 ? latest : undefined, good].filter((index) => index !== undefined)
  })
  const among = { key: INDEX, operator: 'In' as const, values: [...new Set(needed)] }
  const parts =
    needed.length > 0
      ? await list({ ...selector, matchExpressions: [among] }, CONTENT_FIELDS)
      : undefined

  return (owner) => {
    const { latest, good } = neededIndexes(owner)
    const whole = (index: string | undefined): ResourceSnapshot | undefined =>
      newestSnapshot(parts?.get(owner.name)?.filter((part) => part.index === index) ?? [])
    return {
      latest: overrides.length > 0 ? whole(latest) : newestSnapshot(heads.get(owner.name) ?? []),
      lastGood: whole(good),
    }
  }
}
