/** What `headroom uninstall` lifts from a cluster. Every workload goes on running. */

import { combinePatches } from '../kube/json.ts'
import type { Resource } from '../kube/object.ts'
import { objectSchema } from '../kube/object.ts'
import { listServed, type Reader } from '../kube/reader.ts'
import { LEASES } from '../kube/resources.ts'
import { describeWrite, patch, remove, type Write } from '../kube/write.ts'
import { HEARTBEAT_NAME, SYSTEM_NAMESPACE } from '../protocol/names.ts'
import { type Controller, isRolloutController } from './contract/controller.ts'
import { changedFinalizers } from './finalizers.ts'
import { OUTBOX_ADDRESS } from './notify/store.ts'
import { getLease, listReservations, RESERVATION_KEY } from './reservation/lease.ts'

/**
 * In the order to send them. Some follow only once others have landed, so ask until none is left.
 * With `only`, the other controllers go on running, and keep their reservations, the heartbeat and the outbox.
 */
export async function planUninstall(
  controllers: readonly Controller[],
  cluster: Reader,
  only?: readonly string[],
): Promise<Write[]> {
  const isLifted = (name = ''): boolean => only?.includes(name) ?? true
  const own = await Promise.all(
    controllers.filter(({ name }) => isLifted(name)).map((one) => liftController(one, cluster)),
  )
  const addresses = only
    ? []
    : [{ namespace: SYSTEM_NAMESPACE, name: HEARTBEAT_NAME }, OUTBOX_ADDRESS]
  const common = await Promise.all(addresses.map((address) => getLease(cluster, address)))
  const reservations = [...(await listReservations(cluster, undefined)).values()]
  const leases = [
    ...reservations.filter(({ labels }) => isLifted(labels?.[RESERVATION_KEY])),
    ...common.filter((lease) => lease !== undefined),
  ]
  return [...own.flat(), ...leases.map((lease) => remove(LEASES, lease))]
}

async function liftController(controller: Controller, cluster: Reader): Promise<Write[]> {
  const writes = (await controller.uninstall?.(cluster)) ?? []
  const { finalizer, dependents } = isRolloutController(controller) ? controller : {}
  for (const resource of finalizer?.on ?? [])
    writes.push(...(await lift(cluster, [resource], finalizer?.name ?? '')))
  if (dependents)
    writes.push(
      ...(await lift(cluster, dependents.on, dependents.finalizer, dependents.annotation)),
    )
  // Two patches that are conditional on one version cannot both land.
  const byTarget = new Map<string, Write>()
  for (const write of writes) {
    const key = `${write.resource.group} ${describeWrite(write)}`
    byTarget.set(key, { ...write, body: combinePatches(byTarget.get(key)?.body ?? {}, write.body) })
  }
  return [...byTarget.values()]
}

async function lift(
  cluster: Reader,
  versions: Resource[],
  finalizer: string,
  annotation?: string,
): Promise<Write[]> {
  const found = await listServed(cluster, versions, { keep: ['metadata'] }, objectSchema.parse)
  if (!found) return []
  return found.items.flatMap(({ metadata }) => {
    const finalizers = changedFinalizers(metadata, finalizer, false)
    const annotations =
      annotation && metadata.annotations?.[annotation] ? { [annotation]: null } : undefined
    return finalizers || annotations
      ? [patch(found.resource, metadata, { metadata: { finalizers, annotations } })]
      : []
  })
}
