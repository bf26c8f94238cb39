/** Reads CloneSets, with their revisions and their members. */
import * as z from 'zod'
import {
  Failure,
  type Group,
  isLeaseHeld,
  type LandedMove,
  type LandedWrite,
  type ListedObject,
  type LoadedObject,
  type Owner,
  perNamespace,
  type Selection,
  type Sources,
} from '../../engine/contract/index.ts'
import {
  formatApiVersion,
  type KubeObject,
  objectSchema,
  type Resource,
} from '../../kube/object.ts'
import { podSchema } from '../../kube/pod.ts'
import { listServed, type Reader } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS, PODS } from '../../kube/resources.ts'
import { fitsInUrl } from '../../kube/selector.ts'
import { reservedName } from './claims.ts'
import { type SetPod, toSetPod } from './pods.ts'
import { type Members, readMembers } from './read-members.ts'
import { revisionSchema, type SetRevision } from './revisions.ts'
import { V1ALPHA1, V1BETA1 } from './schema.ts'
import { dependsOnVersion, parseSpec, type SetSpec } from './spec.ts'

export interface CloneSet extends LoadedObject, Omit<Members, 'pods'> {
  owner: Owner
  /** Parsed before the pods are read, since each pod is matched against its selector as it arrives. */
  spec: SetSpec | Failure
  /** The pods that name the set as their controller. */
  pods: SetPod[]
  revisions: SetRevision[]
}

type ListedSet = ListedObject & { owner: Owner }

export function listSets(
  cluster: Reader,
  selection: Selection,
): Promise<{ resource: Resource; items: KubeObject[] } | undefined> {
  // Where both are served v1beta1 is stored, and the other may lose fields without Kruise's webhook.
  const query = { ...selection, keep: ['metadata', 'spec', 'status'] }
  return listServed(cluster, [V1BETA1, V1ALPHA1], query, (item) => objectSchema.parse(item))
}

export function listRevisions(
  cluster: Reader,
  namespace: string | undefined,
): Promise<SetRevision[]> {
  const query = { namespace, keep: ['metadata', 'revision', 'data'] }
  return cluster.list(CONTROLLER_REVISIONS, query, (item) => revisionSchema.parse(item))
}

export async function read(
  { cluster, site, now }: Sources,
  selection: Selection,
): Promise<Group<CloneSet>[]> {
  const found = await listSets(cluster, selection)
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
  const load = async (
    namespace: string,
    sets: KubeObject[],
    notOlderThan?: string,
  ): Promise<CloneSet[]> => {
    const parsed = await Promise.all(
      sets.map(async (set) => ({ set, spec: await readSpec(cluster, set, resource) })),
    )
    const specs = new Map<string, SetSpec>(
      parsed.flatMap(({ set, spec }) =>
        spec instanceof Failure ? [] : [[set.metadata.uid, spec]],
      ),
    )
    // A sweep lists every pod, so that it also finds those that no longer match their set.
    const selector = selection.name
      ? [...specs.values()].map((spec) => spec.selector).find(fitsInUrl)
      : undefined
    const [listed, members, revisions] = await Promise.all([
      Promise.all(parsed.map(async ({ set, spec }) => ({ ...(await list(set)), spec }))),
      readMembers(cluster, { namespace, specs, selector, notOlderThan }),
      listRevisions(cluster, namespace),
    ])
    return listed.map((set) =>
      withPods({ ...set, ...members, revisions }, members.pods.get(set.owner.metadata.uid) ?? []),
    )
  }
  // A set that cannot be loaded is still listed, so that its ledger can say why.
  const listAnyway = (set: KubeObject): Promise<ListedObject> =>
    list(set).catch(() => describe(set, "Kruise's Lease cannot be read"))
  return perNamespace(items, { list: listAnyway, load })
}

const writersSchema = z.object({
  metadata: z.object({
    managedFields: z.array(
      z.object({
        apiVersion: z.string(),
        fieldsV1: z.object({ 'f:spec': z.looseObject({}).optional() }),
      }),
    ),
  }),
})

