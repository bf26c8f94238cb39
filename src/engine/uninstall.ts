/** What `headroom uninstall` lifts from a cluster. */
import { objectSchema } from '../kube/object.ts'
import type { Reader } from '../kube/reader.ts'
import { LEASES } from '../kube/resources.ts'
import { remove, type Write } from '../kube/write.ts'
import { SYSTEM_NAMESPACE } from '../protocol/names.ts'
import type { Controller } from './contract/controller.ts'
import { HEARTBEAT_NAME } from './pass/heartbeat.ts'
import { listReservations } from './reservation/lease.ts'

export async function planUninstall(
  controllers: readonly Controller[],
  client: Reader,
): Promise<Write[]> {
  const own = await Promise.all(
    controllers.map((controller) => controller.uninstall?.(client) ?? []),
  )
  const heartbeat = objectSchema
    .optional()
    .parse(await client.get(LEASES, SYSTEM_NAMESPACE, HEARTBEAT_NAME))
  const leases = [
    ...(await listReservations(client, undefined)).values(),
    ...(heartbeat ? [heartbeat.metadata] : []),
  ]
  return [...own.flat(), ...leases.map((lease) => remove(LEASES, lease))]
}
