/**
 * The sandboxes that an op has tried and has not seen succeed. A sandbox can fail and be deleted
 * between two passes, so each is noted on the op before it is started, and only a success clears
 * the note. It is an annotation because upstream's CRD prunes a status field that it does not know.
 */
import * as z from 'zod'
import { AnnotationCodec } from '../../kube/annotation.ts'
import { fnv1 } from '../../kube/json.ts'
import type { Metadata } from '../../kube/object.ts'
import { GROUP } from '../../protocol/names.ts'

/** These keep the annotation under half of the 256 KiB that an object's annotations may hold. */
export const MOST_IN_FLIGHT = 1000
export const MOST_NAMED_FAILURES = 200

/** The failure of one that went, or stopped being one that an op can upgrade, before it was seen to succeed. */
export const INTERRUPTED = 'Interrupted'

const triedSchema = z.object({
  /** The op's. A copy of an op has the annotation too, and has tried nothing. */
  uid: z.string(),
  /** Those that are in flight or about to be started, each with its generation before the start. */
  open: z.record(z.string(), z.number()),
  /** Each with its reason. */
  failed: z.record(z.string(), z.string().max(40)),
  /** How many more have failed than there is room to name. */
  unnamed: z.int().min(0).max(1e6),
})
export type Tried = z.infer<typeof triedSchema>

export const TRIED = new AnnotationCodec(`${GROUP}/tried`, triedSchema)

export function nothingTried({ uid }: Metadata): Tried {
  return { uid, open: {}, failed: {}, unnamed: 0 }
}

export function isListed({ open, failed }: Tried, key: string): boolean {
  return key in open || key in failed
}

/** Tells a sandbox from a later one of the same name. */
export function triedKey({ name, uid }: Metadata): string {
  return `${name.slice(0, 63)}/${fnv1(`${name} ${uid}`).toString(36)}`
}
