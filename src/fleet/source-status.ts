/** `status.source` of a FleetRollout: what has been pulled from its OCI source, and what could not be. */
import * as z from 'zod'
import { PULL_REASONS } from '../registry/failure.ts'

export const sourceStatusSchema = z.object({
  url: z.string().describe('The spec.source.oci.url that the rest is about.'),
  latest: z.string().optional().describe('The artifact that it named when last asked.'),
  latestSince: z.string().optional(),
  artifact: z.string().optional().describe('The last artifact that was pulled and found good.'),
  digest: z.string().optional().describe("That artifact's content on the hub, which is released."),
  message: z.string().optional().describe("From that artifact's annotations."),
  pulledAt: z.string().optional().describe('When that content took the place of other content.'),
  failure: z
    .object({
      reason: z.enum(PULL_REASONS),
      message: z.string(),
      since: z.string(),
      generation: z.int().optional().describe('Of the spec that it was tried with.'),
    })
    .optional()
    .describe('Why the last attempt failed. Absent if it did not.'),
})
export type SourceStatus = z.infer<typeof sourceStatusSchema>
