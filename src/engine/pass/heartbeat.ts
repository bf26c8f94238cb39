/** Signs of life: the Lease that our own sweeps renew, and those that other controllers hold. */
import * as z from 'zod'
import { metadataSchema, parseTime } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { LEASES, NAMESPACES } from '../../kube/resources.ts'
import { create, patch } from '../../kube/write.ts'
import { HEARTBEAT_NAME, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import type { PassContext } from './context.ts'

export const HEARTBEAT_EVERY = 300_000

const leaseSchema = z.object({
  metadata: metadataSchema,
  spec: z
    .object({ renewTime: z.string().nullish(), leaseDurationSeconds: z.number().nullish() })
    .prefault({}),
})
type Lease = z.infer<typeof leaseSchema>

async function getLease(
  reader: Reader,
  namespace: string,
  name: string,
): Promise<Lease | undefined> {
  const lease = await reader.get(LEASES, namespace, name)
  return lease === undefined ? undefined : leaseSchema.parse(lease)
}

/** When a tick last swept this cluster to the end or found it at rest, to within five minutes. */
export async function lastHeartbeat(reader: Reader): Promise<number | undefined> {
  return parseTime((await getLease(reader, SYSTEM_NAMESPACE, HEARTBEAT_NAME))?.spec.renewTime)
}

/** Long enough for a controller to restart or hand over without being taken for dead. */
const UPSTREAM_GRACE = 300_000

/** Whether another controller has renewed its leader-election Lease lately. */
export async function isLeaseHeld(
  reader: Reader,
  namespace: string,
  name: string,
  now: number,
): Promise<boolean> {
  const { renewTime, leaseDurationSeconds } = (await getLease(reader, namespace, name))?.spec ?? {}
  return (
    now < (parseTime(renewTime) ?? -Infinity) + (leaseDurationSeconds ?? 0) * 1000 + UPSTREAM_GRACE
  )
}

type Beater = Pick<PassContext, 'writer' | 'runtime' | 'log'> & { sources: { cluster: Reader } }

/** Renews the heartbeat if that is due. Gives when it is next due, unless the write did not land. */
export async function beat({ sources, writer, runtime, log }: Beater): Promise<number | undefined> {
  const now = runtime.now()
  const lease = await getLease(sources.cluster, SYSTEM_NAMESPACE, HEARTBEAT_NAME)
  const dueAt = (parseTime(lease?.spec.renewTime) ?? -Infinity) + HEARTBEAT_EVERY
  if (now < dueAt) return dueAt
  if (!lease && !(await sources.cluster.get(NAMESPACES, undefined, SYSTEM_NAMESPACE))) {
    log(
      'heartbeat',
      `namespace ${SYSTEM_NAMESPACE} is missing; run: headroom manifests | kubectl apply -f -`,
    )
    return undefined
  }
  // A Lease's times must have microseconds.
  const spec = {
    holderIdentity: 'headroom',
    renewTime: new Date(now).toISOString().replace('Z', '000Z'),
  }
  const metadata = { namespace: SYSTEM_NAMESPACE, name: HEARTBEAT_NAME }
  const outcome = await writer.send(
    lease ? patch(LEASES, lease.metadata, { spec }) : create(LEASES, { metadata, spec }),
  )
  if (outcome.result === 'refused') log('heartbeat', outcome.message)
  return outcome.result === 'landed' ? now + HEARTBEAT_EVERY : undefined
}
