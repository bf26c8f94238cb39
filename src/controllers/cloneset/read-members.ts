/** Reads the pods of one namespace's CloneSets, and as much else as their features need. */
import * as z from 'zod'
import { toFailure } from '../../engine/contract/index.ts'
import { findController, metadataSchema } from '../../kube/object.ts'
import { isFinished, POD_FIELDS, podSchema } from '../../kube/pod.ts'
import type { Reader } from '../../kube/reader.ts'
import { NODES, PODS, VOLUME_CLAIMS } from '../../kube/resources.ts'
import type { Labels, Selector } from '../../kube/selector.ts'
import { type Storage, toClaim } from './claims.ts'
import { CONTAINER_FIELDS } from './containers.ts'
import { listClaimNames, type SetPod, toSetPod } from './pods.ts'
import type { SetSpec } from './spec.ts'

const FIELDS = [...POD_FIELDS, 'spec.volumes.persistentVolumeClaim.claimName']
const METADATA = { keep: ['metadata'], metadataOnly: true }
const itemSchema = z.compile(z.object({ metadata: metadataSchema }))

export interface Members {
  /** By the UID of their set. */
  pods: ReadonlyMap<string, SetPod[]>
  storage: Storage
  /** Read only while a set that spreads its pods has too many. */
  nodeLabels: ReadonlyMap<string, Labels> | undefined
}

interface Request {
  namespace: string
  /** By the UID of their set. */
  specs: ReadonlyMap<string, SetSpec>
  /** Narrows the list of pods, where that is safe. */
  selector: Selector | undefined
  /** Lets the pods come from the proxy's cache, which holds all of a namespace's. */
  notOlderThan?: string
}

/** What most sets do without. A pod may still need it once its set has stopped asking for it. */
interface Detail {
  containers: boolean
  claims: boolean
}

export async function readMembers(cluster: Reader, request: Request): Promise<Members> {
  const { namespace, specs } = request
  const all = [...specs.values()]
  const asked: Detail = {
    containers: all.some(({ podUpdatePolicy }) => podUpdatePolicy.startsWith('InPlace')),
    claims: all.some(({ volumeClaimTemplates }) => volumeClaimTemplates?.length),
  }
  let listed = await listPods(cluster, request, asked)
  const needed: Detail = {
    containers: asked.containers || listed.own.some(mayBeUpdating),
    claims: asked.claims || listed.own.some(hasOwnClaim),
  }
  if (
    needed.containers !== asked.containers ||
    (needed.claims !== asked.claims && request.selector)
  )
    listed = await listPods(cluster, request, needed)

  const pods = Map.groupBy(listed.own, ({ ownerUid }) => ownerUid)
  const isScalingIn = ([uid, { topologyKeys, replicas }]: [string, SetSpec]): boolean =>
    topologyKeys.length > 0 &&
    (pods.get(uid) ?? []).filter((pod) => !pod.deletion && !pod.ended).length > replicas
  const listClaims = (): Promise<ReturnType<typeof toClaim>[]> =>
    cluster.list(VOLUME_CLAIMS, { namespace, ...METADATA }, (item) =>
      toClaim(itemSchema.parse(item).metadata),
    )
  const [claims = [], nodeLabels] = await Promise.all([
    asked.claims ? listClaims() : needed.claims ? ifAllowed(listClaims()) : undefined,
    [...specs].some(isScalingIn) ? ifAllowed(listNodeLabels(cluster)) : undefined,
  ])
  const storage = { claims: new Map(claims.map((one) => [one.name, one])), foreign: listed.foreign }
  return { pods, storage, nodeLabels }
}

function mayBeUpdating({ update, isUpdating, state, updateGate }: SetPod): boolean {
  return update !== undefined && (isUpdating || state !== 'Normal' || updateGate === 'shut')
}

function hasOwnClaim({ name, claimNames }: SetPod): boolean {
  return claimNames.some((claim) => claim.endsWith(`-${name}`))
}

/** With claims, every pod matters: one that has left its set may still have its name and its volumes. */
async function listPods(
  cluster: Reader,
  { namespace, specs, selector, notOlderThan }: Request,
  { containers, claims }: Detail,
): Promise<{ own: SetPod[]; foreign: Storage['foreign'] }> {
  const foreign = { pods: new Set<string>(), claims: new Set<string>() }
  const query = {
    namespace,
    selector: claims ? undefined : selector,
    notOlderThan,
    keep: containers ? [...FIELDS, ...CONTAINER_FIELDS] : FIELDS,
  }
  const listed = await cluster.list(PODS, query, (item) => {
    const pod = podSchema.parse(item)
    const owner = findController(pod.metadata)
    const { name } = pod.metadata
    const isOwn = owner?.kind === 'CloneSet'
    const claimNames = listClaimNames(pod)
    for (const claim of isFinished(pod) ? [] : claimNames)
      if (!isOwn || !claim.endsWith(`-${name}`)) foreign.claims.add(claim)
    if (isOwn) return toSetPod(pod, specs.get(owner.uid), containers ? item : undefined)
    if (claims || claimNames.length > 0) foreign.pods.add(name)
    return undefined
  })
  return { own: listed.filter((pod) => pod !== undefined), foreign }
}

async function listNodeLabels(cluster: Reader): Promise<Map<string, Labels>> {
  const nodes = await cluster.list(NODES, METADATA, (item): [string, Labels] => {
    const { name, labels } = itemSchema.parse(item).metadata
    return [name, labels]
  })
  return new Map(nodes)
}

/** For a read that a set can do without, and that the RBAC of an earlier release does not allow. */
async function ifAllowed<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read
  } catch (error) {
    if (toFailure(error).status === 403) return undefined
    throw error
  }
}
