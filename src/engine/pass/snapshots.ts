/** The one way in which rollouts are read. Passes, the API, `status` and `plan` all go through it. */
import { type Failure, toFailure } from '../../kube/errors.ts'
import type { Metadata } from '../../kube/object.ts'
import type { Cursor, Scope } from '../../protocol/message.ts'
import { type Controller, isRolloutController } from '../contract/controller.ts'
import type { Group, ListedObject, LoadedObject, Selection, Sources } from '../contract/objects.ts'
import {
  getLease,
  leaseAddress,
  listReservations,
  parseReservation,
  type StoredReservation,
} from '../reservation/lease.ts'
import { findCacheFloor } from '../reservation/settled.ts'
import { statusLeaseAddress } from '../status/annotations.ts'
import { openStatusStore, type StatusTarget } from '../status/publish.ts'

/**
 * An object with its reservation, read in the order that makes them safe to act on: reservation,
 * owner, members. A move that the members do not show yet is then either listed in the
 * reservation, or was reserved later, in which case this pass's own attempt to reserve conflicts.
 */
export interface Snapshot extends StatusTarget {
  object: LoadedObject
  reservation: StoredReservation
  /** From before the object was read. It is the time that the controller is given. */
  at: number
}

/** A snapshot that is older than this is read again before the first write. */
export const STALE_AFTER = 3000

export interface FailedRead {
  controller: Controller
  where: string
  failure: Failure
  /** The objects that could not be read, if even their names are known. */
  targets(): Promise<StatusTarget[]>
}

/** One stop on the way through a cluster. With neither snapshot nor failure it ends a controller. */
export interface Stop {
  /** The cursor from which a later pass goes on after it. */
  position: Cursor
  snapshot?: Snapshot
  failedRead?: FailedRead
  /** Its snapshot came from the same lists as the one before. */
  sharesLists?: boolean
}

type Leases = Promise<Map<string, Metadata>>

/** Goes through the objects in a fixed order. A read that fails costs only its controller or group. */
export async function* readSnapshots(
  controllers: readonly Controller[],
  sources: Sources,
  scope: Scope & Selection,
  cursor: Cursor = { controller: 0 },
): AsyncGenerator<Stop> {
  let leases: Leases = Promise.resolve(new Map())
  let areListed = false
  for (const [index, controller] of controllers.entries()) {
    if (index < cursor.controller || (scope.controller && scope.controller !== controller.name))
      continue
    const position = { controller: index + 1 }
    if (isRolloutController(controller) && !areListed) {
      leases = listReservations(sources.cluster, scope.namespace)
      areListed = true
    }
    try {
      // If this has failed, each group fails with it below, and so each object can say why.
      await Promise.allSettled([leases])
      const groups = await controller.read(sources, {
        namespace: scope.namespace,
        name: scope.name,
      })
      const after = index === cursor.controller ? (cursor.after ?? '') : ''
      const walk = { controller, index, sources, scope, after, leases }
      for (const [end, group] of inOrder(groups, ({ key }) => `${key} ${END}`, after))
        yield* readGroup(walk, group, end)
      yield { position }
    } catch (error) {
      yield {
        position,
        failedRead: {
          controller,
          where: controller.name,
          failure: toFailure(error),
          targets: async () => [],
        },
      }
    }
  }
}

/** Sorts after every name, so a cursor that ends in it is past the whole group. */
const END = '\uffff'

interface Walk {
  controller: Controller
  index: number
  sources: Sources
  scope: Scope
  after: string
  leases: Leases
}

