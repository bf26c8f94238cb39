/** A SandboxUpdateOps of either API group, with its spec checked. */
import * as z from 'zod'
import {
  type Amount,
  annotationSettings,
  Failure,
  milliseconds,
  ownKindAnnotations,
  rejected,
  toleratedFailures,
} from '../../engine/contract/index.ts'
import { describeIssues, shorten } from '../../kube/errors.ts'
import { isNestedTooDeep, isRecord, type JsonObject, MAX_NESTING } from '../../kube/json.ts'
import type { KubeObject, Metadata, Resource } from '../../kube/object.ts'
import { findTypeProblems } from '../../kube/pod-types.ts'
import { labelValue, type Selector } from '../../kube/selector.ts'
import { patchProblems } from '../../kube/strategic-merge.ts'
import { GROUP } from '../../protocol/names.ts'
import {
  OUR_OPS,
  ourSpecSchema,
  type StoredOpSpec,
  type StoredOpStatus,
  statusSchema,
  upstreamSpecSchema,
} from './schema.ts'
import { TRIED, type Tried } from './tried.ts'

/** A SandboxUpdateOps of either group. */
export interface Op {
  resource: Resource
  metadata: Metadata
  storedStatus: unknown
  status: StoredOpStatus
  spec: OpSpec | Failure
  /** What is wrong with its spec is in a field that cannot be edited. */
  isBeyondRepair: boolean
  /** Absent until it has taken its turn. */
  tried: Tried | Failure | undefined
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
  const spec = parseSpec(resource, object)
  const isInvalid = 'problem' in spec
  const tried = TRIED.read(metadata)
  return {
    resource,
    metadata,
    storedStatus: object.status,
    status,
    spec: isInvalid ? rejected(spec.problem) : spec,
    isBeyondRepair: isInvalid && !spec.isEditable,
    tried: tried instanceof Failure || tried?.uid === metadata.uid ? tried : undefined,
  }
}

export function isFinished({ status }: Op): boolean {
  return status.phase === 'Completed' || status.phase === 'Failed'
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

const IMMUTABLE = new Set<unknown>(['name', 'selector', 'patch', 'lifecycle'])

/** Does the work of upstream's webhook, which does not run for our group. */
function parseSpec(
  resource: Resource,
  object: KubeObject,
): OpSpec | { problem: string; isEditable: boolean } {
  if (isNestedTooDeep(object.spec))
    return { problem: `spec: is nested deeper than ${MAX_NESTING} levels`, isEditable: false }
  const { data: spec, error } = (resource === OUR_OPS ? ours : upstreams).safeParse(object)
  if (error) {
    const isEditable = !error.issues.some(({ path }) => IMMUTABLE.has(path[1]))
    return { problem: describeIssues(error), isEditable }
  }

  const strategy = spec.updateStrategy ?? {}
  const { type = 'Recreate', maxUnavailable = 1, failurePolicy = 'Continue' } = strategy
  const patch = withoutNullContainers(spec.patch ?? {})
  const [problem] = [
    ...patchProblems(patch, 'spec.patch'),
    ...misplacedFields(patch),
    ...findTypeProblems(patch, 'spec.patch'),
  ]
  if (problem) return { problem: shorten(problem, 500), isEditable: false }
  const [conflict] = type === 'CheckpointRestore' ? imageChanges(patch) : []
  if (conflict) return { problem: conflict, isEditable: true }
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
