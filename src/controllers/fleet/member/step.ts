import type { Plan, Turn } from '../../../engine/controller.ts'
import { LEASES } from '../../../kube/resources.ts'
import { remove, type Write } from '../../../kube/write.ts'
import { BINDINGS } from '../schema.ts'
import { ensureTombstone } from '../tombstone.ts'
import { type Inventory, record, STRAGGLERS } from './inventory.ts'
import { belongsTo, describe, discard, type Live, letGo } from './objects.ts'
import { place, refusalText } from './place.ts'
import type { Placement } from './read.ts'
import { onHub, report } from './report.ts'

export function step(placement: Placement, turn: Turn): Plan {
  const { name, site, binding, inventory, view } = placement
  switch (view.task) {
    case 'place':
      return place(placement, view, turn)
    case 'report':
      return binding ? report(site, binding, view, turn.now) : {}
    case 'retry':
      return { poll: true }
    case 'keep':
      return {}
  }
  const own = view.objects.filter((live) => belongsTo(name, live))
  if (view.task === 'remove') return vacate(placement, own, turn)
  return { prepare: [...own.map(letGo), ...retire(inventory, turn.now)] }
}

/** An orphaned rollout's inventory stays a while, to catch an object that a delayed pass creates. */
function retire(inventory: Inventory | undefined, now: number): Write[] {
  if (!inventory) return []
  const { rollout, metadata, rolloutUid, scopes, orphaningSince = now } = inventory
  return now < orphaningSince + STRAGGLERS
    ? record(rollout, inventory, { rolloutUid, scopes, orphaningSince })
    : [remove(LEASES, metadata)]
}

/**
 * Removes the objects, and once they are gone, the binding. The inventory stays a while longer, as
 * in {@link retire}, and with it a tombstone, by whose authority a late object is removed.
 */
function vacate(placement: Placement, objects: Live[], { now, rejected }: Turn): Plan {
  const { name, site, binding, tombstone, inventory } = placement
  const { rolloutUid = '', scopes = [], removingSince = now } = inventory ?? {}
  const prepare = inventory ? record(name, inventory, { rolloutUid, scopes, removingSince }) : []
  const isRecent = now < removingSince + STRAGGLERS
  if (objects[0]) {
    const message = refusalText(rejected) ?? `removing ${describe(objects[0])}`
    return {
      prepare,
      upkeep: discard(objects),
      status: binding && report(site, binding, { state: 'Progressing', message }, now).status,
      poll: isRecent,
    }
  }
  const isWatching = inventory !== undefined && isRecent
  const clean = { rollout: name, cluster: site.cluster.name, isAbandoned: false }
  const marks = isWatching ? ensureTombstone(tombstone, clean) : []
  const isDeletable = binding && !binding.metadata.deletionTimestamp
  const requests = [
    ...(isDeletable ? [remove(BINDINGS, binding.metadata)] : []),
    ...(tombstone && !isWatching ? [remove(LEASES, tombstone.metadata)] : []),
  ]
  return {
    prepare: [...prepare, ...marks.map((write) => onHub(site, write))],
    upkeep: [
      ...requests.map((write) => onHub(site, write)),
      ...(inventory && !isWatching ? [remove(LEASES, inventory.metadata)] : []),
    ],
  }
}
