/** Reads the hub's FleetRollouts, with their bindings, revisions, tombstones and freezes. */
import {
  Failure,
  type Group,
  type ListedObject,
  type Owner,
  type Selection,
  type Site,
  type Sources,
} from '../../engine/contract/index.ts'
import { listBindings, selectableLabels } from '../../fleet/bindings.ts'
import { listFleetLeases } from '../../fleet/leases.ts'
import { readValues } from '../../fleet/moved.ts'
import {
  type Binding,
  ROLLOUT_LABEL,
  ROLLOUTS,
  rolloutName,
  SPEC_WITHOUT_MANIFESTS,
  statusSchema,
  UNLISTED_SINCE,
} from '../../fleet/schema.ts'
import { isRecord } from '../../kube/json.ts'
import { type KubeObject, objectSchema } from '../../kube/object.ts'
import { listServed, type Reader } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { hasLabel } from '../../kube/selector.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { extractVars } from '../../release/variables.ts'
import { listDependencies } from './dependencies.ts'
import { REVISION_FIELDS, revisionSchema } from './revisions.ts'
import type { FleetRollout } from './rollout.ts'
import { type FleetCluster, parseSpec } from './spec.ts'

/** A spec that has been seen before has a revision, which stands for its manifests. */
const WITHOUT_MANIFESTS = ['metadata', 'status', ...SPEC_WITHOUT_MANIFESTS]

export async function read(
  sources: Sources,
  { name, namespace }: Selection,
): Promise<Group<FleetRollout>[]> {
  const { cluster: hub, site } = sources
  const members = site.config.clusters.filter(({ hub }) => hub === site.cluster.name)
  if (namespace || (members.length === 0 && !site.partial)) return []
  const listed = await listRollouts(hub, name, WITHOUT_MANIFESTS)
  if (listed.length === 0) return []
  if (name && listDependencies(listed[0]?.spec).length > 0) return read(sources, {})

  const load = async (): Promise<FleetRollout[]> => {
    const current = await Promise.all(
      listed.map((rollout) => (findSeenRevision(rollout) ? [rollout] : readWhole(hub, rollout))),
    )
    const only = rolloutName.safeParse(name).data
    const matchLabels = only ? { [ROLLOUT_LABEL]: only } : undefined
    const selector = { ...hasLabel(ROLLOUT_LABEL), matchLabels }
    const [bindings, allRevisions, { tombstones, freezes }] = await Promise.all([
      listBindings(hub, matchLabels),
      hub.list(
        CONTROLLER_REVISIONS,
        { namespace: SYSTEM_NAMESPACE, selector, keep: REVISION_FIELDS },
        (item) => revisionSchema.parse(item),
      ),
      listFleetLeases(hub, matchLabels),
    ])
    const bindingsByRollout = Map.groupBy(bindings ?? [], ({ spec }) => spec.rollout)
    const rollouts = new Map<string, FleetRollout>()
    // One at a time, since each may have a large release to go through.
    for (const rollout of current.flat()) {
      const { name } = rollout.metadata
      const own = bindingsByRollout.get(name) ?? []
      const revisions = allRevisions.filter((one) => one.metadata.labels?.[ROLLOUT_LABEL] === name)
      const clusters = (site.partial ? recordedClusters(own, site) : members).map((member) => ({
        name: member.name,
        labels: selectableLabels(member),
        vars: member.vars,
      }))
      const seen = findSeenRevision(rollout)
      const known = revisions.find((one) => one.name === seen)
      const whole = seen && !known ? await restoreManifests(hub, rollout) : rollout
      rollouts.set(name, {
        ...describeRollout(rollout),
        versions: new Map(own.map((one) => [one.spec.cluster, one.metadata.resourceVersion])),
        storedSpec: rollout.spec,
        spec: await parseSpec(whole, { hub, site, clusters, revisions, known }),
        clusters: new Map(clusters.map((member) => [member.name, member])),
        knowsClusters: !site.partial,
        bindings: own,
        revisions,
        tombstones: tombstones.filter((tombstone) => tombstone.rollout === name),
        freezes,
        tickInterval: site.config.intervalSeconds * 1000,
        others: rollouts,
      })
    }
    return [...rollouts.values()]
  }
  return [{ key: 'rollouts', load, list: () => listed.map(describeRollout) }]
}

async function listRollouts(
  hub: Reader,
  name: string | undefined,
  keep: string[],
): Promise<KubeObject[]> {
  const query = { name, keep, exact: true }
  return (await listServed(hub, [ROLLOUTS], query, (item) => objectSchema.parse(item)))?.items ?? []
}

function findSeenRevision({ metadata, status }: KubeObject): string | undefined {
  const { observedGeneration, revision } = statusSchema.safeParse(status).data ?? {}
  return observedGeneration === metadata.generation ? revision : undefined
}

/** None if it has gone meanwhile. */
async function readWhole(hub: Reader, rollout: KubeObject): Promise<KubeObject[]> {
  // A dump, or somebody else's proxy, has left nothing out.
  if (isRecord(rollout.spec) && 'manifests' in rollout.spec) return [rollout]
  return listRollouts(hub, rollout.metadata.name, ['metadata', 'spec', 'status'])
}

/** For a revision that somebody has deleted. The bindings have been read, so a newer spec is no use. */
async function restoreManifests(hub: Reader, rollout: KubeObject): Promise<KubeObject> {
  const { name, uid, generation } = rollout.metadata
  const [whole] = await readWhole(hub, rollout)
  if (whole?.metadata.uid === uid && whole.metadata.generation === generation) return whole
  throw new Failure('transient', `FleetRollout ${name} changed while it was being read`)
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
    .map((binding) => ({
      name: binding.spec.cluster,
      labels: binding.spec.clusterLabels,
      vars: extractVars(readValues(binding)),
    }))
}
