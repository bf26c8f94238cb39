/** The parts of a pod that tell whether it serves, and if not, why. */
import * as z from 'zod'
import { findCondition } from './conditions.ts'
import { metadataSchema, parseTime } from './object.ts'

const containerStatusSchema = z.object({
  restartCount: z.number().optional(),
  state: z
    .object({
      waiting: z.object({ reason: z.string().optional() }).optional(),
      terminated: z
        .object({ reason: z.string().optional(), exitCode: z.number().optional() })
        .optional(),
    })
    .optional(),
})

/**
 * As much of a pod as tells who owns it and whether it serves. Like the other schemas that every
 * sweep runs, it is compiled as the module loads, the only time that workerd lets code be generated.
 */
export const podSchema = z.compile(
  z.object({
    metadata: metadataSchema,
    spec: z
      .object({
        nodeName: z.string().optional(),
        readinessGates: z.array(z.object({ conditionType: z.string() })).optional(),
      })
      .optional(),
    status: z
      .object({
        phase: z.string().optional(),
        reason: z.string().optional(),
        startTime: z.string().nullish(),
        conditions: z
          .array(
            z.object({
              type: z.string(),
              status: z.string(),
              reason: z.string().optional(),
              lastTransitionTime: z.string().nullish(),
            }),
          )
          .optional(),
        containerStatuses: z.array(containerStatusSchema).optional(),
        initContainerStatuses: z.array(containerStatusSchema).optional(),
      })
      .optional(),
  }),
)
export type Pod = z.infer<typeof podSchema>

/** The paths that {@link podSchema} reads, for a query's `keep`. */
export const POD_FIELDS = [
  'metadata',
  'spec.nodeName',
  'spec.readinessGates',
  'status.phase',
  'status.reason',
  'status.startTime',
  'status.conditions',
  ...['containerStatuses', 'initContainerStatuses'].flatMap((list) =>
    ['restartCount', 'state.waiting.reason', 'state.terminated'].map(
      (field) => `status.${list}.${field}`,
    ),
  ),
]

export function isFinished({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed'
}

export interface Readiness {
  ready: boolean
  /** When it last turned ready or unready. */
  since: number
  /** It has been ready at some time. */
  hasServed: boolean
  /** What shows that it is not merely on its way up. */
  fault?: string
}

const ON_ITS_WAY = new Set([undefined, 'ContainerCreating', 'PodInitializing'])
/** The kubelet's first report sets `startTime` and an unready condition, within this of each other. */
const FIRST_REPORT = 2000

export function readReadiness({ metadata, status }: Pod): Readiness {
  const condition = findCondition(status?.conditions, 'Ready')
  const startedAt = parseTime(status?.startTime ?? metadata.creationTimestamp) ?? 0
  const since = parseTime(condition?.lastTransitionTime) ?? startedAt
  if (status?.phase === 'Running' && condition?.status === 'True')
    return { ready: true, since, hasServed: true }
  // The condition moves only when its status does, so a later time means that it was once true.
  const hasServed = status?.phase !== 'Pending' && since > startedAt + FIRST_REPORT
  return {
    ready: false,
    since,
    hasServed,
    fault: findFault(status) ?? (hasServed ? 'no longer ready' : undefined),
  }
}

function findFault(status: Pod['status']): string | undefined {
  if (findCondition(status?.conditions, 'PodScheduled')?.reason === 'Unschedulable')
    return 'Unschedulable'
  for (const { state, restartCount } of [
    ...(status?.initContainerStatuses ?? []),
    ...(status?.containerStatuses ?? []),
  ]) {
    if (!ON_ITS_WAY.has(state?.waiting?.reason)) return state?.waiting?.reason
    if (state?.terminated?.exitCode) return state.terminated.reason ?? 'Error'
    if (restartCount && !state?.terminated) return 'restarting'
  }
  return undefined
}
