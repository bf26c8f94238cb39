/** Whether an object is healthy, and if not, why. It follows kstatus. */
import * as z from 'zod'
import { findCondition } from '../kube/conditions.ts'
import { describeIssues } from '../kube/errors.ts'
import type { KubeObject, Resource } from '../kube/object.ts'

/** Why an object is not healthy. `Down` needs evidence that nothing of it serves. */
export interface Trouble {
  state: 'Progressing' | 'Down' | 'Failed'
  message: string
}

/** All that the rules below read. */
export const HEALTH_FIELDS = [
  'metadata',
  'status',
  'spec.replicas',
  'spec.type',
  'spec.paused',
  'spec.suspend',
  'spec.updateStrategy',
]

/** Controllers write null for what they lack, and some write a condition's status as a boolean. */
const text = z
  .string()
  .nullish()
  .transform((value) => value ?? undefined)
const generation = z.union([z.number(), z.string().regex(/^\d+$/).transform(Number)]).nullish()
const conditionSchema = z.object({
  type: z.string(),
  status: z.union([z.string(), z.boolean().transform((value) => (value ? 'True' : 'False'))]),
  reason: text,
  message: text,
  observedGeneration: generation,
})
type Condition = z.infer<typeof conditionSchema>

/** What any kind may have. A custom resource's other fields are its own, whatever they are called. */
const commonSchema = z.object({
  observedGeneration: generation,
  conditions: z
    .array(conditionSchema)
    .nullish()
    .transform((list) => list ?? []),
})

const tally = z.number().default(0)
const builtInSchema = z.object({
  spec: z
    .object({
      replicas: z.number().default(1),
      type: text,
      paused: z.boolean().optional(),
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
      replicas: tally,
      readyReplicas: tally,
      updatedReplicas: tally,
      availableReplicas: tally,
      expectedUpdatedReplicas: z.number().optional(),
      desiredNumberScheduled: tally,
      updatedNumberScheduled: tally,
      numberAvailable: tally,
      numberReady: tally,
      phase: text,
      loadBalancer: z.object({ ingress: z.array(z.unknown()).default([]) }).prefault({}),
    })
    .prefault({}),
})
const customSchema = z.object({ status: commonSchema.nullish() })
type WorkloadSpec = z.infer<typeof builtInSchema>['spec']
type WorkloadStatus = z.infer<typeof builtInSchema>['status']
type Check = (status: WorkloadStatus, spec: WorkloadSpec) => Trouble | undefined

/** These have a controller that always reports, so no report means that it has not looked yet. */
const WORKLOADS: Record<string, Check> = {
  'apps/Deployment': (status, { replicas, paused }) => {
    const progress = findCondition(status.conditions, 'Progressing')
    const trouble = pods(status, replicas, replicas)
    if (!trouble) return undefined
    if (paused)
      return {
        ...trouble,
        message: `${trouble.message}, and is paused; kubectl rollout resume lets it go on`,
      }
    const refusal = holding(status.conditions, 'ReplicaFailure')
    if (refusal) return { ...trouble, message: `${trouble.message}: ${describeCondition(refusal)}` }
    const isOverdue = progress?.reason === 'ProgressDeadlineExceeded'
    return isOverdue && trouble.state !== 'Down' ? failed(progress) : trouble
  },
  'apps/StatefulSet': (status, { replicas, updateStrategy }) => {
    const held = Number(updateStrategy?.rollingUpdate?.partition ?? 0)
    return pods(status, replicas, updateStrategy?.type === 'OnDelete' ? 0 : replicas - held)
  },
  'apps/DaemonSet': (status, { updateStrategy }) => {
    const wanted = status.desiredNumberScheduled
    const counts = {
      replicas: wanted,
      readyReplicas: status.numberReady,
      updatedReplicas: status.updatedNumberScheduled,
      availableReplicas: status.numberAvailable,
    }
    return pods(counts, wanted, updateStrategy?.type === 'OnDelete' ? 0 : wanted)
  },
  'apps.kruise.io/CloneSet': (status, { replicas, updateStrategy }) => {
    const expected = status.expectedUpdatedReplicas ?? replicas
    return pods(status, replicas, updateStrategy?.type === 'OnDelete' ? 0 : expected)
  },
}

