/**
 * Why a workload's pods do not serve, from the pods and from the events of their controller. Each
 * change of wording is a status write, so a cause reads the same at every point of a retry cycle.
 */
import * as z from 'zod'
import { findCondition } from '../kube/conditions.ts'
import { parseTime } from '../kube/object.ts'
import { listOf, text } from './status.ts'

/** All that {@link findPodCause} reads. */
export const POD_CAUSE_FIELDS: string[] = [
  'metadata.name',
  'metadata.creationTimestamp',
  'metadata.deletionTimestamp',
  'status.phase',
  'status.reason',
  'status.message',
  'status.conditions',
  'status.initContainerStatuses',
  'status.containerStatuses',
]

const exitSchema = z.object({ exitCode: z.number(), reason: text, finishedAt: text })
const stateSchema = z.object({
  waiting: z.object({ reason: text, message: text }).nullish(),
  running: z.object({}).nullish(),
  terminated: exitSchema.nullish(),
})
const containerSchema = z.object({
  name: z.string(),
  image: text,
  ready: z.boolean().nullish(),
  state: stateSchema.nullish(),
  lastState: stateSchema.nullish(),
})
const conditionSchema = z.object({
  type: z.string(),
  status: z.string(),
  reason: text,
  message: text,
  lastTransitionTime: text,
})
const podSchema = z.object({
  metadata: z.object({ name: z.string(), creationTimestamp: text, deletionTimestamp: text }),
  status: z.object({
    phase: text,
    reason: text,
    message: text,
    conditions: listOf(conditionSchema),
    initContainerStatuses: listOf(containerSchema),
    containerStatuses: listOf(containerSchema),
  }),
})
const refusalSchema = z.object({
  reason: z.literal('FailedCreate'),
  message: z.string(),
  metadata: z.object({ creationTimestamp: text }).nullish(),
  series: z.object({ lastObservedTime: text }).nullish(),
  lastTimestamp: text,
  eventTime: text,
})
type PodStatus = z.infer<typeof podSchema>['status']
type Container = z.infer<typeof containerSchema> & { label: string }

/** The most telling comes first. A failed pod ranks low, since it may be left from long ago. */
const KINDS = ['Image', 'Start', 'Crash', 'Unschedulable', 'Unready', 'Failed', 'Pending'] as const

export interface Diagnosis {
  kind: (typeof KINDS)[number]
  /** Completes a sentence that starts with the pod's name. */
  message: string
  /** The container at fault, if it is one container. */
  container?: string
  /** Whether a container is in CrashLoopBackOff at this moment. */
  isBackingOff?: boolean
}

/** A container that has run for this long is no longer in a crash loop, by the kubelet's rule. */
const BACK_OFF_RESET_MS = 600_000
const MAX_DETAIL_LENGTH = 400

export interface PodCause {
  clause: string
  /** The pod cannot start or keeps crashing, as against one that may only need time. */
  isFailing: boolean
}

const FAILING: readonly string[] = ['Image', 'Start', 'Crash']

/** One clause on the most telling pod, and of equals the oldest. Unreadable pods are passed over. */
export function findPodCause(pods: readonly unknown[]): PodCause | undefined {
  const causes = pods.flatMap((pod) => {
    const { metadata, status } = podSchema.safeParse(pod).data ?? {}
    const diagnosis = status && !metadata?.deletionTimestamp && diagnose(status)
    if (!metadata || !diagnosis) return []
    const order = `${KINDS.indexOf(diagnosis.kind)} ${metadata.creationTimestamp} ${metadata.name}`
    const clause = `pod ${metadata.name} ${diagnosis.message}`
    return [{ order, cause: { clause, isFailing: FAILING.includes(diagnosis.kind) } }]
  })
  return causes.sort((a, b) => (a.order < b.order ? -1 : 1))[0]?.cause
}

/** Undefined if the pod is ready, has succeeded or cannot be read. */
export function diagnosePod(pod: unknown): Diagnosis | undefined {
  const { data } = podSchema.safeParse(pod)
  return data && diagnose(data.status)
}

/** One clause on the latest refusal to create a pod. The caller picks one workload's events. */
export function findCreateRefusal(events: readonly unknown[]): string | undefined {
  const refusals = events.flatMap((event) => {
    const { data } = refusalSchema.safeParse(event)
    if (!data) return []
    const { series, lastTimestamp, eventTime, metadata } = data
    const seenAt = series?.lastObservedTime ?? lastTimestamp ?? eventTime
    const message = trimRefusal(data.message)
    return [{ time: parseTime(seenAt ?? metadata?.creationTimestamp) ?? 0, message }]
  })
  const [latest] = refusals.sort((a, b) => b.time - a.time || (a.message < b.message ? -1 : 1))
  return latest && `a pod cannot be created${detail('FailedCreate', latest.message)}`
}

