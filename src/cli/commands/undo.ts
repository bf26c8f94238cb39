/** `headroom undo`: returns a CloneSet or a FleetRollout to its last good revision. */

import * as z from 'zod'
import { CONTROLLERS } from '../../controllers/index.ts'
import { isKind } from '../../engine/index.ts'
import { MESSAGE, UNDO, undoTarget } from '../../fleet/schema.ts'
import type { Client } from '../../kube/client.ts'
import { rejected } from '../../kube/errors.ts'
import { metadataSchema } from '../../kube/object.ts'
import { CONTROLLER_REVISIONS } from '../../kube/resources.ts'
import { dnsLabel, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { defineCommand, type FlagTable, type FlagValues } from '../command.ts'
import { connectDirectly } from '../connect/direct.ts'
import {
  type Edit,
  editRollout,
  HUB_OPTIONS,
  replaceContent,
  type StoredFleetRollout,
  WAIT_OPTIONS,
} from '../connect/fleet-rollout.ts'
import { openContexts } from '../connect/kubeconfig.ts'
import { undoCloneSet } from '../connect/undo-cloneset.ts'
import { printable } from '../output/terminal.ts'
import { noteUndone } from '../release/undone.ts'
import { check, UsageError } from '../usage.ts'

/** A FleetRollout's revision. Its content must go back exactly as it is, or it would hash to another revision. */
const revisionSchema = z.object({
  metadata: metadataSchema,
  data: z.record(z.string(), z.unknown()).refine(({ manifests, source }) => manifests || source),
})

const OPTIONS = {
  ...HUB_OPTIONS,
  context: {
    ...HUB_OPTIONS.context,
    help: "The CloneSet's context, or the FleetRollout's hub. Default: the current one",
  },
  namespace: {
    type: 'string',
    short: 'n',
    value: 'NAMESPACE',
    help: "The CloneSet's namespace. Default: the context's",
  },
  timeout: {
    ...WAIT_OPTIONS.timeout,
    help: "How long to wait for Headroom to see a FleetRollout's latest spec",
  },
} as const satisfies FlagTable

/** Kubernetes' rule for the name of a custom resource. */
const setName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/, 'must be lower-case letters, digits, hyphens and dots')

export const undo = defineCommand({
  summary:
    'Return a CloneSet or a FleetRollout to its last good revision, within budget. A cluster that has run it skips soaks and approvals',
  argument: '<[KIND/]NAME>',
  options: OPTIONS,
  examples: [
    'headroom undo cloneset/web -n shop',
    'headroom undo web --context hub   # a FleetRollout',
  ],
  run(flags, target = '') {
    const [, kind = 'fleetrollout', name = target] = /^([^/]*)\/(.*)$/.exec(target) ?? []
    if (isKind(CONTROLLERS, 'CloneSet', kind)) return undoSet(check('NAME', setName, name), flags)
    if (!isKind(CONTROLLERS, 'FleetRollout', kind))
      throw new UsageError(
        `"${target}" must be NAME, fleetrollout/NAME or cloneset/NAME; no other kind will do`,
      )
    if (flags.namespace !== undefined)
      throw new UsageError(
        `a FleetRollout has no namespace; for a CloneSet, write cloneset/${name}`,
      )
    return editRollout(target, flags, planFleetUndo)
  },
})

async function undoSet(name: string, flags: FlagValues<typeof OPTIONS>): Promise<number> {
  const namespace = check('--namespace', dnsLabel.optional(), flags.namespace)
  const [context, ...others] = openContexts(flags)
  if (!context || others.length > 0) throw new UsageError('give --context once')
  const outcome = await undoCloneSet(connectDirectly(context), namespace ?? context.namespace, name)
  console.log(printable(outcome))
  return 0
}

async function planFleetUndo(
  { metadata, spec, status }: StoredFleetRollout,
  hub: Client,
): Promise<Edit> {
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
  const undone = noteUndone(metadata, { to: target, undone: status.revision })
  return {
    rewrite: {
      spec: replaceContent(spec, stored.data.data),
      annotations: {
        [UNDO]: target,
        [MESSAGE]: stored.data.metadata.annotations?.[MESSAGE],
        ...undone,
      },
    },
    outcome: `is returning to revision ${target}. Fix its source before you apply it again; a server-side apply will need --force-conflicts.${pausedHint}`,
  }
}
