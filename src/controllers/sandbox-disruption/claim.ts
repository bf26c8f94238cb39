/** What Headroom keeps on a SandboxClaim. Its status is upstream's, so all of it is in its metadata. */
import * as z from 'zod'
import { type DependentsFormat, hasFinalizer } from '../../engine/contract/index.ts'
import { AnnotationCodec } from '../../kube/annotation.ts'
import type { Metadata, Resource } from '../../kube/object.ts'
import { patch, type Write } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'
import { CLAIMS } from './schema.ts'

export const CLAIM_FORMAT: DependentsFormat = {
  on: CLAIMS,
  finalizer: `${GROUP}/pdb-cleanup`,
  annotation: `${GROUP}/disruption-status`,
  errorReasons: { Pod: 'PodRefused', PodDisruptionBudget: 'BudgetRefused' },
  allIsWell: { type: 'Protected' },
}

/** Another pass may have written a time after this one began, but not by more than this. */
const AHEAD = 60_000

export interface Claim {
  resource: Resource
  metadata: Metadata
}

/** A sandbox's part in a drain. It is kept on the claim, because it has to outlast the pod. */
export interface Drain {
  /** The uid of the pod that was on the node. Its replacement has the same name. */
  pod: string
  node: string
  /** When the node was first seen cordoned. */
  seenAt: number
  releasedAt?: number
}

const time = z.iso.datetime().transform(Date.parse)
const DRAIN = new AnnotationCodec(
  `${GROUP}/drain`,
  z.object({
    pod: z.string(),
    node: z.string().max(253),
    seenAt: time,
    releasedAt: time.optional(),
  }),
)

export function wasProtected(metadata: Metadata): boolean {
  return hasFinalizer(metadata, CLAIM_FORMAT.finalizer)
}

export function hasAnythingOfOurs(metadata: Metadata): boolean {
  return (
    wasProtected(metadata) ||
    [CLAIM_FORMAT.annotation, DRAIN.key].some((key) => metadata.annotations?.[key])
  )
}

/** A record that we cannot have written counts as none, so a time in the future buys nothing. */
export function recordedDrain(metadata: Metadata, now: number): Drain | undefined {
  const drain = DRAIN.readOrDiscard(metadata)
  return drain && Math.max(drain.seenAt, drain.releasedAt ?? 0) < now + AHEAD ? drain : undefined
}

/** The write that makes a claim record this drain, or none, unless it does. */
export function recordDrain({ resource, metadata }: Claim, drain: Drain | undefined): Write[] {
  const encode = (one: Drain | undefined): string | undefined =>
    one &&
    DRAIN.encode({
      ...one,
      seenAt: isoTime(one.seenAt),
      releasedAt: one.releasedAt === undefined ? undefined : isoTime(one.releasedAt),
    })
  const text = encode(drain)
  const stored = metadata.annotations?.[DRAIN.key]
  if (text === (encode(DRAIN.readOrDiscard(metadata)) ?? stored)) return []
  return [patch(resource, metadata, { metadata: { annotations: { [DRAIN.key]: text ?? null } } })]
}

function isoTime(at: number): string {
  return new Date(at).toISOString()
}
