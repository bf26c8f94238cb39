/** Checks a CloneSet's spec, as Kruise's webhooks would if they ran, and fills in Kruise's defaults. */
import * as z from 'zod'
import {
  type Amount,
  annotationSettings,
  type Failure,
  milliseconds,
  rejected,
  toleratedFailures,
} from '../../engine/contract/index.ts'
import { describeIssues } from '../../kube/errors.ts'
import { isNestedTooDeep, MAX_NESTING } from '../../kube/json.ts'
import type { KubeObject, Resource } from '../../kube/object.ts'
import { formatSelector, matches } from '../../kube/selector.ts'
import { OUR_LABELS } from './pods.ts'
import { rollingFields, type StoredSpec, specSchema, V1ALPHA1 } from './schema.ts'

/** A spec in one shape for both API versions. */
export interface SetSpec extends StoredSpec {
  limits: {
    paused: boolean
    partition: Amount
    maxUnavailable: Amount
    maxSurge: Amount
    maxFailures: number
    progressDeadline: number | undefined
    deletionTimeout: number
  }
  /** Where this set has `maxUnavailable` and its like, which differs between the versions. */
  rollingPath: string
  /** An annotation says that no failure is tolerated, whatever their number is set to. */
  aborts: boolean
  /** The fields in use that Headroom cannot honour. */
  unsupported: string[]
}

/** Kruise's way of saying that there is no deadline. */
const NO_DEADLINE = 2 ** 31 - 1

const setSchema = z.compile(
  z.object({
    metadata: z.object({
      annotations: annotationSettings(
        'failure-policy',
        'max-failures',
        'progress-deadline-seconds',
        'deletion-timeout-seconds',
      ),
    }),
    spec: specSchema,
  }),
)

export function parseSpec(set: KubeObject, resource: Resource): SetSpec | Failure {
  if (isNestedTooDeep(set.spec))
    return rejected(`spec: is nested deeper than ${MAX_NESTING} levels`)
  const { data, error } = setSchema.safeParse(set)
  if (error) return rejected(describeIssues(error))
  const { spec, metadata } = data

  const { rollingUpdate, ...flat } = spec.updateStrategy ?? {}
  const {
    partition = 0,
    maxUnavailable = '20%',
    maxSurge = 0,
    paused = false,
  } = rollingUpdate ?? flat
  const settings = metadata.annotations
  const deadline = spec.progressDeadlineSeconds ?? settings['progress-deadline-seconds']
  const policy =
    settings['failure-policy'] ?? (settings['max-failures'] === undefined ? 'Abort' : 'Continue')
  const isFlat = !rollingUpdate && (resource === V1ALPHA1 || flatFields(spec).length > 0)
  const parsed: SetSpec = {
    ...spec,
    limits: {
      paused,
      partition,
      maxUnavailable,
      maxSurge,
      maxFailures: toleratedFailures(policy, settings['max-failures']),
      progressDeadline: deadline === NO_DEADLINE ? undefined : milliseconds(deadline),
      deletionTimeout: milliseconds(settings['deletion-timeout-seconds']) ?? 0,
    },
    rollingPath: isFlat ? 'spec.updateStrategy' : 'spec.updateStrategy.rollingUpdate',
    aborts: settings['failure-policy'] === 'Abort',
    unsupported: unsupportedFields(spec),
  }
  const problems = parsed.unsupported.length > 0 ? [] : contradictions(parsed, resource)
  return problems.length > 0 ? rejected(problems.join('; ')) : parsed
}

/** Those that are written where v1alpha1 has them. */
function flatFields({ updateStrategy = {} }: StoredSpec): string[] {
  return Object.keys(rollingFields).filter((field) => field in updateStrategy)
}

function unsupportedFields({
  updateStrategy = {},
  volumeClaimTemplates,
  lifecycle,
}: StoredSpec): string[] {
  const { type, rollingUpdate } = updateStrategy
  const rolling = rollingUpdate ?? updateStrategy
  const path = rollingUpdate ? 'spec.updateStrategy.rollingUpdate' : 'spec.updateStrategy'
  const isUsed = (field: object | undefined): boolean => Object.keys(field ?? {}).length > 0
  return [
    type?.startsWith('InPlace') && `in-place updates (spec.updateStrategy.type: ${type})`,
    rollingUpdate?.podUpdatePolicy?.startsWith('InPlace') &&
      `in-place updates (${path}.podUpdatePolicy: ${rollingUpdate.podUpdatePolicy})`,
    isUsed(volumeClaimTemplates) && 'spec.volumeClaimTemplates',
    isUsed(lifecycle) && 'spec.lifecycle',
    isUsed(rolling.priorityStrategy) && `${path}.priorityStrategy`,
    isUsed(rolling.scatterStrategy) && `${path}.scatterStrategy`,
  ].filter((field) => typeof field === 'string')
}

function contradictions(spec: SetSpec, resource: Resource): string[] {
  const { replicas, selector, template, updateStrategy = {}, scaleStrategy, limits } = spec
  const [flatField] = flatFields(spec)
  const isAlpha = resource === V1ALPHA1 || flatField !== undefined
  const isZero = (amount: Amount): boolean => Number.parseInt(String(amount), 10) === 0
  const doomed = scaleStrategy?.podsToDelete ?? []
  const selected = [
    ...Object.keys(selector.matchLabels ?? {}),
    ...(selector.matchExpressions ?? []).map(({ key }) => key),
  ]
  const reserved = selected.find((key) => OUR_LABELS.includes(key))
  return [
    reserved && `spec.selector: must not use ${reserved}, which is set on each pod`,
    formatSelector(selector) === '' && 'spec.selector: must not be empty',
    !matches(selector, template.metadata?.labels) &&
      'spec.selector: does not match spec.template.metadata.labels',
    (template.spec.restartPolicy || 'Always') !== 'Always' &&
      'spec.template.spec.restartPolicy: must be Always',
    template.spec.activeDeadlineSeconds != null &&
      'spec.template.spec.activeDeadlineSeconds: must not be set',
    new Set(doomed).size < doomed.length && 'spec.scaleStrategy.podsToDelete: names a pod twice',
    updateStrategy.rollingUpdate &&
      flatField &&
      `spec.updateStrategy.${flatField}: belongs under rollingUpdate`,
    replicas > 0 &&
      isZero(limits.maxUnavailable) &&
      isZero(limits.maxSurge) &&
      'spec.updateStrategy: maxUnavailable and maxSurge cannot both be 0',
    isAlpha &&
      (spec.progressDeadlineSeconds ?? Infinity) <= (spec.minReadySeconds ?? 0) &&
      'spec.progressDeadlineSeconds: must be greater than minReadySeconds',
  ].filter((problem) => typeof problem === 'string')
}
