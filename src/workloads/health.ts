/**
 * Whether an object is healthy, and if not, why. The rules follow kstatus, and docs/fleet-health.md
 * lists where they differ.
 */
import { findCondition } from '../kube/conditions.ts'
import { isRecord } from '../kube/json.ts'
import { type KubeObject, parseTime, type Resource } from '../kube/object.ts'
import { findCheck, type HealthCheck, runCheck } from './expressions.ts'
import { diagnosePod } from './pod-causes.ts'
import { REPLICA_RULES } from './replicas.ts'
import {
  type BuiltIn,
  builtInSchema,
  type CommonStatus,
  type Condition,
  customSchema,
  describeCondition,
  findTrue,
  findUnready,
} from './status.ts'
import { failed, progressing, type Trouble, unobserved, unreadable } from './trouble.ts'

export { HEALTH_FIELDS } from './status.ts'
export type { Trouble } from './trouble.ts'

/** With the value `ignore`, the object is healthy whatever its status says. */
const HEALTH_ANNOTATION = 'kube-headroom.dev/health'

/** How long a new pod may find no node before it has failed. kstatus allows the same. */
const SCHEDULING_GRACE_MS = 15_000

type Rule = (fields: BuiltIn, object: KubeObject, now: number) => Trouble | undefined

const OTHER_RULES: Record<string, Rule> = {
  '/Pod': judgePod,
  'batch/Job': judgeJob,
  '/Service': ({ spec }) =>
    spec.type === 'LoadBalancer' && !spec.clusterIP
      ? progressing('has no cluster IP yet')
      : undefined,
  '/PersistentVolumeClaim': ({ status }) =>
    status.phase === 'Bound' ? undefined : progressing('is not bound'),
  'apiextensions.k8s.io/CustomResourceDefinition': judgeDefinition,
}

/** Built-in kinds, by group, that have no status or none that bears on their health. */
const STATUSLESS = new Map(
  Object.entries({
    '': [
      'ConfigMap',
      'Endpoints',
      'LimitRange',
      'Namespace',
      'PodTemplate',
      'ResourceQuota',
      'Secret',
      'ServiceAccount',
    ],
    'admissionregistration.k8s.io': [
      'MutatingAdmissionPolicy',
      'MutatingAdmissionPolicyBinding',
      'MutatingWebhookConfiguration',
      'ValidatingAdmissionPolicyBinding',
      'ValidatingWebhookConfiguration',
    ],
    batch: ['CronJob'],
    'coordination.k8s.io': ['Lease'],
    'discovery.k8s.io': ['EndpointSlice'],
    'networking.k8s.io': ['IngressClass', 'NetworkPolicy'],
    'node.k8s.io': ['RuntimeClass'],
    'rbac.authorization.k8s.io': ['ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding'],
    'scheduling.k8s.io': ['PriorityClass'],
    'storage.k8s.io': ['CSIDriver', 'StorageClass', 'VolumeAttributesClass'],
  }),
)

/** Whether the kind serves from pods, so that its trouble can be `isDown`. */
export function isWorkload({ group, kind }: Resource): boolean {
  return `${group}/${kind}` in REPLICA_RULES || (group === '' && kind === 'Pod')
}

/** False if metadata is enough for {@link findTrouble}. A health check needs the whole object. */
export function needsStatus(resource: Resource, checks: readonly HealthCheck[] = []): boolean {
  const isStatusless = STATUSLESS.get(resource.group)?.includes(resource.kind)
  return !isStatusless || findCheck(resource, checks) !== undefined
}

/** A custom resource that says so may be serving, for all that we know of its kind. */
export function claimsToBeReady(object: KubeObject): boolean {
  const conditions = customSchema.safeParse(object).data?.status.conditions ?? []
  return findTrue(conditions, 'Ready') !== undefined
}

/** Undefined if the object is healthy on its present generation. One that cannot be read never is. */
export function findTrouble(
  resource: Resource,
  object: KubeObject,
  { now, checks = [] }: { now: number; checks?: readonly HealthCheck[] },
): Trouble | undefined {
  const { metadata } = object
  if (metadata.annotations?.[HEALTH_ANNOTATION] === 'ignore') return undefined
  if (metadata.deletionTimestamp) return progressing('is being deleted')
  const check = findCheck(resource, checks)
  const isSecret = resource.group === '' && resource.kind === 'Secret'
  if (check) return runCheck(check, object, { isSecret })
  if (!needsStatus(resource)) return undefined

  const type = `${resource.group}/${resource.kind}`
  const replicaRule = REPLICA_RULES[type]
  const otherRule = OTHER_RULES[type]
  if (!replicaRule && !otherRule) return judgeCustom(object)
  const { data, error } = builtInSchema.safeParse(object)
  if (error) return unreadable(error)
  // These kinds have a controller that always reports, so no report means that it has not looked.
  if (replicaRule && !data.status.observedGeneration && metadata.generation) return unobserved()
  return (
    judgeCommon(object, data.status) ??
    replicaRule?.(data, metadata) ??
    otherRule?.(data, object, now)
  )
}

