/** What Headroom remembers of a placement. Its status is KubeFleet's, so this is in an annotation. */
import * as z from 'zod'
import { AnnotationCodec } from '../../kube/annotation.ts'
import type { Metadata } from '../../kube/object.ts'
import { GROUP } from '../../protocol/names.ts'

/** The engine keeps the verdict, the reason and the message there too. */
export const RECORD_KEY = `${GROUP}/ledger`

const recordSchema = z.object({
  /** The last snapshot to be available everywhere, and when the last of its bindings took it. */
  good: z.object({ index: z.string().regex(/^\d{1,18}$/), through: z.number() }).optional(),
  /** When each state that KubeFleet does not date was first seen. */
  firstSeen: z.record(z.string(), z.number().min(0).max(1e14)).optional(),
})
export type PlacementRecord = z.infer<typeof recordSchema>

const RECORD = new AnnotationCodec(RECORD_KEY, recordSchema)

/** If it cannot be read the clocks start again, and it is written anew. */
export function readRecord(metadata: Metadata): PlacementRecord | undefined {
  return RECORD.readOrDiscard(metadata)
}
