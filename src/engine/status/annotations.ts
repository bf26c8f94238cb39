/** Keeps a status in an annotation, for a rollout whose `status` is not ours or that has no owner. */
import * as z from 'zod'
import { AnnotationCodec } from '../../kube/annotation.ts'
import { canonicalJson } from '../../kube/json.ts'
import type { Metadata } from '../../kube/object.ts'
import { LEASES } from '../../kube/resources.ts'
import { create, patch } from '../../kube/write.ts'
import { VERDICTS } from '../../protocol/api.ts'
import { GROUP, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import type { ListedObject, Owner } from '../contract/objects.ts'
import { RESERVATION_KEY } from '../reservation/lease.ts'
import { isStalledByRequest, requestErrorSchema } from './errors.ts'
import { recordStatus, type StatusRecord, type StatusStore } from './record.ts'
import { isStuck, type Status } from './status.ts'

/** Loose, since a controller keeps its own status fields beside these. */
const storedSchema = z.looseObject({
  verdict: z.enum(VERDICTS).optional(),
  reason: z.string().optional(),
  message: z.string().optional(),
  abandoned: z.string().optional(),
  error: requestErrorSchema.optional(),
})

export function annotationStore({ resource, metadata }: Owner, key: string): StatusStore {
  const stored = new AnnotationCodec(key, storedSchema).readOrDiscard(metadata)
  return {
    record: toRecord(stored),
    save({ status, fields, error }) {
      const text = canonicalJson({ ...stored, ...fields, ...(status && toStored(status)), error })
      if (text === metadata.annotations?.[key]) return undefined
      return patch(resource, metadata, { metadata: { annotations: { [key]: text } } })
    },
  }
}

const ON_LEASE = new AnnotationCodec(`${GROUP}/ledger`, storedSchema)

/** It is in our own namespace, where no quota or policy of the rollout's namespace can refuse it. */
export function statusLeaseAddress(
  controller: string,
  { name }: ListedObject,
): { namespace: string; name: string } {
  return { namespace: SYSTEM_NAMESPACE, name: `headroom-status.${controller}.${name}` }
}

/** For a rollout with no owner. Readers work out the rest afresh, so it holds errors and nothing else. */
export function leaseStore(
  controller: string,
  object: ListedObject,
  lease: Metadata | undefined,
): StatusStore {
  const stored = lease && ON_LEASE.readOrDiscard(lease)
  return {
    record: toRecord(stored),
    save({ status, error }) {
      const stall = status && isStalledByRequest(status) ? toStored(status) : {}
      const text = ON_LEASE.encode({ ...stall, error })
      if (text === (lease?.annotations?.[ON_LEASE.key] ?? '{}')) return undefined
      const annotations = { [ON_LEASE.key]: text }
      if (lease) return patch(LEASES, lease, { metadata: { annotations } })
      // With this label it comes in the list of reservations, and costs a sweep no request.
      const labels = { [RESERVATION_KEY]: controller }
      return create(LEASES, {
        metadata: { ...statusLeaseAddress(controller, object), labels, annotations },
      })
    },
  }
}

function toRecord({ verdict, ...stored }: z.infer<typeof storedSchema> = {}): StatusRecord {
  const { reason, message, abandoned, error } = stored
  return {
    reason,
    message,
    abandoned,
    error,
    isStuck: verdict !== undefined && isStuck({ verdict }),
  }
}

function toStored(status: Status): object {
  const { reason, message, abandoned } = recordStatus(status)
  return { verdict: status.verdict, reason, message, abandoned }
}
