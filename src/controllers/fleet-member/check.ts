/** Works out the next write for one object, and asks the API server by a dry run what it would answer. */
import type { FailedWrite, PlannedWrite } from '../../engine/contract/index.ts'
import { isNamespace } from '../../fleet/allowed.ts'
import type { Manifest } from '../../fleet/schema.ts'
import { Failure } from '../../kube/errors.ts'
import type { JsonObject } from '../../kube/json.ts'
import { formatApiVersion, type KubeObject } from '../../kube/object.ts'
import { type LiveReader, listServed, type Preview } from '../../kube/reader.ts'
import { patch, remove, type Write } from '../../kube/write.ts'
import { GROUP } from '../../protocol/names.ts'
import { buildBody, leaveUntouched, listUntouched, toApply } from './body.ts'
import { type Change, isGuest } from './compare.ts'
import { type Edit, findEdit } from './drift.ts'
import { readField, withField } from './fields.ts'
import { summarizeManagement, takeFields } from './managed-fields.ts'
import { type Applier, carries, describe, type Live, mayBeDeleted } from './objects.ts'
import { runsOnce } from './order.ts'
import { findMissingMarks } from './shared-namespace.ts'

const REPLACE = `${GROUP}/replace`
const BRIEFLY = { metadataOnly: true }

export interface Ready {
  write: PlannedWrite
  /** The write only clears the way, and the object is applied in a later round. */
  isPreparation?: boolean
  /** The hash that our entry in `managedFields` will have, if a dry run has shown it. */
  fields?: string
  /** What the write undoes. */
  edit?: Edit
}
export type Verdict = Ready | FailedWrite

/** An object was deleted after it was listed. That is no error: the rollout is read again. */
export class Vanished extends Error {}

export interface Checker {
  cluster: LiveReader
  ours: Applier
  neighbours: ReadonlySet<string>
}

/** Whether `check` is likely to read the object before it applies it. Only its manifest can tell for sure. */
export function isReadWhole({ step, live }: Change): boolean {
  if (!live) return false
  return !live.appliedBy?.hash || step.ignored.length > 0 || live.management.setsReplicas
}

/** If the object `isChecked` already, the write is only built. */
export async function check(
  { cluster, ours, neighbours }: Checker,
  { step, live, need }: Change,
  manifest: Manifest,
  isChecked: boolean,
): Promise<Verdict> {
  const body = buildBody(manifest, step, ours)
  if (!live) {
    const write = toApply(step, body, undefined)
    return isChecked ? { write } : toVerdict(write, await cluster.preview(write, BRIEFLY))
  }
  if (isGuest(live, ours, neighbours))
    return {
      write: patch(live.resource, live.metadata, { metadata: findMissingMarks(step, live) }),
    }
  const isJob = runsOnce(step.resource, step.marks)
  const isOtherRun = live.appliedBy?.hash !== undefined && !carries(live, step.hash, ours)
  if (isJob && need === 'apply' && (isOtherRun || live.outcome === 'failed'))
    return checkReplacement(cluster, toApply(step, body, live), live, ours)

  const untouched = listUntouched(manifest, step, live)
  const isTakenOver = need === 'apply' && !live.appliedBy?.hash && !isNamespace(live.resource)
  const adopts = isTakenOver && live.management.hasPredecessor
  const readStored = once(() => readWhole(cluster, { ...live, resource: step.resource }))
  const stored = need !== 'apply' || adopts || untouched.length > 0 ? await readStored() : undefined
  const intended = stored ? leaveUntouched(body, untouched, stored) : body
  const write = toApply(step, intended, live)
  const take = (object: JsonObject, paths: string[][] = []): Ready | undefined => {
    const managedFields = takeFields(object, formatApiVersion(step.resource), { adopts, paths })
    return (
      managedFields && {
        write: patch(step.resource, live.metadata, { metadata: { managedFields } }),
        isPreparation: true,
      }
    )
  }
  const adoption = stored && take(stored)
  if (isChecked) return adoption ?? { write }

  // A status may change at any moment, so only a dry run that is to be compared names a version.
  const version = need === 'apply' ? undefined : stored?.metadata.resourceVersion
  const atVersion = (object: unknown): JsonObject =>
    withField(object, ['metadata', 'resourceVersion'], version) as JsonObject
  const preview = await cluster.preview(
    { ...write, body: atVersion(write.body) },
    { metadataOnly: need === 'apply' },
  )
  if ('object' in preview) {
    const edit = need === 'apply' ? undefined : findEdit(stored, preview.object)
    return adoption ?? { ...toVerdict(write, preview), edit }
  }
  if (preview.failure.status !== 422) return toVerdict(write, preview)

  // A field that is not ours, such as a default, may clash with the new ones. If the object is valid
  // without it, the field is made ours, and the apply then removes it.
  const whole = await readStored()
  const clashing = preview.fields
    .map((field) => field.split('.'))
    .filter(
      (path) => readField(whole, path) !== undefined && readField(intended, path) === undefined,
    )
  const taking = take(whole, clashing)
  if (taking) {
    const cleared = clashing.reduce<unknown>(
      (result, path) => withField(result, path, null),
      intended,
    )
    if ('object' in (await cluster.preview({ ...write, verb: 'merge', body: atVersion(cleared) })))
      return taking
  }
  const isReplaceable = isJob || manifest.metadata.annotations?.[REPLACE] === 'true'
  return isReplaceable && need === 'apply' && mayBeDeleted(live)
    ? checkReplacement(cluster, toApply(step, body, live), live, ours)
    : toVerdict(write, preview)
}

/** What a create meets only because the object that it is to replace is still there. */
const IN_ITS_OWN_WAY = /already exists|already allocated|exceeded quota/

/** Nothing is deleted unless what is to take its place is valid. */
async function checkReplacement(
  cluster: LiveReader,
  apply: Write,
  live: Live,
  { rollout }: Applier,
): Promise<Verdict> {
  const metadata = {
    ...(apply.body.metadata as JsonObject),
    uid: undefined,
    resourceVersion: undefined,
  }
  const preview = await cluster.preview({
    ...apply,
    verb: 'create',
    body: { ...apply.body, metadata },
  })
  if ('failure' in preview && !IN_ITS_OWN_WAY.test(preview.failure.message))
    return toVerdict(apply, preview)
  const cause = { type: 'Replaced', object: describe(live), rollout } as const
  return {
    write: {
      ...remove(live.resource, live.metadata),
      events: [{ about: live, type: 'Normal', cause }],
    },
    isPreparation: true,
  }
}

/** The API server answers 500 to an apply with a field that its kind lacks, or of the wrong type. */
const MISSHAPEN = /failed to create typed patch object/

function toVerdict(write: Write, preview: Preview): Verdict {
  if ('object' in preview) return { write, fields: summarizeManagement(preview.object).fields }
  const { failure } = preview
  const isMisshapen = MISSHAPEN.test(failure.message)
  return {
    write,
    failure: isMisshapen ? new Failure('rejected', failure.message, { status: 422 }) : failure,
  }
}

async function readWhole(cluster: LiveReader, live: Live): Promise<KubeObject> {
  const { resource, namespace, name } = live
  // It is not parsed, since it is to be compared with another as the API server sent them.
  const found = await listServed(
    cluster,
    [resource],
    { namespace, name, exact: true },
    (item) => item as KubeObject,
  )
  if (!found) throw new Failure('transient', `the version of ${describe(live)} is not served`)
  const [object] = found.items
  if (!object) throw new Vanished()
  return object
}

function once<T>(make: () => T): () => T {
  let result: T | undefined
  return () => (result ??= make())
}
