/** The kinds that run pods, and the kinds that hold their revisions. Defaults are the API server's. */
import * as z from 'zod'
import { selectorSchema } from '../../kube/selector.ts'
import { amount, conditions, count, metadata, text, time } from './basics.ts'
import { templateSchema as template } from './pod.ts'

const optionalCount = z.number().optional()
const strategy = z
  .object({
    type: text,
    rollingUpdate: z
      .object({ maxUnavailable: amount, maxSurge: amount, partition: optionalCount })
      .optional(),
  })
  .default({ type: undefined })
const common = { selector: selectorSchema.optional(), template, minReadySeconds: count }
const replicas = z.number().default(1)
const replicaStatus = z.object({
  observedGeneration: optionalCount,
  replicas: count,
  updatedReplicas: count,
  readyReplicas: count,
  availableReplicas: count,
  conditions,
})

export const deploymentSchema = z.object({
  metadata,
  spec: z.object({
    ...common,
    replicas,
    strategy,
    paused: z.boolean().default(false),
    progressDeadlineSeconds: z.number().default(600),
  }),
  status: replicaStatus.prefault({}),
})
export type Deployment = z.infer<typeof deploymentSchema>

export const replicaSetSchema = z.object({
  metadata,
  spec: z.object({ template, replicas }),
  status: replicaStatus.prefault({}),
})
export type ReplicaSet = z.infer<typeof replicaSetSchema>

export const statefulSetSchema = z.object({
  metadata,
  spec: z.object({
    ...common,
    replicas,
    updateStrategy: strategy,
    podManagementPolicy: text,
    ordinals: z.object({ start: count }).prefault({}),
  }),
  status: replicaStatus.extend({ currentRevision: text, updateRevision: text }).prefault({}),
})
export type StatefulSet = z.infer<typeof statefulSetSchema>

export const daemonSetSchema = z.object({
  metadata,
  spec: z.object({ ...common, updateStrategy: strategy }),
  status: z
    .object({
      observedGeneration: optionalCount,
      desiredNumberScheduled: count,
      currentNumberScheduled: count,
      updatedNumberScheduled: count,
      numberAvailable: count,
    })
    .prefault({}),
})
export type DaemonSet = z.infer<typeof daemonSetSchema>

/** Other controllers keep other things in a ControllerRevision's `data`. */
export const revisionSchema = z.object({
  metadata,
  revision: count,
  data: z
    .object({ spec: z.object({ template }) })
    .optional()
    .catch(undefined),
})

export const jobSchema = z.object({
  metadata,
  spec: z.object({
    selector: selectorSchema.optional(),
    template,
    completions: optionalCount,
    parallelism: z.number().default(1),
    backoffLimit: z.number().default(6),
    activeDeadlineSeconds: optionalCount,
    suspend: z.boolean().default(false),
    manualSelector: z.boolean().default(false),
    managedBy: text,
  }),
  status: z
    .object({ active: count, succeeded: count, failed: count, startTime: time, conditions })
    .prefault({}),
})
export type Job = z.infer<typeof jobSchema>
