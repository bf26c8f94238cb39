/** Works out the one edit that returns a FleetRollout to an earlier revision. */
import * as z from 'zod'
import { MESSAGE, UNDO, undoTarget } from '../../fleet/schema.ts'
import type { Client } from '../../kube/client.ts'
import { rejected } from '../../kube/errors.ts'
import { metadataSchema } from '../../kube/object.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { type Edit, replaceContent, type StoredFleetRollout } from '../connect/fleet-rollout.ts'
import { readFleetHistory } from './history.ts'
import { noteUndone } from './undone.ts'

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
  if (target === status.revision && status.targetRevision) {
    throw rejected(
      `revision ${target} is in the spec already, and was rolled back; try it again with headroom release --force`,
    )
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
  const undone = noteUndone(metadata, { to: target, undone: status.revision })
  const message = stored.metadata.annotations?.[MESSAGE]
  return {
    rewrite: {
      spec: replaceContent(spec, stored.data),
      annotations: { [UNDO]: target, [MESSAGE]: message, ...undone },
    },
    outcome: `is returning to revision ${target}. Fix its source before you apply it again; a server-side apply will need --force-conflicts.${pausedHint}`,
  }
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
