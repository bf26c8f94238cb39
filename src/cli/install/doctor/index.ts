/** `headroom doctor`'s checks of one cluster, in the order in which a request meets each hop. They change nothing. */
import type { Site } from '../../../engine/index.ts'
import { Client } from '../../../kube/client.ts'
import type { Connection } from '../../../kube/transport.ts'
import { checkPermissions } from './access.ts'
import type { HopCheck } from './check.ts'
import { checkConversion, checkHeartbeat, checkKinds, checkUpstreamControllers } from './cluster.ts'
import { checkOutbox } from './notifications.ts'
import { checkRoute } from './route.ts'

/** Stops after a failure that would make the later checks fail too. */
export async function* diagnose(site: Site, connection: Connection): AsyncGenerator<HopCheck> {
  const route = await checkRoute(site, connection)
  yield* route
  if (route.some(({ hop, result }) => result === 'failed' && hop !== 'clock')) return
  const permissions = await checkPermissions(site, connection)
  yield* permissions
  if (permissions.some(({ result }) => result === 'failed')) return
  const client = new Client(connection)
  const conversion = await checkConversion(site, connection)
  yield* conversion
  if (conversion.length > 0) return
  yield await checkKinds(site, client)
  yield await checkUpstreamControllers(site, client)
  yield await checkHeartbeat(site, client)
  yield* await checkOutbox(site, client)
}
