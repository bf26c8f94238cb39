/** Reads CloneSets, with their pods and revisions. */
import {
  Failure,
  type Group,
  isLeaseHeld,
  type LandedMove,
  type ListedObject,
  type LoadedObject,
  type Owner,
  perNamespace,
  type Selection,
  type Sources,
} from '../../engine/contract/index.ts'
import { type KubeObject, objectSchema } from '../../kube/object.ts'
import { POD_FIELDS } from '../../kube/pod.ts'
import { listServed } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS, PODS } from '../../kube/resources.ts'
import { fitsInUrl, type Selector } from '../../kube/selector.ts'
import { parsePod, type SetPod } from './pods.ts'
import { revisionSchema, type SetRevision } from './revisions.ts'
import { V1ALPHA1, V1BETA1 } from './schema.ts'
import { parseSpec, type SetSpec } from './spec.ts'

export interface CloneSet extends LoadedObject {
  owner: Owner
  /** Parsed before the pods are read, since each pod is matched against its selector as it arrives. */
  spec: SetSpec | Failure
  /** The pods that name the set as their controller. */
  pods: SetPod[]
  revisions: SetRevision[]
}

type ListedSet = ListedObject & { owner: Owner }

export async function read(
  { cluster, site, now }: Sources,
  selection: Selection,
): Promise<Group<CloneSet>[]> {
  // Where both are served v1beta1 is stored, and the other may lose fields without Kruise's webhook.
  const query = { ...selection, keep: ['metadata', 'spec', 'status'] }
  const found = await listServed(cluster, [V1BETA1, V1ALPHA1], query, (item) =>
    objectSchema.parse(item),
  )
  if (!found?.items.length) return []
  const { resource, items } = found
  const mayFight = !site.partial && site.cluster.manage.includes('cloneset')
  let isKruiseLive: Promise<boolean> | undefined

  const describe = ({ metadata, status }: KubeObject, sign: string | undefined): ListedSet => ({
    kind: resource.kind,
    namespace: metadata.namespace,
    name: metadata.name,
    owner: { resource, metadata, status },
    upstreamController: sign,
  })
  const list = async (set: KubeObject): Promise<ListedSet> => {
    if (mayFight) isKruiseLive ??= isLeaseHeld(cluster, 'kruise-system', 'kruise-manager', now)
    return describe(set, (await isKruiseLive) ? 'Kruise holds its Lease' : undefined)
  }
  const load = async (namespace: string, sets: KubeObject[]): Promise<CloneSet[]> => {
    const parsed = sets.map((set) => ({ set, spec: parseSpec(set, resource) }))
    const selectors = new Map<string, Selector>(
      parsed.flatMap(({ set, spec }) =>
        spec instanceof Failure ? [] : [[set.metadata.uid, spec.selector]],
      ),
    )
    // A sweep lists every pod, so that it also finds those that no longer match their set.
    const selector = selection.name ? [...selectors.values()].find(fitsInUrl) : undefined
    const [listed, pods, revisions] = await Promise.all([
      Promise.all(parsed.map(async ({ set, spec }) => ({ ...(await list(set)), spec }))),
      cluster.list(PODS, { namespace, selector, keep: POD_FIELDS }, (item) =>
        parsePod(item, selectors),
      ),
      cluster.list(
        CONTROLLER_REVISIONS,
        { namespace, keep: ['metadata', 'revision', 'data'] },
        (item) => revisionSchema.parse(item),
      ),
    ])
    const podsByOwner = Map.groupBy(
      pods.filter((pod) => pod !== undefined),
      (pod) => pod.ownerUid,
    )
    return listed.map((set) => ({
      ...set,
      revisions,
      ...withVersions(podsByOwner.get(set.owner.metadata.uid) ?? []),
    }))
  }
  // A set that cannot be loaded is still listed, so that its ledger can say why.
  const listAnyway = (set: KubeObject): Promise<ListedObject> =>
    list(set).catch(() => describe(set, "Kruise's Lease cannot be read"))
  return perNamespace(items, { list: listAnyway, load })
}

export function applyMoves(set: CloneSet, landed: LandedMove[]): CloneSet | undefined {
  const { owner, spec, pods } = set
  // Under a deletion timeout it matters whether a deleted pod has gone yet, which only a read tells.
  if (spec instanceof Failure || spec.limits.deletionTimeout > 0) return undefined
  const selectors = new Map([[owner.metadata.uid, spec.selector]])
  const moved = new Set(landed.map(({ move }) => move.member))
  const created = landed
    .filter(({ move }) => move.action === 'create')
    .flatMap(({ reply }) => parsePod(JSON.parse(reply), selectors) ?? [])
  return { ...set, ...withVersions([...pods.filter(({ name }) => !moved.has(name)), ...created]) }
}

function withVersions(pods: SetPod[]): Pick<CloneSet, 'pods' | 'versions'> {
  return { pods, versions: new Map(pods.map((pod) => [pod.name, pod.resourceVersion])) }
}
