/** Reads a cluster's bindings from its hub, and the objects that they name from the cluster. */
import type { Group, Selection, Sources } from '../../engine/contract/index.ts'
import { allowedBy } from '../../fleet/allowed.ts'
import { listBindings, selectableLabels } from '../../fleet/bindings.ts'
import { findFreezes } from '../../fleet/freeze.ts'
import { listFleetLeases } from '../../fleet/leases.ts'
import { BINDINGS, bindingName, bindingSchema, CLUSTER_LABEL } from '../../fleet/schema.ts'
import { Failure, toFailure } from '../../kube/errors.ts'
import { isLive, type Reader } from '../../kube/reader.ts'
import { Vanished } from './check.ts'
import { decideDeletion } from './deletion-policy.ts'
import { NoRoom, reserveRoom } from './footprint.ts'
import { readIntentions } from './intentions.ts'
import { listInventories } from './inventory.ts'
import { Lister } from './lister.ts'
import { routeToHub } from './report.ts'
import { shareIntentions } from './shared-intentions.ts'
import { listReadable, type Surveyor, survey, surveyRecorded } from './survey.ts'
import type { BoundRollout, View } from './view.ts'

type Known = Omit<BoundRollout, 'view'>

/** If the hub cannot be read this throws, and the cluster keeps what it has. */
export async function read(sources: Sources, selection: Selection): Promise<Group<BoundRollout>[]> {
  const { cluster, hub, site, now, memory, requestsLeft = () => Infinity } = sources
  // A member has no ledger of its own to show, and observe mode sends not even a dry run.
  if (!hub || !isLive(cluster) || site.config.observe) return []
  const own = { [CLUSTER_LABEL]: site.cluster.name }
  const bindings = await listBindings(hub, own)
  if (!bindings) return []
  // If the cluster cannot be read, each group fails with that below, and so each binding says why.
  const inventories = listInventories(cluster).catch(asOutage)
  const [{ tombstones, freezes }, [settled]] = await Promise.all([
    listFleetLeases(hub, own),
    Promise.allSettled([inventories]),
  ])
  const stored = settled.status === 'fulfilled' ? settled.value : []
  const neighbours = new Set(bindings.map(({ spec }) => spec.rollout))
  const names = [
    ...new Set([...neighbours, ...[...tombstones, ...stored].map(({ rollout }) => rollout)]),
  ].filter((name) => name === (selection.name ?? name))

  const lister = new Lister(cluster, now)
  const allowed = allowedBy(site.cluster.fleet)
  const surveyor: Surveyor = {
    cluster,
    hub,
    neighbours,
    now,
    requestsLeft,
    memory,
    allowed,
    lister,
    readIntention: (rollout) => readIntentions(hub, site, neighbours, rollout),
    readAllIntentions: shareIntentions(() => readIntentions(hub, site, neighbours), {
      lister,
      requestsLeft,
      listScopesAfter: (name) =>
        stored.flatMap((one) => (one.rollout > name ? listReadable(one, allowed) : [])),
    }),
  }
  const route = routeToHub(site)
  const labels = selectableLabels(site.cluster)
  return names.map((name) => {
    const binding = bindings.find(({ spec }) => spec.rollout === name)
    const [freeze] = findFreezes(freezes, { rollout: name, labels }, now)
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
      freeze,
      validUntil: freeze?.until,
    }
    const load = async (): Promise<BoundRollout[]> => {
      await inventories
      try {
        return [{ ...known, view: await look(surveyor, known) }]
      } catch (error) {
        if (error instanceof Vanished) return [{ ...known, view: { task: 'retry' } }]
        if (!(error instanceof NoRoom)) throw error
        if (!(await memory?.waitFor(error.bytes))) return [{ ...known, view: { task: 'retry' } }]
        // The pass that was waited for may have been at this very rollout.
        const [afresh] = await read(sources, { name })
        return (await afresh?.load()) ?? []
      }
    }
    return { key: name, load, list: () => [known] }
  })
}

/**
 * The objects are read first, then the rollouts, and last the binding again. With each write
 * conditional on its object's version, that order keeps a delayed pass from undoing a later one.
 */
async function look(surveyor: Surveyor, known: Known): Promise<View> {
  const { binding, inventory, freeze } = known
  reserveRoom(surveyor.memory, Object.keys(inventory?.entries ?? {}).length)
  const isBound = binding && !binding.spec.withdrawnAt && !binding.metadata.deletionTimestamp
  const atRest = isBound && (await surveyRecorded(surveyor, binding, inventory, freeze))
  if (atRest) return atRest
  const view = await (isBound
    ? survey(surveyor, binding, inventory, freeze)
    : surveyUnbound(surveyor, known))
  return (await isUnchanged(surveyor.hub, known)) ? view : { task: 'retry' }
}

async function surveyUnbound(surveyor: Surveyor, known: Known): Promise<View> {
  const { name, inventory } = known
  const scopes = listReadable(inventory, surveyor.allowed)
  const objects = await surveyor.lister.listObjects({ rollout: name, scopes })
  // Any rollout may want an object that this one is about to delete.
  const intentions = await (objects.length > 0
    ? surveyor.readAllIntentions(name)
    : surveyor.readIntention(name))
  const own = intentions.find((rollout) => rollout.name === name)
  return { task: await decideDeletion(surveyor.hub, known, own), objects, intentions }
}

async function isUnchanged(hub: Reader, { name, site, binding }: Known): Promise<boolean> {
  const found = await hub.get(BINDINGS, undefined, bindingName(name, site.cluster.name))
  const latest = bindingSchema.optional().parse(found)
  return latest?.metadata.resourceVersion === binding?.metadata.resourceVersion
}

/** A cluster that refuses even this read, as with a revoked token, says nothing of any release. */
function asOutage(error: unknown): never {
  const failure = toFailure(error)
  throw failure.kind === 'rejected'
    ? new Failure('transient', failure.message, { code: 'Unreachable' })
    : failure
}
