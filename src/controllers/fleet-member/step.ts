import type { Action, Plan, Turn } from '../../engine/contract/controller.ts'
import { BINDINGS } from '../../fleet/schema.ts'
import { ensureTombstone } from '../../fleet/tombstone.ts'
import { LEASES } from '../../kube/resources.ts'
import { remove, type Write } from '../../kube/write.ts'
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

/** Removes the objects, and once they are gone, the binding. */
function vacate(placement: Placement, objects: Live[], { now, rejected }: Turn): Plan {
  const { site, binding, tombstone, inventory } = placement
  const request = binding?.metadata.deletionTimestamp ? undefined : binding
  const { removingSince = now } = inventory ?? {}
  const isWatching = (inventory ?? request) !== undefined && now < removingSince + STRAGGLERS
  const prepare = isWatching ? watch(placement, removingSince, objects.length > 0) : []
  if (objects[0]) {
    const message = refusalText(rejected) ?? `removing ${describe(objects[0])}`
    return {
      prepare,
      upkeep: discard(objects),
      status: binding && report(site, binding, { state: 'Progressing', message }, now).status,
      poll: isWatching,
    }
  }
  return {
    prepare,
    upkeep: [
      ...(request ? [onHub(site, remove(BINDINGS, request.metadata))] : []),
      ...(tombstone && !isWatching ? [onHub(site, remove(LEASES, tombstone.metadata))] : []),
      ...(inventory && !isWatching ? [remove(LEASES, inventory.metadata)] : []),
    ],
  }
}

/**
 * Keeps a removal going for a while without its binding, to catch an object that a delayed pass
 * creates: the inventory says where to look, and a tombstone is the hub's word for it. Where there
 * was no inventory, the new one fails the create of a pass that was about to place the first object.
 */
function watch(placement: Placement, removingSince: number, hasObjects: boolean): Action[] {
  const { name, site, tombstone, inventory } = placement
  const { rolloutUid = '', scopes = [] } = inventory ?? {}
  const isAbandoned = hasObjects && tombstone?.isAbandoned === true
  const marks = ensureTombstone(tombstone, {
    rollout: name,
    cluster: site.cluster.name,
    isAbandoned,
  })
  return [
    ...record(name, inventory, { rolloutUid, scopes, removingSince }),
    ...marks.map((write) => onHub(site, write)),
  ]
}
