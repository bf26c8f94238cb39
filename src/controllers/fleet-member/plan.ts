/** What a cluster does about one rollout: apply it, remove its objects, orphan them, or nothing. */
import type { Plan, PlannedWrite, Site } from '../../engine/contract/index.ts'
import { BINDINGS, type Binding } from '../../fleet/schema.ts'
import { ensureTombstone } from '../../fleet/tombstone.ts'
import { LEASES } from '../../kube/resources.ts'
import { patch, remove, type Write } from '../../kube/write.ts'
import { planApply } from './apply.ts'
import { discard } from './discard.ts'
import { planHalt } from './halt.ts'
import type { Intention } from './intentions.ts'
import { APPLY_WINDOW, type Inventory, record, STRAGGLERS } from './inventory.ts'
import { belongsTo, describe, type Live, orphan } from './objects.ts'
import { report, reportFrozen, routeToHub } from './report.ts'
import type { BoundRollout } from './view.ts'

export function plan(rollout: BoundRollout, now: number): Plan {
  const { name, binding, inventory, freeze, view } = rollout
  switch (view.task) {
    case 'apply':
      return planApply(rollout, view, now)
    case 'halt':
      return planHalt(rollout, view, now)
    case 'reinstate':
      return { housekeeping: binding && [reinstate(binding, rollout.site)] }
    case 'retry':
      return { poll: true }
    case 'keep':
      return {}
  }
  const own = view.objects.filter((live) => belongsTo(name, live))
  if (freeze && own[0]) {
    const frozen = { ...reportFrozen(describe(own[0]), freeze), serving: 'Degraded' } as const
    return binding ? report(binding, frozen, now) : {}
  }
  if (view.task === 'remove') return planRemoval(rollout, own, view.intentions, now)
  return { prerequisites: [...own.map(orphan), ...retire(inventory, now)] }
}

function reinstate({ metadata }: Binding, site: Site): PlannedWrite {
  return { ...patch(BINDINGS, metadata, { spec: { withdrawnAt: null } }), ...routeToHub(site) }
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
function planRemoval(
  rollout: BoundRollout,
  objects: Live[],
  intentions: Intention[],
  now: number,
): Plan {
  const { name, site, binding, tombstone, inventory } = rollout
  const request = binding?.metadata.deletionTimestamp ? undefined : binding
  const { removingSince = now } = inventory ?? {}
  const isWatching = (inventory ?? request) !== undefined && now < removingSince + STRAGGLERS
  const prerequisites = isWatching ? watch(rollout, removingSince, objects.length > 0) : []
  if (objects[0]) {
    const cause = { type: 'Removing', object: describe(objects[0]) } as const
    const status =
      binding && report(binding, { state: 'Progressing', cause, serving: 'Degraded' }, now).status
    const sendBy = now + APPLY_WINDOW
    const housekeeping = discard(name, objects, intentions).map((write) => ({ ...write, sendBy }))
    return { prerequisites, housekeeping, status, poll: isWatching }
  }
  const onHub = routeToHub(site)
  return {
    prerequisites,
    housekeeping: [
      ...(request ? [{ ...remove(BINDINGS, request.metadata), ...onHub }] : []),
      ...(tombstone && !isWatching ? [{ ...remove(LEASES, tombstone.metadata), ...onHub }] : []),
      ...(inventory && !isWatching ? [remove(LEASES, inventory.metadata)] : []),
    ],
  }
}

/**
 * Keeps a removal going for a while without its binding, to catch an object that a delayed pass
 * creates: the inventory says where to look, and a tombstone is the hub's word for it. Where there
 * was no inventory, the new one fails the create of a pass that was about to apply the first object.
 */
function watch(rollout: BoundRollout, removingSince: number, hasObjects: boolean): PlannedWrite[] {
  const { name, site, tombstone, inventory } = rollout
  const { rolloutUid = '', scopes = [] } = inventory ?? {}
  const isAbandoned = hasObjects && tombstone?.isAbandoned === true
  const marks = ensureTombstone(tombstone, {
    rollout: name,
    cluster: site.cluster.name,
    isAbandoned,
  })
  return [
    ...record(name, inventory, { rolloutUid, scopes, removingSince }),
    ...marks.map((write) => ({ ...write, ...routeToHub(site) })),
  ]
}
