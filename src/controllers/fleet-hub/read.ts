import type { Group, Selection, Site, Sources, Subject } from '../../engine/contract/controller.ts'
import { labelsOf, listBindings } from '../../fleet/bindings.ts'
import { type Binding, ROLLOUT_LABEL, ROLLOUTS, rolloutName } from '../../fleet/schema.ts'
import { listTombstones, type Tombstone } from '../../fleet/tombstone.ts'
import { type KubeObject, objectSchema } from '../../kube/object.ts'
import { listServed } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { hasLabel } from '../../kube/selector.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { REVISION_FIELDS, type Revision, revisionSchema } from './revisions.ts'
import { type FleetCluster, type Invalid, type Valid, validate } from './validate.ts'

export interface RolloutSubject extends Subject {
  rollout: KubeObject
  settings: Valid | Invalid
  /** The clusters that name this hub, by name. */
  clusters: ReadonlyMap<string, FleetCluster>
  bindings: Binding[]
  revisions: Revision[]
  tombstones: Tombstone[]
}

export async function read(
  { cluster, site }: Sources,
  { name, namespace }: Selection,
): Promise<Group<RolloutSubject>[]> {
  const members = site.config.clusters.filter(({ hub }) => hub === site.cluster.name)
  if (namespace || (members.length === 0 && !site.partial)) return []
  const query = { name, keep: ['metadata', 'spec', 'status'] }
  const found = await listServed(cluster, [ROLLOUTS], query, (item) => objectSchema.parse(item))
  if (!found?.items.length) return []

  const load = async (): Promise<RolloutSubject[]> => {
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
    const bindingsOf = Map.groupBy(bindings ?? [], ({ spec }) => spec.rollout)
    return Promise.all(
      found.items.map(async (rollout) => {
        const { metadata } = rollout
        const own = bindingsOf.get(metadata.name) ?? []
        const clusters = (site.partial ? recordedClusters(own, site) : members).map((member) => ({
          name: member.name,
          labels: labelsOf(member),
        }))
        return {
          kind: ROLLOUTS.kind,
          name: metadata.name,
          owner: { resource: ROLLOUTS, metadata, status: rollout.status },
          ours: true,
          versions: new Map(own.map((one) => [one.spec.cluster, one.metadata.resourceVersion])),
          rollout,
          settings: await validate(rollout, clusters),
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
  return [{ key: 'rollouts', load }]
}

/** Without the configuration, the bindings are the best account of the fleet. */
function recordedClusters(bindings: Binding[], site: Site): FleetCluster[] {
  if (bindings.length === 0) return [site.cluster]
  return bindings.map(({ spec }) => ({ name: spec.cluster, labels: spec.clusterLabels }))
}
