/** Reads a cluster's bindings from its hub, and the objects that they name from the cluster. */
import * as z from 'zod'
import type { Group, Selection, Site, Sources } from '../../engine/contract/index.ts'
import { type Allowed, acceptsNamespace, allowedBy, findResource } from '../../fleet/allowed.ts'
import { listBindings } from '../../fleet/bindings.ts'
import {
  BINDINGS,
  type Binding,
  bindingName,
  bindingSchema,
  CLUSTER_LABEL,
  contentSchema,
  REVISION_LABEL,
  type ReleaseContent,
} from '../../fleet/schema.ts'
import { listTombstones } from '../../fleet/tombstone.ts'
import { Failure, rejected, toFailure } from '../../kube/errors.ts'
import { formatApiVersion, metadataSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { labelValue, type Selector } from '../../kube/selector.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { findDue } from './apply.ts'
import { decideDeletion } from './deletion-policy.ts'
import { readIntentions } from './intentions.ts'
import { listInventories } from './inventory.ts'
import { Lister } from './lister.ts'
import { type ListScope, objectKey, type RenderedRelease, renderDesired } from './objects.ts'
import { routeToHub } from './report.ts'
import type { BoundRollout, View } from './view.ts'

interface SweepReads {
  site: Site
  hub: Reader
  allowed: Allowed
  lister: Lister
  contents(): Promise<Map<string, ReleaseContent | undefined>>
}

type Known = Omit<BoundRollout, 'view'>

/** If the hub cannot be read this throws, and the cluster keeps what it has. */
export async function read(
  { cluster, hub, site }: Sources,
  selection: Selection,
): Promise<Group<BoundRollout>[]> {
  if (!hub) return []
  const own = { [CLUSTER_LABEL]: site.cluster.name }
  const bindings = await listBindings(hub, own)
  if (!bindings) return []
  // If the cluster cannot be read, each group fails with that below, and so each binding says why.
  const inventories = listInventories(cluster).catch(asOutage)
  const [tombstones, [settled]] = await Promise.all([
    listTombstones(hub, own),
    Promise.allSettled([inventories]),
  ])
  const stored = settled.status === 'fulfilled' ? settled.value : []
  const neighbours = new Set(bindings.map(({ spec }) => spec.rollout))
  const names = [
    ...new Set([...neighbours, ...[...tombstones, ...stored].map(({ rollout }) => rollout)]),
  ].filter((name) => name === (selection.name ?? name))

  let contents: ReturnType<SweepReads['contents']> | undefined
  const sweep: SweepReads = {
    site,
    hub,
    allowed: allowedBy(site.cluster.fleet),
    lister: new Lister(cluster),
    contents: () =>
      (contents ??= readContents(
        hub,
        bindings.filter(({ spec }) => names.includes(spec.rollout)),
      )),
  }
  const route = routeToHub(site)
  return names.map((name) => {
    const binding = bindings.find(({ spec }) => spec.rollout === name)
    const known: Known = {
      kind: BINDINGS.kind,
      name,
      owner: binding && {
        resource: BINDINGS,
        metadata: binding.metadata,
        status: binding.status,
        route,
      },
      ours: true,
      versions: new Map(),
      site,
      neighbours,
      binding,
      tombstone: tombstones.find(({ rollout }) => rollout === name),
      inventory: stored.find(({ rollout }) => rollout === name),
    }
    const load = async (): Promise<BoundRollout[]> => {
      await inventories
      return [{ ...known, view: await look(sweep, known) }]
    }
    return { key: name, load, list: () => [known] }
  })
}

/**
 * The objects are read first, then the rollouts, and last the binding again. With each write
 * conditional on its object's version, that order keeps a delayed pass from undoing a later one.
 */
async function look(sweep: SweepReads, known: Known): Promise<View> {
  const { hub, site, allowed, lister } = sweep
  const { name, binding, inventory } = known
  const isBound = binding && !binding.spec.withdrawnAt && !binding.metadata.deletionTimestamp
  const { desired, refusal } = isBound ? await readDesired(sweep, binding) : { desired: [] }
  const scopes = [...readable(inventory?.scopes ?? [], allowed), ...desired]
  const objects = await lister.listObjects(name, scopes, desired)

  const wanted = new Set(desired.map(objectKey))
  const mayDelete = objects.some((live) => !wanted.has(objectKey(live)))
  const isAtRest =
    isBound &&
    (refusal !== undefined || (!mayDelete && findDue(desired, objects, binding).length === 0))
  if (isAtRest) return { task: 'apply', binding, desired, refusal, objects, intentions: [] }

  // Any rollout may want an object that this one is about to delete.
  const intentions = await readIntentions(hub, site, known.neighbours, mayDelete ? undefined : name)
  const own = intentions.find((rollout) => rollout.name === name)
  const view: View = isBound
    ? { task: 'apply', binding, desired, objects, intentions }
    : { task: await decideDeletion(hub, known, own), objects, intentions }
  return (await isUnchanged(sweep, known)) ? view : { task: 'retry' }
}

async function readDesired(sweep: SweepReads, binding: Binding): Promise<RenderedRelease> {
  const { revision } = binding.spec
  const content = (await sweep.contents()).get(revision)
  if (content) return renderDesired(content, binding, sweep.allowed)
  return { desired: [], refusal: rejected(`the hub has no readable revision ${revision}`) }
}

async function isUnchanged({ hub, site }: SweepReads, { name, binding }: Known): Promise<boolean> {
  const found = await hub.get(BINDINGS, undefined, bindingName(name, site.cluster.name))
  const latest = bindingSchema.optional().parse(found)
  return latest?.metadata.resourceVersion === binding?.metadata.resourceVersion
}

const revisionSchema = z.object({ metadata: metadataSchema, data: z.unknown().optional() })

async function readContents(hub: Reader, bindings: Binding[]): ReturnType<SweepReads['contents']> {
  const values = bindings.flatMap(
    ({ spec }) => labelValue.safeParse(spec.revision.split('-').at(-1)).data || [],
  )
  if (values.length === 0) return new Map()
  const selector: Selector = { matchExpressions: [{ key: REVISION_LABEL, operator: 'In', values }] }
  const query = { namespace: SYSTEM_NAMESPACE, selector, keep: ['metadata.name', 'data'] }
  const revisions = await hub.list(CONTROLLER_REVISIONS, query, (item) =>
    revisionSchema.parse(item),
  )
  return new Map(
    revisions.map(({ metadata, data }) => [metadata.name, contentSchema.safeParse(data).data]),
  )
}

/** A cluster that refuses even this read, as with a revoked token, says nothing of any release. */
function asOutage(error: unknown): never {
  const failure = toFailure(error)
  throw failure.kind === 'rejected'
    ? new Failure('transient', failure.message, { code: 'Unreachable' })
    : failure
}

/** An inventory is only a hint of where to look: what the cluster allows today decides. */
function readable(scopes: ListScope[], allowed: Allowed): ListScope[] {
  return scopes.flatMap(({ resource: recorded, namespace }) => {
    const resource = findResource(allowed, formatApiVersion(recorded), recorded.kind)
    const fits = resource?.namespaced === Boolean(namespace) && acceptsNamespace(allowed, namespace)
    return resource && fits ? [{ resource, namespace }] : []
  })
}
