/** An override's `merge`: a strategic merge patch of a whole object, as `kubectl patch` takes one. */
import type { Manifest } from '../fleet/schema.ts'
import { rejected } from '../kube/errors.ts'
import type { JsonObject } from '../kube/json.ts'
import { parseApiVersion } from '../kube/object.ts'
import {
  type MergeKeys,
  POD_MERGE_KEYS,
  patchProblems,
  strategicMerge,
} from '../kube/strategic-merge.ts'

const WEBHOOKS = new Map([
  ['webhooks', 'name'],
  ['matchConditions', 'name'],
])

/** By group and kind. Kubernetes declares these in its types, which the hub cannot read. */
const MERGE_KEYS: Record<string, MergeKeys> = {
  '/Service': new Map([['ports', 'port']]),
  '/ServiceAccount': new Map([['secrets', 'name']]),
  'admissionregistration.k8s.io/MutatingWebhookConfiguration': WEBHOOKS,
  'admissionregistration.k8s.io/ValidatingWebhookConfiguration': WEBHOOKS,
  '/Pod': POD_MERGE_KEYS,
  'apps/DaemonSet': POD_MERGE_KEYS,
  'apps/Deployment': POD_MERGE_KEYS,
  'apps/ReplicaSet': POD_MERGE_KEYS,
  'apps/StatefulSet': POD_MERGE_KEYS,
  'apps.kruise.io/CloneSet': POD_MERGE_KEYS,
  'batch/CronJob': POD_MERGE_KEYS,
  'batch/Job': POD_MERGE_KEYS,
}

/** In any other kind, maps are merged and each list is replaced whole. `at` names the patch in an error. */
export function mergeObject(manifest: Manifest, patch: JsonObject, at: string): JsonObject {
  const { group } = parseApiVersion(manifest.apiVersion)
  const keys = MERGE_KEYS[`${group}/${manifest.kind}`] ?? new Map()
  const [problem] = patchProblems(patch, at, keys)
  if (problem) throw rejected(problem)
  return strategicMerge(manifest, patch, keys)
}