/**
 * Whether a claim is unbound only because its class binds it when a pod first uses it. A claim that
 * comes without its status is taken to be Pending, unless its annotations say that it was bound.
 */
export function awaitsConsumer(claim: KubeObject, classes: readonly KubeObject[]): boolean {
  const annotations = claim.metadata.annotations ?? {}
  const spec = isRecord(claim.spec) ? claim.spec : {}
  const phase = (isRecord(claim.status) && claim.status.phase) || 'Pending'
  if (phase !== 'Pending' || claim.metadata.deletionTimestamp || spec.volumeName) return false
  if (annotations['pv.kubernetes.io/bind-completed']) return false
  if (annotations['volume.kubernetes.io/selected-node']) return false
  const className = annotations['volume.beta.kubernetes.io/storage-class'] ?? spec.storageClassName
  const storageClass = classes.find(({ metadata }) => metadata.name === className)
  return storageClass?.volumeBindingMode === 'WaitForFirstConsumer'
}

/** The rules for every kind: the status is of this generation, and neither stalled nor reconciling. */
function judgeCommon({ metadata }: KubeObject, status: CommonStatus): Trouble | undefined {
  const { conditions, observedGeneration } = status
  const observed = observedGeneration ?? findCondition(conditions, 'Ready')?.observedGeneration
  if (typeof observed === 'number' && observed !== (metadata.generation ?? observed))
    return unobserved()
  const abnormal = conditions.find(
    ({ type, status }) => status === 'True' && (type === 'Stalled' || type === 'Reconciling'),
  )
  if (!abnormal) return undefined
  return abnormal.type === 'Stalled' ? failed(describeCondition(abnormal)) : unready(abnormal)
}

function judgeCustom(object: KubeObject): Trouble | undefined {
  const { data, error } = customSchema.safeParse(object)
  if (error) return unreadable(error)
  const denial = findUnready(data.status.conditions)
  return judgeCommon(object, data.status) ?? (denial && unready(denial))
}

function judgePod({ status }: BuiltIn, pod: KubeObject, now: number): Trouble | undefined {
  const { phase, conditions } = status
  if (phase === 'Succeeded') return undefined
  if (phase === 'Running' && findTrue(conditions, 'Ready')) return undefined
  // A pod whose node is out of reach may still be serving.
  if (phase !== 'Pending' && phase !== 'Running' && phase !== 'Failed')
    return progressing(phase ? `is in the phase ${phase}` : 'has no phase yet')

  const diagnosis = diagnosePod(pod)
  const age = now - (parseTime(pod.metadata.creationTimestamp) ?? Number.NEGATIVE_INFINITY)
  const hasFailed =
    phase === 'Failed' ||
    (phase === 'Running' && diagnosis?.isBackingOff) ||
    (diagnosis?.kind === 'Unschedulable' && age >= SCHEDULING_GRACE_MS)
  const message = diagnosis?.message ?? 'is not ready'
  return { state: hasFailed ? 'Failed' : 'Progressing', message, isDown: true }
}

function judgeJob({ spec, status: { conditions } }: BuiltIn): Trouble | undefined {
  const failure = findTrue(conditions, 'Failed')
  if (failure) return failed(describeCondition(failure))
  const isSuspended = spec.suspend && findTrue(conditions, 'Suspended')
  return isSuspended || findTrue(conditions, 'Complete')
    ? undefined
    : progressing('has not completed')
}

function judgeDefinition({ status: { conditions } }: BuiltIn): Trouble | undefined {
  const refusal = conditions.find(
    ({ type, status, reason }) =>
      status === 'False' &&
      (type === 'NamesAccepted' || (type === 'Established' && reason !== 'Installing')),
  )
  if (refusal) return failed(describeCondition(refusal))
  return findTrue(conditions, 'Established') ? undefined : progressing('is not established')
}

function unready(condition: Condition): Trouble {
  return progressing(`is not ready: ${describeCondition(condition)}`)
}