/** The API server's own words, out of a controller's report that it could not create a pod. */
export function trimRefusal(message: string): string {
  return maskPodNames(message)
    .replace(/^\(combined from similar events\): /, '')
    .replace(/^(Error creating|create Pod \S+ in StatefulSet \S+ failed error): /i, '')
}

/** Each attempt to create a pod has a new name, so "web-x7k2p" in quotes becomes "web-*". */
export function maskPodNames(message: string): string {
  return message.replace(/(pods? "[a-z0-9.-]+-)(?:[bcdfghj-np-tv-xz24-9]{5})?"/gi, '$1*"')
}

function diagnose(status: PodStatus): Diagnosis | undefined {
  const { phase, conditions } = status
  const readiness = findCondition(conditions, 'Ready')
  if (phase === 'Succeeded' || (phase === 'Running' && readiness?.status === 'True'))
    return undefined
  const unready = (role: string, containers: PodStatus['containerStatuses']): Container[] =>
    containers.filter(({ ready }) => !ready).map((c) => ({ ...c, label: `${role} ${c.name}` }))
  const initializing = unready('init container', status.initContainerStatuses)
  const containers = [...initializing, ...unready('container', status.containerStatuses)]
  if (phase === 'Failed') return { kind: 'Failed', message: describeFailure(status, containers) }

  const unreadySince = parseTime(readiness?.lastTransitionTime)
  const [fault] = containers.flatMap((container) => {
    const found = findStartFault(container) ?? findCrash(container, unreadySince)
    return found ? { ...found, container: container.name } : []
  })
  const isBackingOff = containers.some(({ state }) => state?.waiting?.reason === 'CrashLoopBackOff')
  if (fault) return { ...fault, isBackingOff }

  if (phase === 'Running') {
    const cause = containers[0]?.label ?? readiness?.message
    return { kind: 'Unready', message: `is running but not ready${detail(cause)}` }
  }
  const scheduling = findCondition(conditions, 'PodScheduled')
  if (scheduling?.status === 'False') {
    const cause = detail(scheduling.reason, scheduling.message?.split(' preemption:')[0])
    const kind = scheduling.reason === 'Unschedulable' ? 'Unschedulable' : 'Pending'
    return { kind, message: `cannot be scheduled${cause}` }
  }
  const [first] = initializing
  return { kind: 'Pending', message: first ? `waits for its ${first.label}` : 'has not started' }
}

function findStartFault({ label, image, state }: Container): Diagnosis | undefined {
  const { reason = '', message } = state?.waiting ?? {}
  // The kubelet alternates between these two, each with its own message, so only the image is named.
  if (reason === 'ErrImagePull' || reason === 'ImagePullBackOff')
    return { kind: 'Image', message: `cannot pull its image${detail('ImagePullBackOff', image)}` }
  if (/Image|Registry|Signature/.test(reason))
    return { kind: 'Image', message: `cannot pull its image${detail(reason, image)}` }
  if (reason === 'CreateContainerConfigError' || reason === 'CreateContainerError')
    return { kind: 'Start', message: `cannot start its ${label}${detail(reason, message)}` }
  return undefined
}

/** A crashing container is by turns running, terminated and waiting. All three read the same. */
function findCrash(container: Container, unreadySince: number | undefined): Diagnosis | undefined {
  const { label, state, lastState } = container
  const exit = state?.terminated ?? lastState?.terminated
  const hasCompleted = state?.terminated?.exitCode === 0 && !lastState?.terminated
  const exitedAt = parseTime(exit?.finishedAt) ?? Number.POSITIVE_INFINITY
  const isOld = state?.running && (unreadySince ?? 0) - exitedAt > BACK_OFF_RESET_MS
  const isCrashing =
    state?.waiting?.reason === 'CrashLoopBackOff' || (exit && !hasCompleted && !isOld)
  if (!isCrashing) return undefined
  return { kind: 'Crash', message: `keeps crashing${detail(label, exit && describeExit(exit))}` }
}

function describeFailure({ reason, message }: PodStatus, containers: Container[]): string {
  if (reason === 'Evicted') return `was evicted${detail(message)}`
  const [exited] = containers.flatMap(({ label, state }) =>
    state?.terminated?.exitCode ? [detail(label, describeExit(state.terminated))] : [],
  )
  return `has failed${detail(reason, message) || exited || ''}`
}

export function describeExit({ exitCode, reason }: z.infer<typeof exitSchema>): string {
  const isPlain = !reason || reason === 'Error' || reason === 'Completed'
  return `${isPlain ? '' : `${reason}, `}exit code ${exitCode}`
}

/** The parts that are present, on one line and in brackets. Empty if there are none. */
export function detail(...parts: (string | null | undefined)[]): string {
  const line = parts.filter(Boolean).join(': ').replace(/\s+/g, ' ').trim()
  if (!line) return ''
  return ` (${line.length > MAX_DETAIL_LENGTH ? `${line.slice(0, MAX_DETAIL_LENGTH)}…` : line})`
}
