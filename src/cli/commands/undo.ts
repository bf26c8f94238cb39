/** `headroom undo`: returns a rollout to its last good revision. */

import * as z from 'zod'
import { UNDO, undoTarget } from '../../fleet/schema.ts'
import type { Client } from '../../kube/client.ts'
import { rejected } from '../../kube/errors.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { defineCommand } from '../command.ts'
import {
  type Edit,
  editRollout,
  HUB_OPTIONS,
  type StoredFleetRollout,
  WAIT_OPTIONS,
} from '../connect/fleet-rollout.ts'

/** The content must go back exactly as it is, or it would hash to another revision. */
const revisionSchema = z.object({
  data: z.object({ manifests: z.array(z.unknown()), overrides: z.array(z.unknown()).optional() }),
})

export const undo = defineCommand({
  summary:
    'Return a FleetRollout to its last good revision, past soaks and approvals but within budget',
  argument: '<NAME>',
  options: { ...HUB_OPTIONS, ...WAIT_OPTIONS },
  examples: ['headroom undo web --context hub'],
  run: (flags, target) => editRollout(target, flags, goBack),
})

async function goBack({ metadata, spec, status }: StoredFleetRollout, hub: Client): Promise<Edit> {
  const { name, annotations } = metadata
  const pausedHint = spec.paused ? `\nIt is paused. To let it move: headroom resume ${name}` : ''
  // A repeated command, as from a retried job, must not go a second step back.
  if (status.revision !== undefined && annotations?.[UNDO] === status.revision)
    return { outcome: `has been undone already, to revision ${status.revision}${pausedHint}` }

  const target = undoTarget(status)
  if (target === undefined) {
    throw rejected(
      `fleetrollout/${name} has no earlier revision whose rollout was complete; apply a fix instead`,
    )
  }
  const stored = revisionSchema.safeParse(
    await hub.get(CONTROLLER_REVISIONS, SYSTEM_NAMESPACE, target),
  )
  if (!stored.success) {
    throw rejected(
      `ControllerRevision ${SYSTEM_NAMESPACE}/${target} is missing or unreadable; apply that release's manifests again instead`,
    )
  }
  // Leaving a field out of an apply would not take it from whoever set it.
  const { manifests, overrides = spec.overrides ? [] : undefined } = stored.data.data
  return {
    changes: {
      metadata: { name, annotations: { [UNDO]: target } },
      spec: { manifests, overrides },
    },
    verbatim: true,
    outcome: `is returning to revision ${target}. Fix its source before you apply it again; a server-side apply will need --force-conflicts.${pausedHint}`,
  }
}
