/**
 * The SandboxUpdateOps kind in upstream's group and in ours, and the parts of a Sandbox that it
 * reads.
 */
import * as z from 'zod'
import { amount, count, failurePolicy } from '../../engine/contract/index.ts'
import { conditionSchema } from '../../kube/conditions.ts'
import type { JsonObject } from '../../kube/json.ts'
import type { Resource } from '../../kube/object.ts'
import { selectorSchema } from '../../kube/selector.ts'
import { GROUP } from '../../protocol/names.ts'

export const UPSTREAM = 'agents.kruise.io'

const kindIn = (group: string, kind: string, plural: string): Resource => ({
  group,
  version: 'v1alpha1',
  kind,
  plural,
  namespaced: true,
})
export const SANDBOXES = kindIn(UPSTREAM, 'Sandbox', 'sandboxes')
export const UPSTREAM_OPS = kindIn(UPSTREAM, 'SandboxUpdateOps', 'sandboxupdateops')
export const OUR_OPS: Resource = { ...UPSTREAM_OPS, group: GROUP }

export const FINALIZER = `${GROUP}/sandbox-update`
export const UPSTREAM_FINALIZER = `${UPSTREAM}/sandboxupdateops-protection`

const hook = z.object({
  exec: z.object({ command: z.array(z.string()).min(1) }),
  timeoutSeconds: count.default(60),
})

const type = z.enum(['Recreate', 'CheckpointRestore']).optional().describe('Default Recreate.')
const IN_FLIGHT = 'How many sandboxes are upgraded at once. Failed ones do not count. Default 1.'

const sharedFields = {
  selector: selectorSchema.describe('The sandboxes to upgrade. An empty selector picks them all.'),
  patch: z
    .looseObject({})
    .meta({ opaque: true })
    .optional()
    .describe("A strategic merge patch of each sandbox's pod template."),
  lifecycle: z
    .object({ preUpgrade: hook.optional(), postUpgrade: hook.optional() })
    .optional()
    .describe('Commands to run in each sandbox, before and after its pod is replaced.'),
  paused: z.boolean().optional().describe('Starts no further upgrade.'),
  stateFilter: z
    .object({ states: z.array(z.enum(['Running', 'Paused'])).optional() })
    .optional()
    .describe('The phases in which a sandbox is upgraded. Default Running.'),
}

/** Upstream accepts a negative limit, and reads it as 1. */
const signedAmount = z
  .union([z.int(), z.string().regex(/^-?\d{1,6}%$/)], {
    error: 'must be a whole number or a whole percentage, such as 2 or "25%"',
  })
  .meta({ 'x-kubernetes-int-or-string': true }) as typeof amount

export const upstreamSpecSchema = z.object({
  ...sharedFields,
  updateStrategy: z
    .object({ type, maxUnavailable: signedAmount.optional().describe(IN_FLIGHT) })
    .optional(),
})

/** What upstream's webhook enforces. An op is one change, and its counts are about that change. */
const immutable = (field: string): JsonObject => ({
  rule: `has(self.${field}) ? has(oldSelf.${field}) && self.${field} == oldSelf.${field} : !has(oldSelf.${field})`,
  message: `${field} cannot be changed; create another op`,
})

export const ourSpecSchema = z
  .object({
    ...sharedFields,
    updateStrategy: z
      .object({
        type,
        maxUnavailable: amount.optional().describe(IN_FLIGHT),
        failurePolicy: failurePolicy
          .optional()
          .describe('Abort starts no upgrade after the first failure. Default Continue.'),
        maxFailures: count.optional().describe('One failure more stops the op. Default: no limit.'),
        progressDeadlineSeconds: count
          .min(1)
          .optional()
          .describe('An upgrade that takes longer counts as failed. Default: no deadline.'),
      })
      .optional(),
  })
  .meta({ 'x-kubernetes-validations': ['selector', 'patch', 'lifecycle'].map(immutable) })
export type StoredOpSpec = z.infer<typeof ourSpecSchema>

export const statusSchema = z
  .object({
    phase: z.string(),
    observedGeneration: z.int(),
    replicas: z.int(),
    updatedReplicas: z.int(),
    updatingReplicas: z.int(),
    failedReplicas: z.int(),
    conditions: z.array(conditionSchema),
  })
  .partial()
export type StoredOpStatus = z.infer<typeof statusSchema>

/** The parts of a Sandbox that an op reads. The rest is kept as it is. */
export const sandboxSpecSchema = z.looseObject({
  template: z.looseObject({}).nullish().meta({ opaque: true }),
  paused: z.boolean().optional(),
})

export const sandboxStatusSchema = z.looseObject({
  phase: z.string().optional(),
  observedGeneration: z.int().optional(),
  podInfo: z.looseObject({ podUID: z.string().optional() }).optional(),
  conditions: z.array(conditionSchema).optional(),
})
