/** Puts a wrapped release on its hub: the chunks first, and then the FleetRollout in one write. */
import {
  type FleetSpec,
  MESSAGE,
  manifestSchema,
  pickContent,
  ROLLOUTS,
} from '../../fleet/schema.ts'
import { nameRevision, parseFleetSpec } from '../../fleet/spec.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { isRecord, type JsonObject, sortedJson } from '../../kube/json.ts'
import type { Resource } from '../../kube/object.ts'
import { CONFIG_MAPS, SECRETS } from '../../kube/resources.ts'
import { isSuccess, type Reply, replyFailure } from '../../kube/transport.ts'
import { create } from '../../kube/write.ts'
import { RELEASES_NAMESPACE } from '../../protocol/names.ts'
import {
  ATTEMPTS,
  findRollout,
  type Hub,
  replaceContent,
  rewriteRollout,
  type StoredFleetRollout,
} from '../connect/fleet-rollout.ts'
import { printProblems } from '../output/terminal.ts'
import { listUndone, noteUndone, requestRetry } from './undone.ts'
import type { Wrapped } from './wrap.ts'

export interface Submitted {
  revision: string
  /** The rollout had this content already. */
  isRepeat: boolean
  isPaused: boolean
}

interface SubmitRules {
  force: boolean | undefined
  /** Is given the spec as it will be, before anything is written. Throws to refuse it. */
  check(spec: FleetSpec): Promise<void>
}

export async function submit(
  hub: Hub,
  { chunks, rollout, spec }: Wrapped,
  { force, check }: SubmitRules,
): Promise<Submitted> {
  const { name } = rollout.metadata
  const revision = await nameRevision(name, pickContent(spec))
  const read = async (): Promise<StoredFleetRollout | undefined> => {
    const stored = await findRollout(hub, name)
    if (stored) refuseChange(stored, rollout.spec, force ? undefined : revision)
    return stored
  }
  const merged = parseMerged(await read(), rollout.spec)
  await check(merged)
  for (const chunk of chunks) await applyChunk(hub, chunk)

  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const stored = await read()
    const reply = await (stored
      ? update(hub, stored, rollout, revision)
      : apply(hub, ROLLOUTS, rollout))
    if (reply.status === 409) continue
    expectSuccess(reply, `fleetrollout/${name}`)
    if (stored) warnOfRemovals(stored, rollout.spec)
    const isRepeat =
      stored !== undefined &&
      hasContent(stored, rollout.spec) &&
      !requestRetry(stored.status, revision)
    return { revision, isRepeat, isPaused: merged.paused }
  }
  throw new Failure('transient', `fleetrollout/${name} kept changing; run the command again`)
}

function hasContent(stored: StoredFleetRollout, spec: JsonObject): boolean {
  return sortedJson(pickContent(stored.spec)) === sortedJson(pickContent(spec))
}

/** `revision` is absent if it may be one that was undone or rolled back. */
function refuseChange(stored: StoredFleetRollout, spec: JsonObject, revision?: string): void {
  const { name, deletionTimestamp } = stored.metadata
  if (deletionTimestamp)
    throw rejected(`fleetrollout/${name} is being deleted; release it again once it has gone`)
  const last = stored.status.history?.find((entry) => entry.revision === revision)
  if (last?.outcome === 'RolledBack') {
    throw rejected(
      `revision ${revision} of fleetrollout/${name} was rolled back; release a fix, or repeat it with --force. ${last.cause ?? ''}`.trim(),
    )
  }
  if (revision && listUndone(stored.metadata).includes(revision) && !hasContent(stored, spec)) {
    throw rejected(
      `revision ${revision} of fleetrollout/${name} was undone; release a fix, or repeat it with --force`,
    )
  }
}

/** The spec as it is once `given` has been released. */
export function parseMerged(stored: StoredFleetRollout | undefined, given: JsonObject): FleetSpec {
  const spec = parseFleetSpec(replaceContent(stored?.spec ?? {}, given))
  if (spec instanceof Failure)
    throw rejected(`the rollout on the hub has a setting to put right first: ${spec.message}`)
  return spec
}

/** Content and message belong to one release. Settings, labels and other annotations stay unless given. */
function update(
  hub: Hub,
  stored: StoredFleetRollout,
  { metadata, spec }: Wrapped['rollout'],
  revision: string,
): Promise<Reply> {
  return rewriteRollout(hub, stored, {
    spec: replaceContent(stored.spec, spec),
    labels: metadata.labels,
    annotations: {
      // A retried job, or a change of settings alone, does not unsay what the release is for.
      ...(!hasContent(stored, spec) && { [MESSAGE]: undefined }),
      ...metadata.annotations,
      ...requestRetry(stored.status, revision),
      ...noteUndone(stored.metadata, { to: revision }),
    },
  })
}

function warnOfRemovals(stored: StoredFleetRollout, given: JsonObject): void {
  const { manifests: _, source: __, ...before } = pickContent(stored.spec)
  const isPulled = isRecord(stored.spec.source) && 'oci' in stored.spec.source
  printProblems(
    [
      ...Object.keys(before).filter((field) => !(field in given)),
      ...(isPulled ? ['source.oci'] : []),
    ].map((field) => `warning: spec.${field} is removed, since this release does not give it`),
  )
}

async function applyChunk(hub: Hub, chunk: JsonObject): Promise<void> {
  const { kind, metadata } = manifestSchema.parse(chunk)
  const resource = kind === SECRETS.kind ? SECRETS : CONFIG_MAPS
  const body = { ...chunk, metadata: { ...metadata, namespace: RELEASES_NAMESPACE } }
  expectSuccess(await apply(hub, resource, body), `${kind} ${RELEASES_NAMESPACE}/${metadata.name}`)
}

function apply(hub: Hub, resource: Resource, body: Parameters<typeof create>[1]): Promise<Reply> {
  return hub.client.write({ ...create(resource, body), verb: 'apply' }, crypto.randomUUID())
}

function expectSuccess(reply: Reply, subject: string): void {
  if (isSuccess(reply)) return
  const { kind, message } = replyFailure(reply)
  const hint =
    reply.status === 404 ? '; name the hub with --context, and apply headroom manifests to it' : ''
  throw new Failure(kind, `could not write ${subject}: ${message}${hint}`)
}
