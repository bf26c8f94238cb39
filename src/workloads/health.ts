/** Whether an object is healthy, and if not, why. It follows kstatus. */
import * as z from 'zod'
import { type Condition, conditionSchema, findCondition } from '../kube/conditions.ts'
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
  'spec.suspend',
  'spec.updateStrategy',
]

const tally = z.number().catch(0)
const specSchema = z.object({
  replicas: z.number().catch(1),
  type: z.string().catch(''),
  suspend: z.boolean().catch(false),
  updateStrategy: z
    .object({
      type: z.string().catch(''),
      rollingUpdate: z.object({ partition: tally }).catch({ partition: 0 }),
    })
    .optional()
    .catch(undefined),
})
const statusSchema = z.object({
  observedGeneration: z.number().optional().catch(undefined),
  conditions: z.array(conditionSchema).catch([]),
  replicas: tally,
  readyReplicas: tally,
  updatedReplicas: tally,
  availableReplicas: tally,
  expectedUpdatedReplicas: z.number().optional().catch(undefined),
  desiredNumberScheduled: tally,
  updatedNumberScheduled: tally,
  numberAvailable: tally,
  numberReady: tally,
  phase: z.string().catch(''),
  loadBalancer: z.object({ ingress: z.array(z.unknown()) }).catch({ ingress: [] }),
})
type WorkloadSpec = z.infer<typeof specSchema>
type WorkloadStatus = z.infer<typeof statusSchema>
type Check = (status: WorkloadStatus, spec: WorkloadSpec) => Trouble | undefined

/** These have a controller that always reports, so no report means that it has not looked yet. */
const WORKLOADS: Record<string, Check> = {
  'apps/Deployment': (status, { replicas }) => {
    const progress = findCondition(status.conditions, 'Progressing')
    const trouble = pods(status, replicas, replicas)
    if (!trouble) return undefined
    const refusal = holding(status.conditions, 'ReplicaFailure')
    if (refusal) return { ...trouble, message: `${trouble.message}: ${describeCondition(refusal)}` }
    const isOverdue = progress?.reason === 'ProgressDeadlineExceeded'
    return isOverdue && trouble.state !== 'Down' ? failed(progress) : trouble
  },
  'apps/StatefulSet': (status, { replicas, updateStrategy }) => {
    const held = updateStrategy?.rollingUpdate.partition ?? 0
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

/** Follows kstatus. Undefined if the object is healthy on its present generation. */
export function findTrouble({ group, kind }: Resource, object: KubeObject): Trouble | undefined {
  const { deletionTimestamp, generation } = object.metadata
  if (deletionTimestamp) return waiting('is being deleted')
  const status = statusSchema.safeParse(object.status).data ?? statusSchema.parse({})
  const spec = specSchema.safeParse(object.spec).data ?? specSchema.parse({})
  const workload = WORKLOADS[`${group}/${kind}`]
  const observed =
    status.observedGeneration ??
    findCondition(status.conditions, 'Ready')?.observedGeneration ??
    (workload ? 0 : Infinity)
  if (observed < (generation ?? 0)) return waiting('has not been seen by its controller yet')
  return (workload ?? OTHERS[`${group}/${kind}`] ?? byConditions)(status, spec)
}

function byConditions({ conditions }: WorkloadStatus): Trouble | undefined {
  const stalled = holding(conditions, 'Stalled')
  if (stalled) return failed(stalled)
  const ready = findCondition(conditions, 'Ready')
  const unready = holding(conditions, 'Reconciling') ?? (ready?.status !== 'True' && ready)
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
