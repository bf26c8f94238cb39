/** Tells a dry run that the release has failed from one that has only come too early. It is pure. */
import { type FailedWrite, listSome } from '../../engine/contract/index.ts'
import { isDefinition, isNamespace } from '../../fleet/allowed.ts'
import { Failure, shorten } from '../../kube/errors.ts'
import { describeWrite } from '../../kube/write.ts'
import type { Change } from './compare.ts'
import type { Live } from './objects.ts'
import { rankKind, type Step } from './order.ts'

/** The API server takes a moment to serve a CRD's kind, or its new schema. */
const DEFINITION_LAG = 10_000
const LACKS_ANOTHER = /not found|exceeded quota|no PriorityClass/
const IS_TAKEN = /already (allocated|defined|in use)/

/** Whether its Namespace has yet to be made, or its CRD to be applied. No dry run would mean anything. */
export function awaitsFoundation(step: Step, foundations: readonly Change[]): boolean {
  return foundations.some((other) =>
    isNamespace(other.step.resource)
      ? !other.live && other.step.name === step.namespace
      : defines(other.step, step),
  )
}

export function isFoundation({ step: { resource } }: Change): boolean {
  return isNamespace(resource) || isDefinition(resource)
}

/** Whether the refusal is one that applying the rest of the release may end. */
export function isEarly(
  { step }: Change,
  { message }: Failure,
  pending: readonly Change[],
): boolean {
  // The webhook that does not answer may be one that this very release mends.
  if (message.includes('failed calling webhook')) return true
  return pending.some(({ step: other, live }) =>
    other === step
      ? false
      : (LACKS_ANOTHER.test(message) &&
          rankKind(other.resource) < rankKind(step.resource) &&
          message.includes(other.name)) ||
        (live !== undefined && holds(live, step, message)),
  )
}

/** Whether the object has the port, address or host that `step` has been refused as taken. */
export function holds(
  { resource, namespace, name, spec }: Live,
  step: Step,
  message: string,
): boolean {
  if (resource.kind !== step.resource.kind || !IS_TAKEN.test(message)) return false
  const { clusterIP, healthCheckNodePort, ports = [] } = spec
  const held = [
    `${namespace}/${name}`,
    clusterIP,
    healthCheckNodePort,
    ...ports.map(({ nodePort }) => nodePort),
  ]
  const words = message.split(/[\s,"()[\]]+/).map((word) => word.replace(/[.:]$/, ''))
  return held.some((value) => value !== undefined && words.includes(String(value)))
}

/** A refusal that will pass, since the API server has yet to catch up with what was just applied. */
export function isLagging(
  { step }: Change,
  { message }: Failure,
  all: readonly Change[],
  now: number,
): boolean {
  const isFresh = ({ step: other, live }: Change): boolean =>
    defines(other, step) && now < (live?.management.appliedAt ?? 0) + DEFINITION_LAG
  return message.includes('status unknown for quota') || all.some(isFresh)
}

/** A refusal that names them all, those that may pass last. With no refusal it is the first error. */
export function combine(failed: readonly FailedWrite[]): FailedWrite | undefined {
  const isRefused = ({ failure }: FailedWrite): boolean => failure.kind === 'rejected'
  const [first, ...others] = failed.toSorted((a, b) => Number(isRefused(b)) - Number(isRefused(a)))
  if (!first || others.length === 0 || !isRefused(first)) return first
  const brief = ({ failure }: FailedWrite): string => shorten(failure.message, 240)
  const rest = listSome(others, (one) => `${describeWrite(one.write)}: ${brief(one)}`, '; ', 3)
  return { write: first.write, failure: new Failure('rejected', `${brief(first)}; nor ${rest}`) }
}

function defines(definition: Step, { resource: { plural, group } }: Step): boolean {
  return isDefinition(definition.resource) && definition.name === `${plural}.${group}`
}