async function* readGroup(
  walk: Walk,
  group: Group<LoadedObject>,
  end: string,
): AsyncGenerator<Stop> {
  const { controller, index, sources, scope, after } = walk
  const isBudgeted = isRolloutController(controller)
  // The reservations of other namespaces, and of cluster-scoped objects, have not been read.
  const isInScope = ({ namespace }: ListedObject): boolean =>
    !isBudgeted || !scope.namespace || namespace === scope.namespace
  let snapshots: Snapshot[]
  try {
    const leases = isBudgeted ? await walk.leases : undefined
    const findReservation = (object: ListedObject): StoredReservation => {
      const { namespace, name } = leaseAddress(controller.name, object)
      return parseReservation(leases?.get(`${namespace}/${name}`), sources.now)
    }
    const load = async (object: LoadedObject): Promise<Snapshot> => {
      const reservation = findReservation(object)
      return { ...(await findStatusTarget(walk, object)), object, reservation, at: sources.now }
    }
    const loaded = await loadGroup(controller, group, findReservation)
    snapshots = await Promise.all(loaded.filter(isInScope).map(load))
  } catch (error) {
    const targets = async (): Promise<StatusTarget[]> =>
      Promise.all(
        (await group.list()).filter(isInScope).map((object) => findStatusTarget(walk, object)),
      )
    const where = [controller.name, group.key].filter(Boolean).join(' ')
    yield {
      position: { controller: index, after: end },
      failedRead: { controller, where, failure: toFailure(error), targets },
    }
    return
  }
  const ordered = inOrder(snapshots, (snapshot) => `${group.key} ${identify(snapshot)}`, after)
  for (const [place, [key, snapshot]] of ordered.entries()) {
    // The last object ends its group, which a later pass then need not load.
    const position = { controller: index, after: place === ordered.length - 1 ? end : key }
    yield { position, snapshot, sharesLists: place > 0 }
  }
}

/** After an edit the members are read live, so that they show whatever its author did to them first. */
async function loadGroup(
  controller: Controller,
  group: Group<LoadedObject>,
  findReservation: (object: ListedObject) => StoredReservation,
): Promise<LoadedObject[]> {
  if (!controller.cachedMembers) return group.load()
  const objects = await group.list()
  const isEdited = objects.some(
    (object) => openStatusStore({ controller, object }).record.isOutdated,
  )
  return group.load(isEdited ? undefined : findCacheFloor(objects.map(findReservation)))
}

async function findStatusTarget(
  { controller, sources, scope, leases }: Walk,
  object: ListedObject,
): Promise<StatusTarget> {
  if (object.owner || !isRolloutController(controller)) return { controller, object }
  const address = statusLeaseAddress(controller.name, object)
  const [listed] = await Promise.allSettled([leases])
  if (!scope.namespace && listed.status === 'fulfilled')
    return {
      controller,
      object,
      statusLease: listed.value.get(`${address.namespace}/${address.name}`),
    }
  const statusLease = await getLease(sources.cluster, address).catch((error) => {
    // Somebody whose rights end at their own namespace is still shown the rest of the ledger.
    if (toFailure(error).status === 403) return undefined
    throw error
  })
  return { controller, object, statusLease }
}

/** The same object as it is now, or undefined if it has gone. Read its reservation first. */
export async function readAgain(
  sources: Sources,
  before: Snapshot,
  reservation: StoredReservation,
): Promise<Snapshot | undefined> {
  const {
    controller,
    object: { namespace, name },
  } = before
  for (const group of await controller.read(sources, { namespace, name })) {
    const loaded = await loadGroup(controller, group, () => reservation)
    const object = loaded.find((object) => identify({ controller, object }) === identify(before))
    if (object) return { ...before, object, reservation, at: sources.now }
  }
  return undefined
}

/** Tells an object from its neighbours, and a rollout from a namesake that has another reservation. */
function identify({ controller, object: { namespace = '', name, owner } }: StatusTarget): string {
  return `${namespace} ${name} ${(isRolloutController(controller) && owner?.metadata.uid) || ''}`
}

function inOrder<T>(items: T[], key: (item: T) => string, after: string): [string, T][] {
  return items
    .map((item): [string, T] => [key(item), item])
    .filter(([itemKey]) => itemKey > after)
    .sort(([a], [b]) => (a < b ? -1 : 1))
}