const OTHERS: Record<string, Check> = {
  'batch/Job': ({ conditions }, { suspend }) => {
    const failure = holding(conditions, 'Failed')
    if (failure) return failed(failure)
    return suspend || holding(conditions, 'Complete') ? undefined : waiting('has not completed')
  },
  '/Service': ({ loadBalancer }, { type }) =>
    type === 'LoadBalancer' && loadBalancer.ingress.length === 0
      ? waiting('has no load balancer yet')
      : undefined,
  '/PersistentVolumeClaim': ({ phase }) =>
    phase === 'Bound' ? undefined : waiting('is not bound'),
  'apiextensions.k8s.io/CustomResourceDefinition': ({ conditions }) =>
    holding(conditions, 'Established') ? undefined : waiting('is not established'),
}

export function isWorkload({ group, kind }: Resource): boolean {
  return `${group}/${kind}` in WORKLOADS
}

/** A custom resource that says so may be serving, for all that we know of its kind. */
export function claimsToBeReady(object: KubeObject): boolean {
  return (
    holding(customSchema.safeParse(object).data?.status?.conditions ?? [], 'Ready') !== undefined
  )
}

/** Undefined if the object is healthy on its present generation. One that cannot be read never is. */
export function findTrouble({ group, kind }: Resource, object: KubeObject): Trouble | undefined {
  if (object.metadata.deletionTimestamp) return waiting('is being deleted')
  const check = WORKLOADS[`${group}/${kind}`] ?? OTHERS[`${group}/${kind}`]
  if (!check) {
    const { data, error } = customSchema.safeParse(object)
    if (error) return unreadable(error)
    return (
      findLag(object, data.status ?? { conditions: [] }, false) ??
      byConditions(data.status?.conditions ?? [])
    )
  }
  const { data, error } = builtInSchema.safeParse(object)
  if (error) return unreadable(error)
  return (
    findLag(object, data.status, `${group}/${kind}` in WORKLOADS) ?? check(data.status, data.spec)
  )
}

function findLag(
  { metadata }: KubeObject,
  status: z.infer<typeof commonSchema>,
  alwaysReports: boolean,
): Trouble | undefined {
  const observed =
    status.observedGeneration ??
    findCondition(status.conditions, 'Ready')?.observedGeneration ??
    (alwaysReports ? 0 : Infinity)
  return observed < (metadata.generation ?? 0)
    ? waiting('has not been seen by its controller yet')
    : undefined
}

function unreadable(error: z.ZodError): Trouble {
  return waiting(`cannot be judged: ${describeIssues(error)}`)
}

function byConditions(conditions: Condition[]): Trouble | undefined {
  const stalled = holding(conditions, 'Stalled')
  if (stalled) return failed(stalled)
  const unready =
    holding(conditions, 'Reconciling') ??
    conditions.find(({ type, status }) => type === 'Ready' && status !== 'True')
  return unready ? waiting(`is not ready: ${describeCondition(unready)}`) : undefined
}

/** Old pods count as available too, so the old ones must be gone before that count means anything. */
function pods(
  counts: Pick<
    WorkloadStatus,
    'replicas' | 'readyReplicas' | 'updatedReplicas' | 'availableReplicas'
  >,
  wanted: number,
  toUpdate: number,
): Trouble | undefined {
  const { replicas, readyReplicas, updatedReplicas, availableReplicas } = counts
  if (wanted > 0 && readyReplicas + availableReplicas === 0)
    return { state: 'Down', message: 'has no ready pod' }
  if (updatedReplicas < toUpdate)
    return waiting(`has ${updatedReplicas} of ${toUpdate} pods updated`)
  if (replicas > wanted)
    return waiting(
      availableReplicas < replicas
        ? 'has new pods that are not available, and still serves from old ones'
        : 'still has old pods',
    )
  if (availableReplicas >= wanted) return undefined
  return waiting(`has ${availableReplicas} of ${wanted} pods available`)
}

function holding(conditions: Condition[], type: string): Condition | undefined {
  return conditions.find((condition) => condition.type === type && condition.status === 'True')
}

function waiting(message: string): Trouble {
  return { state: 'Progressing', message }
}

function failed(condition: Condition): Trouble {
  return { state: 'Failed', message: `has failed: ${describeCondition(condition)}` }
}

function describeCondition({ type, reason, message }: Condition): string {
  return [reason, message].filter(Boolean).join(': ') || type
}
