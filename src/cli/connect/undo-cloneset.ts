/**
 * `headroom undo cloneset/NAME`: puts the pod template of a set's last good revision back in its spec.
 * The controller recognizes a revision by its template, so it takes the set to be on that very
 * revision again, and leaves the pods that run it alone.
 */
import * as z from 'zod'
import { V1ALPHA1, V1BETA1 } from '../../controllers/cloneset/schema.ts'
import { Client } from '../../kube/client.ts'
import { conditionSchema, findCondition } from '../../kube/conditions.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { canonicalJson, type JsonObject } from '../../kube/json.ts'
import { findController, metadataSchema, type Resource } from '../../kube/object.ts'
import { apiPath } from '../../kube/path.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { type Connection, isSuccess, type Reply, replyFailure, send } from '../../kube/transport.ts'

/** The controller writes the status as pods change, so a conditional write may well lose a few times. */
const ATTEMPTS = 10

/** With these reasons the controller has refused the spec, and the status keeps the revisions of an earlier one. */
const REFUSED_SPEC_REASONS = new Set(['InvalidSpec', 'UnsupportedField'])

const pausable = z.object({ paused: z.boolean().optional() })

const setSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    template: z.unknown().optional(),
    // `paused` is in `updateStrategy` in v1alpha1, and in its `rollingUpdate` in v1beta1.
    updateStrategy: pausable.extend({ rollingUpdate: pausable.optional() }).optional(),
  }),
  status: z
    .object({
      observedGeneration: z.int().optional(),
      currentRevision: z.string().optional(),
      updateRevision: z.string().optional(),
      conditions: z.array(conditionSchema).optional(),
    })
    .default({}),
})
type StoredCloneSet = z.infer<typeof setSchema> & { resource: Resource }

const revisionSchema = z.object({
  metadata: metadataSchema,
  data: z.object({ spec: z.object({ template: z.looseObject({ spec: z.looseObject({}) }) }) }),
})

/** Resolves to what to tell the user. It throws, having changed nothing, if there is nothing to return to. */
export async function undoCloneSet(
  connection: Connection,
  namespace: string,
  name: string,
): Promise<string> {
  const client = new Client(connection)
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const set = await readSet(client, namespace, name)
    const revision = set.status.currentRevision
    if (!revision)
      throw rejected(
        `cloneset/${name} has no earlier good revision to return to; apply a fix instead`,
      )
    const template = await readTemplate(client, set, revision)
    if (isOnLastGood(set, template)) {
      throw rejected(
        `cloneset/${name} is on revision ${revision} already, and has no earlier good revision to return to; nothing was changed`,
      )
    }
    const reply = await replaceTemplate(connection, set, template)
    if (isSuccess(reply)) return describeUndo(set, revision)
    if (reply.status === 409) continue
    const { kind, message } = replyFailure(reply)
    throw new Failure(kind, `could not change cloneset/${name}: ${message}`)
  }
  throw new Failure('transient', `cloneset/${name} kept changing; run the command again`)
}

async function readSet(client: Client, namespace: string, name: string): Promise<StoredCloneSet> {
  // Where both versions are served, v1beta1 is stored, and a write through the other may lose fields.
  for (const resource of [V1BETA1, V1ALPHA1]) {
    const found = await client.get(resource, namespace, name)
    if (found !== undefined) return { ...setSchema.parse(found), resource }
  }
  throw rejected(
    `there is no cloneset/${name} in namespace ${namespace}; check -n and --context, and list the sets with: kubectl get clonesets -A`,
  )
}

async function readTemplate(
  client: Client,
  { metadata }: StoredCloneSet,
  revision: string,
): Promise<JsonObject> {
  const { data: stored } = revisionSchema.safeParse(
    await client.get(CONTROLLER_REVISIONS, metadata.namespace, revision),
  )
  // The controller also uses a revision that nobody owns, but never one that another object does.
  if (!stored || (findController(stored.metadata)?.uid ?? metadata.uid) !== metadata.uid) {
    throw rejected(
      `ControllerRevision ${metadata.namespace}/${revision} is missing, unreadable or another set's; apply that release's template again instead`,
    )
  }
  // A revision is stored as a strategic merge patch, whose directive is no part of the template.
  const { $patch: _, ...template } = stored.data.spec.template
  return template
}

/**
 * A revision's template has defaults that the user's may lack, so only the status can say that the
 * two mean the same. Right after an undo the status is behind, but then the templates are equal.
 */
function isOnLastGood({ metadata, spec, status }: StoredCloneSet, template: JsonObject): boolean {
  if (canonicalJson(spec.template) === canonicalJson(template)) return true
  const isSpecRefused = REFUSED_SPEC_REASONS.has(
    findCondition(status.conditions, 'Ready')?.reason ?? '',
  )
  const describesSpec = status.observedGeneration === metadata.generation && !isSpecRefused
  return describesSpec && status.updateRevision === status.currentRevision
}

/**
 * A JSON Patch, since a merge would keep the fields that only the bad template has. The API server
 * answers 409 if the set's `resourceVersion` is no longer the one that was read.
 */
function replaceTemplate(
  connection: Connection,
  { resource, metadata }: StoredCloneSet,
  template: JsonObject,
): Promise<Reply> {
  return send(connection, {
    method: 'PATCH',
    path: apiPath(resource, metadata.namespace, metadata.name),
    headers: { 'content-type': 'application/json-patch+json' },
    body: JSON.stringify([
      { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
      { op: 'add', path: '/spec/template', value: template },
    ]),
  })
}

function describeUndo(
  { metadata, spec: { updateStrategy } }: StoredCloneSet,
  revision: string,
): string {
  const isPaused = updateStrategy?.paused || updateStrategy?.rollingUpdate?.paused
  const pausedHint = isPaused
    ? '\nIt is paused, so it updates no pod until you unset `paused` in its updateStrategy.'
    : ''
  return `cloneset/${metadata.name} is returning to revision ${revision}. Fix its source before you apply it again; a server-side apply will need --force-conflicts.${pausedHint}`
}
