/** What a pod meets in its cluster: nodes, disruption budgets, storage, quotas, and the events that tell of it. */
import * as z from 'zod'
import { strings } from '../../kube/object.ts'
import { selectorSchema } from '../../kube/selector.ts'
import { amount, conditions, count, listOf, metadata, quantities, text, time } from './basics.ts'

export const nodeSchema = z.object({
  metadata,
  spec: z
    .object({
      unschedulable: z.boolean().default(false),
      taints: listOf(
        z.object({ key: z.string(), value: text, effect: z.string(), timeAdded: time }),
      ),
    })
    .prefault({}),
  status: z.object({ allocatable: quantities, conditions }).prefault({}),
})
export type Node = z.infer<typeof nodeSchema>
export type Taint = Node['spec']['taints'][number]

export const budgetSchema = z.object({
  metadata,
  spec: z.object({
    /** Without one it selects no pod, and with an empty one, all. */
    selector: selectorSchema.nullish(),
    minAvailable: amount,
    maxUnavailable: amount,
    unhealthyPodEvictionPolicy: text,
  }),
  status: z
    .object({
      observedGeneration: z.number().optional(),
      expectedPods: count,
      currentHealthy: count,
      disruptionsAllowed: count,
      conditions,
    })
    .prefault({}),
})
export type Budget = z.infer<typeof budgetSchema>

const storage = { storageClassName: z.string().nullish(), accessModes: listOf(z.string()) }
const phase = z.object({ phase: text }).prefault({})

export const claimSchema = z.object({
  metadata,
  spec: z.object({
    ...storage,
    volumeName: text,
    resources: z.object({ requests: quantities }).prefault({}),
  }),
  status: phase,
})
export type Claim = z.infer<typeof claimSchema>

export const volumeSchema = z.object({
  metadata,
  spec: z.object({ ...storage, capacity: quantities }),
  status: phase,
})

export const storageClassSchema = z.object({
  metadata,
  provisioner: z.string(),
  parameters: strings.optional(),
  reclaimPolicy: text,
  volumeBindingMode: text,
})
export type StorageClass = z.infer<typeof storageClassSchema>

export const quotaSchema = z.object({
  metadata,
  status: z.object({ hard: quantities, used: quantities }).prefault({}),
})

export const eventSchema = z
  .object({
    metadata,
    involvedObject: z.object({ kind: text, name: text, uid: text, fieldPath: text }),
    type: text,
    reason: text,
    message: text,
    series: z.object({ lastObservedTime: time }).nullish(),
    lastTimestamp: time,
    eventTime: time,
  })
  .transform(({ series, lastTimestamp, eventTime, message = '', ...event }) => ({
    ...event,
    message: message.replace(/^\(combined from similar events\): /, ''),
    seenAt: series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? event.metadata.createdAt,
  }))
export type Event = z.infer<typeof eventSchema>
