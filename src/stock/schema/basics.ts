/** The pieces that the schemas of stock objects share. Times become milliseconds since the epoch. */
import * as z from 'zod'
import type { Amount } from '../../budget/index.ts'
import { metadataSchema, parseTime } from '../../kube/object.ts'
import { listOf, text } from '../../workloads/status.ts'

export { listOf, text }

export const time = text.transform(parseTime)
export const count = z.number().default(0)
export const amount = z
  .union([z.number(), z.string().regex(/^\d+%$/, 'must be a number or a percentage')])
  .transform((value) => value as Amount)
  .optional()
export const quantities = z.record(z.string(), z.coerce.string()).default({})

export const conditions = listOf(
  z.object({
    type: z.string(),
    status: z.string(),
    reason: text,
    message: text,
    lastTransitionTime: text,
    lastUpdateTime: text,
  }),
)

/** `editedAt` is when anything but the status was last written, as far as the object tells. */
export const metadata = metadataSchema
  .extend({ managedFields: listOf(z.object({ time, subresource: text })) })
  .transform(({ managedFields, ...rest }) => {
    const edits = managedFields.flatMap((one) => (one.subresource ? [] : (one.time ?? [])))
    const editedAt = edits.length > 0 ? Math.max(...edits) : undefined
    return { ...rest, createdAt: parseTime(rest.creationTimestamp) ?? 0, editedAt }
  })
export type StockMetadata = z.infer<typeof metadata>
