/** The write that applies a manifest, and the fields of it that are left as the cluster has them. */
import { type Manifest, ROLLOUT_LABEL } from '../../fleet/schema.ts'
import { isRecord, type JsonObject } from '../../kube/json.ts'
import type { Write } from '../../kube/write.ts'
import { parsePointer } from '../../release/json-patch.ts'
import { readField, withField } from './fields.ts'
import { isOwned } from './managed-fields.ts'
import { APPLIED_BY, type Applier, describe, type Live } from './objects.ts'
import { runsOnce, type Step } from './order.ts'

type Path = string[]

const TTL = ['spec', 'ttlSecondsAfterFinished']
const REPLICAS = ['spec', 'replicas']
/** Anything shorter is a stand-in for a certificate that some controller puts there. */
const SHORTEST_CA_BUNDLE = 64

/**
 * Lands only on the object as it was read. For one that was absent the version is one that no
 * object has: the API server then creates it, and answers 409 if somebody else has done so since.
 */
export function toApply(step: Step, body: JsonObject, live: Live | undefined): Write {
  const { resource, namespace, name } = step
  const { uid, resourceVersion = '1' } = live?.metadata ?? {}
  const metadata = { ...(body.metadata as JsonObject), uid, resourceVersion }
  return {
    verb: 'apply',
    resource,
    namespace,
    name,
    body: { ...body, metadata },
    version: resourceVersion,
  }
}

/** The manifest with our marks on it. A Job's TTL is held back, or it could end and go unseen. */
export function buildBody(manifest: Manifest, step: Step, by: Applier): JsonObject {
  const given = runsOnce(step.resource, step.marks) ? readField(manifest, TTL) : undefined
  const ttl = typeof given === 'number' && Number.isInteger(given) && given >= 0 ? given : undefined
  const { annotations } = manifest.metadata
  const appliedBy = APPLIED_BY.encode({ ...by, object: describe(step), hash: step.hash, ttl })
  const metadata = {
    ...manifest.metadata,
    namespace: step.namespace,
    labels: { ...findOwnLabels(manifest, step), [ROLLOUT_LABEL]: by.rollout },
    annotations: { ...annotations, [APPLIED_BY.key]: appliedBy },
  }
  const body = { ...manifest, metadata }
  return ttl === undefined ? body : (withField(body, TTL, undefined) as JsonObject)
}

/** The API server gives these kinds their pods' labels if they have none, which our label would prevent. */
const INHERITING = ['batch/Job', '/ReplicationController']

function findOwnLabels(manifest: Manifest, { resource: { group, kind } }: Step): JsonObject {
  const labels = manifest.metadata.labels ?? {}
  const inherits = Object.keys(labels).length === 0 && INHERITING.includes(`${group}/${kind}`)
  const ofPods = inherits && readField(manifest, ['spec', 'template', 'metadata', 'labels'])
  return isRecord(ofPods) ? ofPods : labels
}

/** The fields of an existing object that an apply must neither change nor remove. */
export function listUntouched(manifest: Manifest, { ignored }: Step, live: Live): Path[] {
  const webhooks = Array.isArray(manifest.webhooks) ? manifest.webhooks : []
  const bundles = [
    ...webhooks.map((_, index) => ['webhooks', String(index), 'clientConfig', 'caBundle']),
    ['spec', 'conversion', 'webhook', 'clientConfig', 'caBundle'],
    ['spec', 'caBundle'],
  ].filter((path) => {
    const bundle = readField(manifest, path)
    return typeof bundle === 'string' && bundle.length < SHORTEST_CA_BUNDLE
  })
  // Dropping `replicas` hands it to an autoscaler, and must not scale the workload to its default of one.
  const dropsReplicas =
    live.management.setsReplicas && (readField(manifest, REPLICAS) ?? null) === null
  return [
    ...ignored.map(parsePointer),
    ...bundles,
    ...(dropsReplicas ? [REPLICAS] : []),
    ...(manifest.aggregationRule && manifest.rules !== undefined ? [['rules']] : []),
  ]
}

/**
 * Gives each of these fields the value that the cluster has. One that somebody else owns is left out
 * instead, unless it is in a list, which may be one that can only be set whole.
 */
export function leaveUntouched(
  body: JsonObject,
  paths: readonly Path[],
  stored: JsonObject,
): JsonObject {
  return paths.reduce((result, path) => {
    const isInList = path.some((_, depth) => Array.isArray(readField(body, path.slice(0, depth))))
    const value =
      isInList || isOwned(stored, path) ? readCounterpart(body, stored, path) : undefined
    // An item that is new to the list has no value in the cluster yet, and so gets the manifest's.
    return isInList && value === undefined ? result : (withField(result, path, value) as JsonObject)
  }, body)
}

/** An item that has a name is found by it, since the cluster's list may be in another order. */
function readCounterpart(wanted: unknown, stored: unknown, [step, ...rest]: Path): unknown {
  if (step === undefined) return stored
  const below = readField(wanted, [step])
  const counterpart =
    Array.isArray(stored) && isRecord(below) && below.name !== undefined
      ? stored.find((item) => readField(item, ['name']) === below.name)
      : readField(stored, [step])
  return readCounterpart(below, counterpart, rest)
}
