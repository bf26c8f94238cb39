/** Edits a FleetRollout on its hub, for `approve`, `pause`, `resume` and `undo`. */

import { setTimeout as sleep } from 'node:timers/promises'
import * as z from 'zod'
import { Writer } from '../../engine/index.ts'
import { ROLLOUTS, statusSchema } from '../../fleet/schema.ts'
import type { Client } from '../../kube/client.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import type { JsonObject } from '../../kube/json.ts'
import { formatApiVersion, metadataSchema } from '../../kube/object.ts'
import { systemRuntime } from '../../kube/transport.ts'
import { patch, type Write } from '../../kube/write.ts'
import type { FlagTable } from '../command.ts'
import { printable } from '../output/terminal.ts'
import { parseRolloutName } from '../rollout-name.ts'
import { check, UsageError } from '../usage.ts'
import { clientFor } from './direct.ts'
import { KUBECONFIG_OPTIONS, openContexts } from './kubeconfig.ts'

export const HUB_OPTIONS = {
  kubeconfig: KUBECONFIG_OPTIONS.kubeconfig,
  context: {
    ...KUBECONFIG_OPTIONS.context,
    value: 'CONTEXT',
    help: "The hub's context. Default: the current one",
  },
} as const satisfies FlagTable

/** For the commands that act on what the status says. The default wait is longer than one cron tick. */
export const WAIT_OPTIONS = {
  timeout: {
    type: 'string',
    default: '90',
    value: 'SECONDS',
    help: 'How long to wait for Headroom to see the latest spec',
  },
} as const satisfies FlagTable

/** The hub writes the status as the rollout moves, so a conditional write may well lose a few times. */
const ATTEMPTS = 10
const POLL_EVERY = 500

const storedSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ paused: z.boolean().optional(), overrides: z.unknown().optional() }),
  status: statusSchema.default({}),
})
export type StoredFleetRollout = z.infer<typeof storedSchema>

/** What a command wants done to a rollout. */
export interface Edit {
  /** Absent if there is nothing to do. */
  changes?: JsonObject & { metadata?: JsonObject }
  /** Sends the changes as a server-side apply, since a merge patch drops every null, even in a list. */
  verbatim?: boolean
  /** What to print once it is done. It completes a sentence that starts with the rollout's name. */
  outcome: string
}

/**
 * Reads a FleetRollout, and patches it on condition that it has not changed since. So an edit is
 * never applied to a revision other than the one that it was worked out for. Given a `timeout`, it
 * first waits for the status to describe the latest spec. Resolves to the exit code.
 */
export async function editRollout(
  target: string | undefined,
  flags: { kubeconfig?: string; context?: string[]; timeout?: string },
  edit: (rollout: StoredFleetRollout, hub: Client) => Edit | Promise<Edit>,
): Promise<number> {
  const name = parseRolloutName(target)
  const seconds = check('--timeout', secondsText.optional(), flags.timeout)
  const [context, ...others] = openContexts(flags)
  if (!context || others.length > 0) throw new UsageError("give --context once, as the hub's")
  const hub = clientFor(context)
  const writer = new Writer(crypto.randomUUID(), { cluster: hub }, systemRuntime)
  const read = (): Promise<StoredFleetRollout> => readRollout(hub, context.name, name)

  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const rollout = await (seconds === undefined ? read() : waitUntilObserved(read, seconds))
    const { changes, verbatim, outcome } = await edit(rollout, hub)
    const write = changes && patch(ROLLOUTS, rollout.metadata, changes)
    const sent = write && (await writer.send(verbatim ? asApply(write) : write))
    if (sent?.result === 'refused')
      throw rejected(`could not change fleetrollout/${name}: ${sent.message}`)
    if (!sent || sent.result === 'landed') {
      console.log(printable(`fleetrollout/${name} ${outcome}`))
      return 0
    }
  }
  throw new Failure('transient', `fleetrollout/${name} kept changing; run the command again`)
}

function asApply(write: Write): Write {
  const typed = { apiVersion: formatApiVersion(ROLLOUTS), kind: ROLLOUTS.kind }
  return { ...write, verb: 'apply', body: { ...typed, ...write.body } }
}

const secondsText = z
  .string()
  .regex(/^\d{1,6}s?$/, 'must be a whole number of seconds')
  .transform((text) => Number.parseInt(text, 10))

async function readRollout(
  hub: Client,
  context: string,
  name: string,
): Promise<StoredFleetRollout> {
  const found = await hub.get(ROLLOUTS, undefined, name)
  if (found !== undefined) return storedSchema.parse(found)
  throw rejected(
    `${context} has no fleetrollout/${name}; name the hub with --context, and list its rollouts with: kubectl get fleetrollouts`,
  )
}

async function waitUntilObserved(
  read: () => Promise<StoredFleetRollout>,
  seconds: number,
): Promise<StoredFleetRollout> {
  const deadline = Date.now() + seconds * 1000
  for (let polls = 0; ; polls++) {
    const rollout = await read()
    const { metadata, status } = rollout
    if (status.observedGeneration === metadata.generation) return rollout
    if (Date.now() >= deadline) {
      throw new Failure(
        'transient',
        `Headroom has not seen the latest spec of fleetrollout/${metadata.name}; check that it runs for this hub with headroom doctor, or raise --timeout`,
      )
    }
    if (polls === 0) console.error('Waiting for Headroom to see the latest spec.')
    await sleep(POLL_EVERY)
  }
}
