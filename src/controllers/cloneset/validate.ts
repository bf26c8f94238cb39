import * as z from 'zod'
import type { Amount } from '../../budget/index.ts'
import {
  annotationSettings,
  milliseconds,
  toleratedFailures,
} from '../../engine/contract/settings.ts'
import { describeIssues } from '../../kube/errors.ts'
import { isNestedTooDeep, MAX_NESTING } from '../../kube/json.ts'
import type { KubeObject, Resource } from '../../kube/object.ts'
import { formatSelector, matches } from '../../kube/selector.ts'
import { OUR_LABELS } from './pods.ts'
import { rollingFields, type Spec, specSchema, V1ALPHA1 } from './schema.ts'

/** A CloneSet that Headroom can run, in one shape for both versions, with upstream's defaults. */
export interface Valid {
  spec: Spec
  onDelete: boolean
  paused: boolean
  partition: Amount
  maxUnavailable: Amount
  maxSurge: Amount
  maxFailures: number
  progressDeadline: number | undefined
  deletionTimeout: number
}

export interface Invalid {
  reason: 'InvalidSpec' | 'UnsupportedField'
  message: string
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

/** Does the work of upstream's webhooks, which do not run without Kruise. */
export function validate(set: KubeObject, resource: Resource): Valid | Invalid {
  if (isNestedTooDeep(set.spec)) return invalid(`spec: is nested deeper than ${MAX_NESTING} levels`)
  const parsed = setSchema.safeParse(set)
  if (!parsed.success) return invalid(describeIssues(parsed.error))
  const { spec, metadata } = parsed.data

  const unsupported = unsupportedFields(spec)
  if (unsupported.length > 0) {
    return {
      reason: 'UnsupportedField',
      message: `Headroom does not support ${unsupported.join(', ')}`,
    }
  }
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
  const valid: Valid = {
    spec,
    onDelete: flat.type === 'OnDelete',
    paused,
    partition,
    maxUnavailable,
    maxSurge,
    maxFailures: toleratedFailures(policy, settings['max-failures']),
    progressDeadline: deadline === NO_DEADLINE ? undefined : milliseconds(deadline),
    deletionTimeout: milliseconds(settings['deletion-timeout-seconds']) ?? 0,
  }
  const problems = contradictions(valid, resource)
  return problems.length > 0 ? invalid(problems.join('; ')) : valid
}

function invalid(message: string): Invalid {
  return { reason: 'InvalidSpec', message }
}

function unsupportedFields({
  updateStrategy = {},
  volumeClaimTemplates,
  lifecycle,
}: Spec): string[] {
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

function contradictions(valid: Valid, resource: Resource): string[] {
  const { replicas, selector, template, updateStrategy = {}, scaleStrategy, ...spec } = valid.spec
  const flatFields = Object.keys(rollingFields).filter((field) => field in updateStrategy)
  const isAlpha = resource === V1ALPHA1 || flatFields.length > 0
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
      flatFields[0] &&
      `spec.updateStrategy.${flatFields[0]}: belongs under rollingUpdate`,
    replicas > 0 &&
      isZero(valid.maxUnavailable) &&
      isZero(valid.maxSurge) &&
      'spec.updateStrategy: maxUnavailable and maxSurge cannot both be 0',
    isAlpha &&
      (spec.progressDeadlineSeconds ?? Infinity) <= (spec.minReadySeconds ?? 0) &&
      'spec.progressDeadlineSeconds: must be greater than minReadySeconds',
  ].filter((problem) => typeof problem === 'string')
}
