/**
 * `headroom undo cloneset/NAME`: puts the pod template of an earlier revision of a set back in its spec.
 * The controller recognizes a revision by its template, so it takes the set to be on that very
 * revision again, and leaves the pods that run it alone.
 */
import * as z from 'zod'
import { revisionHashIn } from '../../controllers/cloneset/names.ts'
import { listReleases, MESSAGE_KEYS } from '../../controllers/cloneset/releases.ts'
import { ownRevisions } from '../../controllers/cloneset/revisions.ts'
import { Client } from '../../kube/client.ts'
import { findCondition } from '../../kube/conditions.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { canonicalJson, type JsonObject } from '../../kube/json.ts'
import { findController, metadataSchema } from '../../kube/object.ts'
import { apiPath } from '../../kube/path.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { type Connection, isSuccess, type Reply, replyFailure, send } from '../../kube/transport.ts'
import { readRevisions, readSet, type StoredCloneSet } from './read-cloneset.ts'

/** The controller writes the status as pods change, so a conditional write may well lose a few times. */
const ATTEMPTS = 10

/** With these reasons the controller has refused the spec, and the status keeps the revisions of an earlier one. */
const REFUSED_SPEC_REASONS = new Set(['InvalidSpec', 'UnsupportedField'])

const revisionSchema = z.object({
  metadata: metadataSchema,
  data: z.object({ spec: z.object({ template: z.looseObject({ spec: z.looseObject({}) }) }) }),
})

/**
 * `to` is a revision's name or its hash. Resolves to what to tell the user. It throws, having changed
 * nothing, if there is nothing to return to.
 */
export async function undoCloneSet(
  connection: Connection,
  namespace: string,
  name: string,
  to?: string,
): Promise<string> {
  const client = new Client(connection)
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const set = await readSet(client, namespace, name)
    const revision =
      to === undefined ? set.status.currentRevision : await findAsked(client, set, to)
    if (!revision)
      throw rejected(
        `cloneset/${name} has no earlier good revision to return to; apply a fix instead`,
      )
    const template = await readTemplate(client, set, revision)
    if (isOn(set, revision, template)) {
      const already = `cloneset/${name} is on revision ${revision} already`
      if (to !== undefined) return `${already}; nothing was changed`
      throw rejected(
        `${already}, and has no earlier good revision to return to; nothing was changed`,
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

/** Any revision that is still stored will do, and the history may name some that are not. */
async function findAsked(client: Client, set: StoredCloneSet, asked: string): Promise<string> {
  const history = await readRevisions(client, set)
  const isAsked = (name: string): boolean => name === asked || revisionHashIn(name) === asked
  const stored = ownRevisions(history).map(({ metadata }) => metadata.name)
  const found = stored.find(isAsked)
  if (found) return found
  const isPruned = listReleases(history, set.status).some(({ revision }) => isAsked(revision))
  const problem = isPruned
    ? `no longer has revision "${asked}", which is past its spec.revisionHistoryLimit`
    : `has no revision "${asked}"`
  const choices = stored.length > 0 ? `; choose from: ${stored.join(', ')}` : ''
  throw rejected(`cloneset/${set.metadata.name} ${problem}${choices}`)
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
function isOn(
  { metadata, spec, status }: StoredCloneSet,
  revision: string,
  template: JsonObject,
): boolean {
  if (canonicalJson(spec.template) === canonicalJson(template)) return true
  const isSpecRefused = REFUSED_SPEC_REASONS.has(
    findCondition(status.conditions, 'Ready')?.reason ?? '',
  )
  const describesSpec = status.observedGeneration === metadata.generation && !isSpecRefused
  return describesSpec && status.updateRevision === revision
}

/**
 * A JSON Patch, since a merge would keep the fields that only the bad template has. The API server
 * answers 409 if the set's `resourceVersion` is no longer the one that was read. The message goes
 * with the release that it was for, and the controller then records the earlier one's again.
 */
function replaceTemplate(
  connection: Connection,
  { resource, metadata }: StoredCloneSet,
  template: JsonObject,
): Promise<Reply> {
  const kept = Object.entries(metadata.annotations ?? {}).filter(
    ([key]) => !MESSAGE_KEYS.includes(key),
  )
  return send(connection, {
    method: 'PATCH',
    path: apiPath(resource, metadata.namespace, metadata.name),
    headers: { 'content-type': 'application/json-patch+json' },
    body: JSON.stringify([
      { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
      { op: 'add', path: '/metadata/annotations', value: Object.fromEntries(kept) },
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
