/** Turns manifests and settings into what a hub is given: any chunks, and a FleetRollout. */

import * as z from 'zod'
import {
  type FleetSpec,
  MAX_MANIFESTS,
  type Manifest,
  MESSAGE,
  pickContent,
  ROLLOUTS,
} from '../../fleet/schema.ts'
import { checkContent, parseFleetSpec } from '../../fleet/spec.ts'
import { describeIssues, Failure, rejected } from '../../kube/errors.ts'
import { isLongInteger, isNestedTooDeep, isRecord, type JsonObject } from '../../kube/json.ts'
import { formatApiVersion, strings } from '../../kube/object.ts'
import { pack } from '../../release/chunks.ts'
import { describeLeftOut } from '../../release/hooks.ts'
import { addNamespace, collectManifests } from '../../release/input/objects.ts'
import { holdsSecretData } from '../../release/manifest.ts'
import type { FileObject } from '../documents.ts'
import { UsageError } from '../usage.ts'
import { checkRelease, refuseSecretData } from './overrides.ts'

export interface WrapSettings {
  /** A FleetRollout that gives all but the name and the manifests. */
  base?: JsonObject
  namespace?: string
  createNamespace?: boolean
  message?: string
  allowSecrets?: boolean
}

const marksSchema = z.object({ labels: strings.nullish(), annotations: strings.nullish() })
type Marks = z.infer<typeof marksSchema>

export interface Wrapped {
  /** They must reach the hub before the rollout does. */
  chunks: JsonObject[]
  /** It holds only what was given, and no default. */
  rollout: JsonObject & { metadata: Marks & { name: string }; spec: JsonObject }
  /** The rollout's spec as the hub will read it. */
  spec: FleetSpec
  manifests: Manifest[]
  /** The Helm hooks that no cluster will run. */
  leftOut: string[]
}

/** Throws if the hub would refuse the rollout whatever its clusters, or it would expose a secret. */
export async function wrapManifests(
  name: string,
  documents: readonly FileObject[],
  { base = {}, namespace, createNamespace, message, allowSecrets }: WrapSettings = {},
): Promise<Wrapped> {
  if (documents.length === 0)
    throw rejected('the input holds no objects; check the command that printed it')
  const { manifests: _, source: __, ...given } = isRecord(base.spec) ? base.spec : {}
  if (namespace !== undefined) given.targetNamespace = namespace
  const settings = parseSettings(given)
  const { targetNamespace } = settings
  if (createNamespace && !targetNamespace)
    throw new UsageError('--create-namespace needs -n NAMESPACE')

  const manifests = collectManifests(
    createNamespace && targetNamespace ? addNamespace(documents, targetNamespace) : documents,
    { targetNamespace, allowSecrets },
  )
  await checkRelease(manifests, pickContent(settings))
  const { chunks, fields } = await store(manifests, settings)
  const spec = { ...settings, ...fields }
  const unfit = checkContent(pickContent(spec))
  if (unfit) throw unfit

  const rollout = {
    apiVersion: formatApiVersion(ROLLOUTS),
    kind: ROLLOUTS.kind,
    metadata: { name, ...chooseMarks(base, message) },
    spec: { ...given, ...fields },
  }
  const leftOut = manifests.flatMap((manifest) => describeLeftOut(manifest) ?? [])
  return { chunks, rollout, spec, manifests, leftOut }
}

function parseSettings(given: JsonObject): FleetSpec {
  const settings = parseFleetSpec(given)
  if (settings instanceof Failure) throw rejected(`--base: ${settings.message}`)
  refuseSecretData(settings.overrides ?? [])
  return settings
}

/** Inline where that is safe and exact, and otherwise in chunks. */
async function store(
  manifests: Manifest[],
  settings: FleetSpec,
): Promise<{ chunks: JsonObject[]; fields: Pick<FleetSpec, 'manifests' | 'source'> }> {
  const isSecret = manifests.some(holdsSecretData)
  const inline = pickContent({ ...settings, manifests })
  const fits =
    manifests.length <= MAX_MANIFESTS && !checkContent(inline) && !isNestedTooDeep(inline)
  if (fits && !isSecret && !holdsLongInteger(manifests))
    return { chunks: [], fields: { manifests } }
  const { digest, chunks } = await pack(manifests, { isSecret })
  // An apply that left `manifests` out would keep those of another field manager.
  return { chunks, fields: { manifests: [], source: { digest } } }
}

/** Any tool that edits the rollout might round one, and none looks inside a chunk. */
function holdsLongInteger(value: unknown): boolean {
  if (isLongInteger(value)) return true
  return typeof value === 'object' && value !== null && Object.values(value).some(holdsLongInteger)
}

function chooseMarks({ metadata }: JsonObject, message: string | undefined): Marks {
  const { data: marks, error } = marksSchema.safeParse(metadata ?? {})
  if (error) throw rejected(`--base: ${describeIssues(error, ['metadata'])}`)
  return message ? { ...marks, annotations: { ...marks.annotations, [MESSAGE]: message } } : marks
}
