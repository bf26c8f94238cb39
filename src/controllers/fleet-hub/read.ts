/** Reads the hub's FleetRollouts, with their bindings, revisions and tombstones. */
import type {
  Failure,
  Group,
  ListedObject,
  LoadedObject,
  Owner,
  Selection,
  Site,
  Sources,
} from '../../engine/contract/index.ts'
import { listBindings, selectableLabels } from '../../fleet/bindings.ts'
import { type Binding, ROLLOUT_LABEL, ROLLOUTS, rolloutName } from '../../fleet/schema.ts'
import { listTombstones, type Tombstone } from '../../fleet/tombstone.ts'
import { type KubeObject, objectSchema } from '../../kube/object.ts'
import { listServed } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { hasLabel } from '../../kube/selector.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { type FleetRevision, REVISION_FIELDS, revisionSchema } from './revisions.ts'
import { type FleetCluster, type ParsedSpec, parseSpec } from './spec.ts'
import { UNLISTED_SINCE } from './unlisted.ts'

export interface FleetRollout extends LoadedObject {
  owner: Owner
  /** As it is stored. */
  storedSpec: unknown
  /** Parsed as it is read, since hashing its content is asynchronous. */
  spec: ParsedSpec | Failure
  /** The clusters that name this hub, by name. */
  clusters: ReadonlyMap<string, FleetCluster>
  bindings: Binding[]
  revisions: FleetRevision[]
  tombstones: Tombstone[]
}

export async function read(
  { cluster, site }: Sources,
  { name, namespace }: Selection,
): Promise<Group<FleetRollout>[]> {
  const members = site.config.clusters.filter(({ hub }) => hub === site.cluster.name)
  if (namespace || (members.length === 0 && !site.partial)) return []
  const query = { name, keep: ['metadata', 'spec', 'status'] }
  const found = await listServed(cluster, [ROLLOUTS], query, (item) => objectSchema.parse(item))
  if (!found?.items.length) return []

  const load = async (): Promise<FleetRollout[]> => {
    const only = rolloutName.safeParse(name).data
    const matchLabels = only ? { [ROLLOUT_LABEL]: only } : undefined
    const selector = { ...hasLabel(ROLLOUT_LABEL), matchLabels }
    const [bindings, revisions, tombstones] = await Promise.all([
      listBindings(cluster, matchLabels),
      cluster.list(
        CONTROLLER_REVISIONS,
        { namespace: SYSTEM_NAMESPACE, selector, keep: REVISION_FIELDS },
        (item) => revisionSchema.parse(item),
      ),
      listTombstones(cluster, matchLabels),
    ])
    const bindingsByRollout = Map.groupBy(bindings ?? [], ({ spec }) => spec.rollout)
    return Promise.all(
      found.items.map(async (rollout) => {
        const { metadata } = rollout
        const own = bindingsByRollout.get(metadata.name) ?? []
        const clusters = (site.partial ? recordedClusters(own, site) : members).map((member) => ({
          name: member.name,
          labels: selectableLabels(member),
        }))
        return {
          ...describeRollout(rollout),
          versions: new Map(own.map((one) => [one.spec.cluster, one.metadata.resourceVersion])),
          storedSpec: rollout.spec,
          spec: await parseSpec(rollout, clusters),
          clusters: new Map(clusters.map((member) => [member.name, member])),
          bindings: own,
          revisions: revisions.filter(
            (revision) => revision.metadata.labels?.[ROLLOUT_LABEL] === metadata.name,
          ),
          tombstones: tombstones.filter((tombstone) => tombstone.rollout === metadata.name),
        }
      }),
    )
  }
  return [{ key: 'rollouts', load, list: () => found.items.map(describeRollout) }]
}

function describeRollout({ metadata, status }: KubeObject): ListedObject & { owner: Owner } {
  return {
    kind: ROLLOUTS.kind,
    name: metadata.name,
    owner: { resource: ROLLOUTS, metadata, status },
    ours: true,
  }
}

/** Without the configuration, the bindings are the best account of the fleet. */
function recordedClusters(bindings: Binding[], site: Site): FleetCluster[] {
  if (bindings.length === 0) return [site.cluster]
  return bindings
    .filter(({ metadata }) => !metadata.annotations?.[UNLISTED_SINCE])
    .map(({ spec }) => ({ name: spec.cluster, labels: spec.clusterLabels }))
}
