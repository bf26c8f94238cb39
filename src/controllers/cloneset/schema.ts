/** The CloneSet kind in both of its API versions. */
import * as z from 'zod'
import { amount, count } from '../../engine/contract/index.ts'
import { conditionSchema } from '../../kube/conditions.ts'
import { type Resource, strings } from '../../kube/object.ts'
import { labelsSchema, selectorSchema } from '../../kube/selector.ts'

const version = (name: string): Resource => ({
  group: 'apps.kruise.io',
  version: name,
  kind: 'CloneSet',
  plural: 'clonesets',
  namespaced: true,
})
export const V1ALPHA1 = version('v1alpha1')
export const V1BETA1 = version('v1beta1')

const MAX_REPLICAS = 50_000

const anyObject = z.looseObject({})

/** The API server checks the rest when a pod is created, and a refusal is shown with its reason. */
export const templateSchema = z.looseObject({
  metadata: z
    .looseObject({
      labels: labelsSchema.nullish(),
      annotations: strings.nullish(),
      finalizers: z.array(z.string()).nullish(),
    })
    .optional(),
  spec: z.looseObject({
    containers: z
      .array(z.looseObject({ name: z.string().min(1), image: z.string().min(1) }))
      .min(1),
  }),
})
export type Template = z.infer<typeof templateSchema>

/** In v1alpha1 these are fields of `updateStrategy`, and in v1beta1 of its `rollingUpdate`. */
export const rollingFields = {
  partition: amount.optional().describe('How many pods stay on older revisions. Default 0.'),
  maxUnavailable: amount
    .optional()
    .describe('How far below replicas the available pods may fall. Default 20%.'),
  maxSurge: amount.optional().describe('How far above replicas the pods may rise. Default 0.'),
  paused: z.boolean().optional().describe('Keeps capacity and updates nothing.'),
  inPlaceUpdateStrategy: anyObject.optional().describe('Has no effect, as pods are replaced.'),
  priorityStrategy: anyObject.optional().describe('Not supported.'),
  scatterStrategy: z.array(anyObject).optional().describe('Not supported.'),
}

/**
 * Both versions' fields in one schema. Kruise's CRDs prune those of the other version, and our
 * stand-in, which has no conversion webhook, serves both versions without losing either's.
 */
export const specSchema = z.object({
  replicas: count.max(MAX_REPLICAS).default(1),
  selector: selectorSchema,
  template: templateSchema.meta({ opaque: true }),
  minReadySeconds: count.optional().describe('How long a pod must be ready to count as available.'),
  progressDeadlineSeconds: count.optional().describe('How long a new pod has to turn ready.'),
  revisionHistoryLimit: count.optional().describe('How many unused revisions to keep. Default 10.'),
  scaleStrategy: z
    .object({
      podsToDelete: z.array(z.string()).optional().describe('Pods to delete, within the budget.'),
      maxUnavailable: amount.optional().describe('How many pods may be starting at once.'),
      disablePVCReuse: z.boolean().optional(),
      enablePVCReuse: z.boolean().optional(),
      excludePreparingDelete: z.boolean().optional(),
    })
    .optional(),
  updateStrategy: z
    .object({
      type: z
        .enum(['', 'ReCreate', 'RollingUpdate', 'OnDelete', 'InPlaceIfPossible', 'InPlaceOnly'])
        .optional(),
      ...rollingFields,
      rollingUpdate: z
        .object({
          podUpdatePolicy: z.enum(['', 'ReCreate', 'InPlaceIfPossible', 'InPlaceOnly']).optional(),
          ...rollingFields,
        })
        .optional(),
    })
    .optional(),
  volumeClaimTemplates: z.array(anyObject).optional().describe('Not supported.'),
  lifecycle: anyObject.optional().describe('Not supported.'),
})
export type StoredSpec = z.infer<typeof specSchema>

export const statusSchema = z
  .object({
    observedGeneration: z.int(),
    replicas: z.int(),
    readyReplicas: z.int(),
    availableReplicas: z.int(),
    updatedReplicas: z.int(),
    updatedReadyReplicas: z.int(),
    updatedAvailableReplicas: z.int(),
    expectedUpdatedReplicas: z.int(),
    currentRevision: z.string(),
    updateRevision: z.string(),
    collisionCount: z.int32(),
    labelSelector: z.string(),
    conditions: z.array(conditionSchema),
  })
  .partial()
export type StoredStatus = z.infer<typeof statusSchema>
