/** The fields that health is judged on, and how they are read. */
import * as z from 'zod'

/** All that the built-in rules read. A health check may read any field. */
export const HEALTH_FIELDS = [
  'metadata',
  'status',
  'spec.replicas',
  'spec.type',
  'spec.clusterIP',
  'spec.paused',
  'spec.progressDeadlineSeconds',
  'spec.storageClassName',
  'spec.suspend',
  'spec.updateStrategy',
  'spec.volumeName',
]

/** Controllers write null for what they lack. */
export const text = z
  .string()
  .nullish()
  .transform((value) => value ?? undefined)

export function listOf<T extends z.ZodType>(
  item: T,
): z.ZodPipe<
  z.ZodOptional<z.ZodNullable<z.ZodArray<T>>>,
  z.ZodTransform<z.output<T>[], z.output<T>[] | null | undefined>
> {
  return z
    .array(item)
    .nullish()
    .transform((list) => list ?? [])
}

const generation = z.union([z.number(), z.string().regex(/^\d+$/).transform(Number)]).nullish()
const conditionSchema = z.object({
  type: z.string(),
  // Some controllers write a boolean.
  status: z.union([z.string(), z.boolean().transform((value) => (value ? 'True' : 'False'))]),
  reason: text,
  message: text,
  observedGeneration: generation,
})
export type Condition = z.infer<typeof conditionSchema>

/** What any kind may have. A custom resource's other fields are its own, whatever they are called. */
const commonSchema = z.object({
  observedGeneration: generation,
  conditions: listOf(conditionSchema),
})
export type CommonStatus = z.infer<typeof commonSchema>

export const customSchema = z.object({
  status: commonSchema.nullish().transform((status) => status ?? { conditions: [] }),
})

const count = z.number().optional()
export const builtInSchema = z.object({
  spec: z
    .object({
      replicas: z.number().default(1),
      type: text,
      clusterIP: text,
      paused: z.boolean().optional(),
      progressDeadlineSeconds: count,
      suspend: z.boolean().optional(),
      updateStrategy: z
        .object({
          type: text,
          rollingUpdate: z.object({ partition: z.unknown().optional() }).optional(),
        })
        .optional(),
    })
    .prefault({}),
  status: commonSchema
    .extend({
      replicas: count,
      readyReplicas: count,
      updatedReplicas: count,
      availableReplicas: count,
      currentReplicas: count,
      fullyLabeledReplicas: count,
      expectedUpdatedReplicas: count,
      currentRevision: text,
      updateRevision: text,
      desiredNumberScheduled: count,
      currentNumberScheduled: count,
      updatedNumberScheduled: count,
      numberAvailable: count,
      numberReady: count,
      phase: text,
    })
    .prefault({ conditions: [] }),
})
export type BuiltIn = z.infer<typeof builtInSchema>

/** The condition of this type, if it is true. */
export function findTrue(conditions: readonly Condition[], type: string): Condition | undefined {
  return conditions.find((condition) => condition.type === type && condition.status === 'True')
}

/** The `Ready` condition, if it is there and anything but true. */
export function findUnready(conditions: readonly Condition[]): Condition | undefined {
  return conditions.find(({ type, status }) => type === 'Ready' && status !== 'True')
}

export function describeCondition({ type, reason, message }: Condition): string {
  return [reason, message].filter(Boolean).join(': ') || type
}
