/**
 * A SandboxUpdateOps of either API group: its checked spec, and its place in its namespace's queue.
 */
import * as z from 'zod'
import {
  type Amount,
  annotationSettings,
  Failure,
  hasFinalizer,
  milliseconds,
  ownKindAnnotations,
  rejected,
  toleratedFailures,
} from '../../engine/contract/index.ts'
import { describeIssues } from '../../kube/errors.ts'
import { isNestedTooDeep, isRecord, type JsonObject, MAX_NESTING } from '../../kube/json.ts'
import { type KubeObject, type Metadata, parseTime, type Resource } from '../../kube/object.ts'
import { labelValue, type Selector } from '../../kube/selector.ts'
import { patchProblems } from '../../kube/strategic-merge.ts'
import { GROUP } from '../../protocol/names.ts'
import {
  FINALIZER,
  OUR_OPS,
  ourSpecSchema,
  type StoredOpSpec,
  type StoredOpStatus,
  statusSchema,
  upstreamSpecSchema,
} from './schema.ts'

/** A SandboxUpdateOps of either group. */
export interface Op {
  resource: Resource
  metadata: Metadata
  storedStatus: unknown
  status: StoredOpStatus
  spec: OpSpec | Failure
}

/** A spec that Headroom can run, in one shape for both groups, with the defaults filled in. */
export interface OpSpec {
  selector: Selector
  patch: JsonObject
  lifecycle: StoredOpSpec['lifecycle']
  type: 'Recreate' | 'CheckpointRestore'
  states: string[]
  paused: boolean
  maxUnavailable: Amount
  aborts: boolean
  maxFailures: number
  progressDeadline: number | undefined
}

export function parseOp(resource: Resource, object: KubeObject): Op {
  const status = statusSchema.safeParse(object.status).data ?? {}
  const { metadata } = object
  return {
    resource,
    metadata,
    storedStatus: object.status,
    status,
    spec: parseSpec(resource, object),
  }
}

export function isFinished({ status }: Op): boolean {
  return status.phase === 'Completed' || status.phase === 'Failed'
}

/** The finalizer goes on before the first write to a sandbox, so it also says that an op has begun. */
export function hasOurFinalizer({ metadata }: Op): boolean {
  return hasFinalizer(metadata, FINALIZER)
}

/**
 * The ops of a namespace that have work left, in the order that they run: oldest first. Timestamps
 * have whole seconds, so one that has begun keeps its turn. An invalid one that has not is no obstacle.
 */
export function queueOps(ops: readonly Op[]): Op[] {
  const hasBegun = (op: Op): boolean => hasOurFinalizer(op) || op.status.phase === 'Updating'
  const createdAt = (op: Op): number => parseTime(op.metadata.creationTimestamp) ?? Infinity
  return ops
    .filter((op) => !isFinished(op) && !op.metadata.deletionTimestamp)
    .filter((op) => hasBegun(op) || !(op.spec instanceof Failure))
    .sort(
      (a, b) =>
        Number(hasBegun(b)) - Number(hasBegun(a)) ||
        createdAt(a) - createdAt(b) ||
        (qualifiedName(a) < qualifiedName(b) ? -1 : 1),
    )
}

/** As kubectl takes it, since the two groups may each have an op of one name. */
export function qualifiedName({ resource, metadata }: Op): string {
  return `${resource.plural}.${resource.group}/${metadata.name}`
}

const name = z
  .string()
  .refine((text) => labelValue.safeParse(text).success, 'must fit a label: at most 63 characters')

const ours = z
  .object({ metadata: z.object({ name, annotations: ownKindAnnotations }), spec: ourSpecSchema })
  .transform(({ spec }) => spec)

const annotations = annotationSettings(
  'failure-policy',
  'max-failures',
  'progress-deadline-seconds',
).refine((settings) => settings['progress-deadline-seconds'] !== 0, {
  path: [`${GROUP}/progress-deadline-seconds`],
  message: 'must be at least 1',
})

const upstreams = z
  .object({ metadata: z.object({ name, annotations }), spec: upstreamSpecSchema })
  .transform(
    ({ metadata, spec }): StoredOpSpec => ({
      ...spec,
      updateStrategy: {
        ...spec.updateStrategy,
        failurePolicy: metadata.annotations['failure-policy'],
        maxFailures: metadata.annotations['max-failures'],
        progressDeadlineSeconds: metadata.annotations['progress-deadline-seconds'],
      },
    }),
  )

/** Does the work of upstream's webhook, which does not run for our group. */
function parseSpec(resource: Resource, object: KubeObject): OpSpec | Failure {
  if (isNestedTooDeep(object.spec))
    return rejected(`spec: is nested deeper than ${MAX_NESTING} levels`)
  const { data: spec, error } = (resource === OUR_OPS ? ours : upstreams).safeParse(object)
  if (error) return rejected(describeIssues(error))

  const strategy = spec.updateStrategy ?? {}
  const { type = 'Recreate', maxUnavailable = 1, failurePolicy = 'Continue' } = strategy
  const patch = withoutNullContainers(spec.patch ?? {})
  const [problem] = [
    ...patchProblems(patch, 'spec.patch'),
    ...misplacedFields(patch),
    ...(type === 'CheckpointRestore' ? imageChanges(patch) : []),
  ]
  if (problem) return rejected(problem.slice(0, 500))
  return {
    selector: spec.selector,
    patch,
    lifecycle: spec.lifecycle,
    type,
    states: spec.stateFilter?.states?.length ? spec.stateFilter.states : ['Running'],
    paused: spec.paused === true,
    maxUnavailable: Number.parseInt(String(maxUnavailable), 10) > 0 ? maxUnavailable : 1,
    aborts: failurePolicy === 'Abort',
    maxFailures: toleratedFailures(failurePolicy, strategy.maxFailures),
    progressDeadline: milliseconds(strategy.progressDeadlineSeconds),
  }
}

/** Go clients write `containers: null` for a patch that names none. It does not mean "remove them". */
function withoutNullContainers(patch: JsonObject): JsonObject {
  if (!isRecord(patch.spec) || patch.spec.containers !== null) return patch
  const { containers: _, ...spec } = patch.spec
  return { ...patch, spec }
}

function misplacedFields(patch: JsonObject): string[] {
  const stray = (field: string): string =>
    `spec.patch.${field}: is no field of a pod template, where the patch starts`
  return Object.entries(patch).flatMap(([field, value]) => {
    if (field.startsWith('$')) return []
    if (field !== 'metadata' && field !== 'spec') return [stray(field)]
    if (!isRecord(value)) return value === null ? [] : [`spec.patch.${field}: must be an object`]
    return 'template' in value ? [stray(`${field}.template`)] : []
  })
}

function imageChanges({ spec }: JsonObject): string[] {
  return ['containers', 'initContainers'].flatMap((field) => {
    const containers = isRecord(spec) ? spec[field] : undefined
    return Array.isArray(containers) && containers.some((container) => container?.image)
      ? [`spec.patch.spec.${field}: CheckpointRestore cannot change an image`]
      : []
  })
}
