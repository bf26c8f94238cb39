import * as z from 'zod'
import type { Group, Selection, Site, Sources, Subject } from '../../engine/contract/controller.ts'
import { listBindings } from '../../fleet/bindings.ts'
import {
  BINDINGS,
  type Binding,
  bindingName,
  bindingSchema,
  CLUSTER_LABEL,
  type Content,
  contentSchema,
  REVISION_LABEL,
} from '../../fleet/schema.ts'
import { listTombstones, type Tombstone } from '../../fleet/tombstone.ts'
import { Failure } from '../../kube/errors.ts'
import { formatApiVersion, metadataSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { labelValue, type Selector } from '../../kube/selector.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { type Allowed, acceptsNamespace, allowedBy, findResource } from './allowed.ts'
import { type Fate, fateOf } from './fate.ts'
import { type Inventory, listInventories } from './inventory.ts'
import { type Listed, Lister } from './lister.ts'
import { type Desired, desiredOf, type Scope } from './objects.ts'
import { dueOf } from './place.ts'

/** One rollout in one member cluster. */
export interface Placement extends Subject {
  site: Site
  binding?: Binding
  tombstone?: Tombstone
  inventory?: Inventory
  /** The rollouts that are bound to this cluster. */
  neighbours: ReadonlySet<string>
  view: View
}

export type View =
  | { task: 'place'; binding: Binding; desired: Desired[]; objects: Listed[] }
  | { task: Fate; objects: Listed[] }
  | { task: 'report'; state: 'Unreachable' | 'Failed'; message: string }
  /** The binding changed while the objects were being read. */
  | { task: 'retry' }

interface Sweep {
  site: Site
  hub: Reader
  allowed: Allowed
  lister: Lister
  contents: Map<string, Content | undefined>
}

type Known = Omit<Placement, 'view'>

/** If the hub cannot be read this throws, and the cluster keeps what it has. */
export async function read(
  { cluster, hub, site }: Sources,
  selection: Selection,
): Promise<Group<Placement>[]> {
  if (!hub) return []
  const own = { [CLUSTER_LABEL]: site.cluster.name }
  const bindings = await listBindings(hub, own)
  if (!bindings) return []
  const [tombstones, inventories] = await Promise.all([
    listTombstones(hub, own),
    listInventories(cluster).catch((error) => unread(error, 'Unreachable')),
  ])
  const stored = 'task' in inventories ? [] : inventories
  const neighbours = new Set(bindings.map(({ spec }) => spec.rollout))
  const names = [
    ...new Set([...neighbours, ...[...tombstones, ...stored].map(({ rollout }) => rollout)]),
  ].filter((name) => name === (selection.name ?? name))

  const bound = bindings.filter(({ spec }) => names.includes(spec.rollout))
  const sweep: Sweep = {
    site,
    hub,
    allowed: allowedBy(site.cluster.fleet),
    lister: new Lister(cluster),
    contents: await readContents(hub, 'task' in inventories ? [] : bound),
  }
  return names.map((name) => {
    const known: Known = {
      kind: BINDINGS.kind,
      name,
      ours: true,
      versions: new Map(),
      site,
      neighbours,
      binding: bindings.find(({ spec }) => spec.rollout === name),
      tombstone: tombstones.find(({ rollout }) => rollout === name),
      inventory: stored.find(({ rollout }) => rollout === name),
    }
    const load = async (): Promise<Placement[]> => [
      { ...known, view: 'task' in inventories ? inventories : await look(sweep, known) },
    ]
    return { key: name, load }
  })
}

async function look(sweep: Sweep, known: Known): Promise<View> {
  const { name, binding, inventory } = known
  const isBound = binding && !binding.spec.withdrawnAt && !binding.metadata.deletionTimestamp
  const desired = isBound ? desiredFor(sweep, binding) : []
  if ('problem' in desired) return { task: 'report', state: 'Failed', message: desired.problem }

  const scopes = [...readable(inventory?.scopes ?? [], sweep.allowed), ...desired]
  // One kind that cannot be listed is the revision's failure, so that another can replace it.
  const objects = await sweep.lister
    .objectsOf(name, scopes, desired)
    .catch((error) => unread(error, 'Failed'))
  if ('task' in objects) return objects
  const view: View = isBound
    ? { task: 'place', binding, desired, objects }
    : { task: await fateFor(sweep, known), objects }

  // Objects, then the binding: with each write conditional on its object's version, that order
  // keeps a delayed pass from undoing a later one. Only a pass with no object to write skips it.
  const isAtRest =
    isBound && objects.length === desired.length && dueOf(desired, objects, binding).length === 0
  return isAtRest || (await isUnchanged(sweep, known)) ? view : { task: 'retry' }
}

function desiredFor(sweep: Sweep, binding: Binding): Desired[] | { problem: string } {
  const { revision } = binding.spec
  const content = sweep.contents.get(revision)
  if (content) return desiredOf(content, binding, sweep.allowed)
  return { problem: `the hub has no readable revision ${revision}` }
}

async function fateFor({ hub, site }: Sweep, known: Known): Promise<Fate> {
  const { binding, tombstone, inventory } = known
  // Whoever can write to the inventory's namespace can forge it, so only the hub can order a removal.
  const isOrdered = tombstone && (tombstone.isAbandoned || !inventory || inventory.removingSince)
  if (binding?.spec.withdrawnAt || isOrdered) return 'remove'
  return inventory ? fateOf(hub, site.cluster, inventory) : 'keep'
}

async function isUnchanged({ hub, site }: Sweep, { name, binding }: Known): Promise<boolean> {
  const found = await hub.get(BINDINGS, undefined, bindingName(name, site.cluster.name))
  const latest = bindingSchema.optional().parse(found)
  return latest?.metadata.resourceVersion === binding?.metadata.resourceVersion
}

const revisionSchema = z.object({ metadata: metadataSchema, data: z.unknown().optional() })

async function readContents(hub: Reader, bindings: Binding[]): Promise<Sweep['contents']> {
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

/** An inventory is only a hint of where to look: what the cluster allows today decides. */
function readable(scopes: Scope[], allowed: Allowed): Scope[] {
  return scopes.flatMap(({ resource: recorded, namespace }) => {
    const resource = findResource(allowed, formatApiVersion(recorded), recorded.kind)
    const fits = resource?.namespaced === Boolean(namespace) && acceptsNamespace(allowed, namespace)
    return resource && fits ? [{ resource, namespace }] : []
  })
}

/** What to report of a read that failed. A cluster that is only busy is left to a later pass. */
function unread(error: unknown, ifRefused: 'Unreachable' | 'Failed'): View {
  if (error instanceof Failure && error.code === 'Unreachable')
    return { task: 'report', state: 'Unreachable', message: error.message }
  if (error instanceof Failure && error.status !== 429)
    return { task: 'report', state: ifRefused, message: error.message }
  throw error
}
