/** Works out the one edit that returns a FleetRollout to an earlier revision. */
import * as z from 'zod'
import { type FleetStatus, MESSAGE, specSchema, UNDO, undoTarget } from '../../fleet/schema.ts'
import type { Client } from '../../kube/client.ts'
import { rejected } from '../../kube/errors.ts'
import type { JsonObject } from '../../kube/json.ts'
import { metadataSchema } from '../../kube/object.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { type Edit, replaceContent, type StoredFleetRollout } from '../connect/fleet-rollout.ts'
import { readFleetHistory } from './history.ts'
import { noteUndone, requestRetry } from './undone.ts'

/** Its content must go back exactly as it is, or it would hash to another revision. */
const revisionSchema = z.object({
  metadata: metadataSchema,
  data: z.record(z.string(), z.unknown()).refine(({ manifests, source }) => manifests || source),
})

export async function planUndo(
  rollout: StoredFleetRollout,
  hub: Client,
  asked: string | undefined,
): Promise<Edit> {
  const { metadata, spec, status } = rollout
  const { name, annotations } = metadata
  const pausedHint = spec.paused ? `\nIt is paused. To let it move: headroom resume ${name}` : ''
  const isUndone = status.revision !== undefined && annotations?.[UNDO] === status.revision
  // A repeated command, as from a retried job, must not go a second step back.
  const usual = isUndone ? status.revision : (status.targetRevision ?? undoTarget(status))
  const target = asked === undefined ? usual : await findAsked(rollout, hub, asked)
  if (target === undefined) {
    throw rejected(
      `fleetrollout/${name} has no earlier revision whose rollout was complete; apply a fix instead`,
    )
  }
  const retry = requestRetry(status, target)
  if (retry)
    return {
      changes: { metadata: { annotations: retry } },
      outcome: `tries revision ${target} again${pausedHint}`,
    }
  if (target === status.revision) {
    const state = isUndone ? 'has been undone already, to' : 'is already at'
    return { outcome: `${state} revision ${target}${pausedHint}` }
  }

  const query = { namespace: SYSTEM_NAMESPACE, name: target, exact: true }
  const [stored] = await hub.list(
    CONTROLLER_REVISIONS,
    query,
    (item) => revisionSchema.safeParse(item).data,
  )
  if (!stored) {
    throw rejected(
      `ControllerRevision ${SYSTEM_NAMESPACE}/${target} is missing or unreadable; apply that release's manifests again instead`,
    )
  }
  const followed = followTag(rollout, stored.data)
  const advice = followed
    ? 'The next change that is pushed will be released'
    : 'Fix its source before you apply it again; a server-side apply will need --force-conflicts'
  return {
    rewrite: {
      spec: replaceContent(spec, followed ?? stored.data),
      annotations: {
        [UNDO]: wasNeverComplete(status, target) ? undefined : target,
        [MESSAGE]: stored.metadata.annotations?.[MESSAGE],
        ...noteUndone(metadata, { to: target, undone: status.revision }),
      },
    },
    outcome: `is returning to revision ${target}. ${advice}.${pausedHint}`,
  }
}

/** The content with the rollout's OCI source kept in it, if the rollout has one and the content is in chunks. */
function followTag(
  { spec, status }: StoredFleetRollout,
  content: JsonObject,
): JsonObject | undefined {
  const { url, pulledAt } = status.source ?? {}
  const { oci } = specSchema.shape.source.safeParse(spec.source).data ?? {}
  const { digest } = specSchema.shape.source.safeParse(content.source).data ?? {}
  if (!digest || !pulledAt || oci?.url !== url) return undefined
  return { ...content, source: { oci: { url, undo: { pulledAt, digest } } } }
}

/** Such a revision is no safe place to return to, so it is released as any other, through every gate. */
function wasNeverComplete(status: FleetStatus, revision: string): boolean {
  const { history = [], lastGoodRevision, previousGoodRevision } = status
  if (revision === lastGoodRevision || revision === previousGoodRevision) return false
  const entries = history.filter((entry) => entry.revision === revision)
  return entries.length > 0 && !entries.some((one) => one.outcome === 'Complete' || one.wasComplete)
}

async function findAsked(rollout: StoredFleetRollout, hub: Client, asked: string): Promise<string> {
  const { name } = rollout.metadata
  const { lastGoodRevision, previousGoodRevision } = rollout.status
  const released = (await readFleetHistory(rollout, hub)).map(({ revision }) => revision)
  const known = [...new Set([...released, lastGoodRevision, previousGoodRevision])].filter(Boolean)
  const found = known.find((revision) => revision === asked || revision === `${name}-${asked}`)
  if (found) return found
  const choices = known.length > 0 ? `; choose from: ${known.join(', ')}` : ''
  throw rejected(`fleetrollout/${name} has no revision "${asked}" in its history${choices}`)
}