/**
 * Claims are reused by default in v1alpha1 and not in v1beta1. A CRD that serves both without
 * Kruise's webhook converts nothing, so only `managedFields` tells which its author meant. An
 * edit through the other version takes some fields over, so any that v1alpha1 still has will do.
 */
export async function readSpec(
  cluster: Reader,
  set: KubeObject,
  resource: Resource,
): Promise<SetSpec | Failure> {
  const spec = parseSpec(set, resource)
  if (spec instanceof Failure || resource === V1ALPHA1 || !dependsOnVersion(spec)) return spec
  const { namespace, name } = set.metadata
  const [whole] = await cluster.list(
    resource,
    { namespace, name, metadataOnly: true },
    (item) => item,
  )
  const isAlpha = writersSchema
    .safeParse(whole)
    .data?.metadata.managedFields.some(
      ({ apiVersion, fieldsV1 }) => apiVersion === formatApiVersion(V1ALPHA1) && fieldsV1['f:spec'],
    )
  return isAlpha ? parseSpec(set, V1ALPHA1) : spec
}

export function applyMoves(set: CloneSet, landed: LandedMove[]): CloneSet | undefined {
  const { spec, storage } = set
  if (spec instanceof Failure) return undefined
  // Only a read tells whether a deleted pod has gone yet, or what has become of its claims. Under a
  // preDelete hook, a delete may have changed no more than a label.
  const needsRead =
    spec.limits.deletionTimeout > 0 ||
    storage.claims.size > 0 ||
    spec.volumeClaimTemplates?.length ||
    spec.lifecycle.preDelete ||
    spec.topologyKeys.length > 0
  if (needsRead) return undefined
  const deleted = landed.filter(({ move }) => move.action === 'delete')
  const replies = landed.filter(({ move }) => move.action !== 'delete').map(({ reply }) => reply)
  return replacePods(
    set,
    spec,
    replies,
    deleted.map(({ move }) => move.member),
  )
}

/** Most housekeeping opens a new pod's gates, takes its update a step further, or records an outcome. */
export function applyHousekeeping(set: CloneSet, landed: LandedWrite[]): CloneSet | undefined {
  const listReplies = (resource: Resource): string[] =>
    landed.flatMap(({ write, reply }) =>
      write.resource === resource && write.verb !== 'delete' ? reply : [],
    )
  const pods = listReplies(PODS)
  const written = listReplies(CONTROLLER_REVISIONS).map((one) =>
    revisionSchema.parse(JSON.parse(one)),
  )
  if (set.spec instanceof Failure || pods.length + written.length < landed.length) return undefined
  const revisions = set.revisions.map(
    (one) => written.find(({ metadata }) => metadata.uid === one.metadata.uid) ?? one,
  )
  return replacePods({ ...set, revisions }, set.spec, pods)
}

/** `replies` are pods as the API server has just stored them. */
function replacePods(
  set: CloneSet,
  spec: SetSpec,
  replies: string[],
  deleted: string[] = [],
): CloneSet | undefined {
  const written = replies.map((reply) => {
    const item: unknown = JSON.parse(reply)
    return toSetPod(podSchema.parse(item), spec, item)
  })
  // One that has been orphaned is no longer the set's, and keeps its name and its claims.
  if (written.some(({ ownerUid }) => ownerUid !== set.owner.metadata.uid)) return undefined
  const replaced = new Set([...deleted, ...written.map(({ name }) => name)])
  return withPods(set, [...set.pods.filter(({ name }) => !replaced.has(name)), ...written])
}

function withPods(set: Omit<CloneSet, 'pods' | 'versions'>, pods: SetPod[]): CloneSet {
  const versions = new Map(pods.map((pod) => [pod.name, pod.resourceVersion]))
  for (const claim of set.storage.claims.values())
    if (claim.ownerUid === set.owner.metadata.uid)
      versions.set(reservedName(claim), claim.resourceVersion)
  return { ...set, pods, versions }
}
