import * as z from 'zod'
import { bareLedger, type Ledger } from '../../budget/index.ts'
import type { Action } from '../../engine/contract/controller.ts'
import { conditionsOf, newsOf } from '../../engine/status/conditions.ts'
import { canonicalJson } from '../../kube/json.ts'
import type { Metadata, Resource } from '../../kube/object.ts'
import { patch } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'

/** A placement's status is KubeFleet's, so this annotation holds what a status of ours would. */
export const RECORD_KEY = `${GROUP}/ledger`

const recordSchema = z.object({
  verdict: z.enum(['Complete', 'Progressing', 'Waiting', 'Paused', 'Stalled', 'Failed']),
  reason: z.string(),
  message: z.string(),
  /** The last snapshot to be available everywhere, and when the last of its bindings took it. */
  good: z.object({ index: z.string().regex(/^\d{1,18}$/), through: z.number() }).optional(),
  /** When each state that KubeFleet does not date was first seen. */
  firstSeen: z.record(z.string(), z.number().min(0).max(1e14)).optional(),
})
export type RolloutRecord = z.infer<typeof recordSchema>

/** One that cannot be read is as good as none: the clocks start again, and it is written anew. */
export function recordOf({ annotations }: Metadata): RolloutRecord | undefined {
  try {
    return recordSchema.parse(JSON.parse(annotations?.[RECORD_KEY] ?? ''))
  } catch {
    return undefined
  }
}

/** The write that brings the record up to date. Events go with it, and so are emitted once. */
export function recordChange(
  owner: { resource: Resource; metadata: Metadata },
  ledger: Ledger,
  memory: Pick<RolloutRecord, 'good' | 'firstSeen'>,
): Action | undefined {
  const { verdict, reason, message } = ledger
  const text = canonicalJson({ verdict, reason, message, ...memory })
  if (text === owner.metadata.annotations?.[RECORD_KEY]) return undefined
  const before = recordOf(owner.metadata)
  const said = before && conditionsOf(bareLedger(before.verdict, before.reason, before.message))
  return {
    ...patch(owner.resource, owner.metadata, { metadata: { annotations: { [RECORD_KEY]: text } } }),
    events: newsOf(ledger, said, owner),
  }
}
