/** Reads and edits a FleetRollout on its hub. */

import { setTimeout as sleep } from 'node:timers/promises'
import * as z from 'zod'
import { Writer } from '../../engine/index.ts'
import { CONTENT_FIELDS, ROLLOUTS, statusSchema } from '../../fleet/schema.ts'
import { Client } from '../../kube/client.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { canonicalJson, type JsonObject } from '../../kube/json.ts'
import { metadataSchema } from '../../kube/object.ts'
import { apiPath } from '../../kube/path.ts'
import {
  type Connection,
  isSuccess,
  type Reply,
  replyFailure,
  send,
  systemRuntime,
} from '../../kube/transport.ts'
import { patch } from '../../kube/write.ts'
import type { FlagTable } from '../command.ts'
import { printable } from '../output/terminal.ts'
import { parseRolloutName } from '../rollout-name.ts'
import { check, UsageError } from '../usage.ts'
import { connectDirectly } from './direct.ts'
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
export const ATTEMPTS = 10
const POLL_EVERY = 500

const storedSchema = z.object({
  metadata: metadataSchema,
  spec: z.record(z.string(), z.unknown()),
  status: statusSchema.default({}),
})
export type StoredFleetRollout = z.infer<typeof storedSchema>

export interface Hub {
  /** The cluster's name. */
  name: string
  connection: Connection
  client: Client
}

/** A whole spec, and the labels and annotations to set. One that is undefined is removed. */
export interface Rewrite {
  spec: JsonObject
  labels?: Record<string, string> | null
  annotations: Record<string, string | undefined>
}

/** What a command wants done to a rollout: `changes`, a `rewrite`, or nothing. */
export interface Edit {
  /** A merge patch. It cannot carry content, since it would drop every null in it. */
  changes?: JsonObject & { metadata?: JsonObject }
  rewrite?: Rewrite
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
  const hub = openHub(flags)
  const read = (): Promise<StoredFleetRollout> => readRollout(hub, name)

  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const rollout = await (seconds === undefined ? read() : waitUntilObserved(read, seconds))
    const planned = await edit(rollout, hub.client)
    if (await sendEdit(hub, rollout, planned)) {
      console.log(printable(`fleetrollout/${name} ${planned.outcome}`))
      return 0
    }
  }
  throw new Failure('transient', `fleetrollout/${name} kept changing; run the command again`)
}

/** False if the rollout has changed since it was read. */
async function sendEdit(
  hub: Hub,
  rollout: StoredFleetRollout,
  { changes, rewrite }: Edit,
): Promise<boolean> {
  const refuse = (why: string): Failure =>
    rejected(`could not change fleetrollout/${rollout.metadata.name}: ${why}`)
  if (rewrite) {
    const reply = await rewriteRollout(hub, rollout, rewrite)
    if (!isSuccess(reply) && reply.status !== 409) throw refuse(replyFailure(reply).message)
    return isSuccess(reply)
  }
  if (!changes) return true
  const writer = new Writer(crypto.randomUUID(), { cluster: hub.client }, systemRuntime)
  const sent = await writer.send(patch(ROLLOUTS, rollout.metadata, changes))
  if (sent.result === 'refused') throw refuse(sent.message)
  return sent.result === 'landed'
}

/** The spec without any of its content, and then with the fields of `given`. */
export function replaceContent(spec: JsonObject, given: JsonObject): JsonObject {
  const settings = Object.entries(spec).filter(([field]) => !Object.hasOwn(CONTENT_FIELDS, field))
  return { ...Object.fromEntries(settings), ...given }
}

/**
 * A JSON Patch, since an apply cannot remove a field that another manager owns, and two writes would
 * let the hub release a mix of old and new content. It is answered with 409 if the rollout has changed.
 */
export function rewriteRollout(
  { connection }: Hub,
  { metadata }: StoredFleetRollout,
  { spec, labels, annotations }: Rewrite,
): Promise<Reply> {
  return send(connection, {
    method: 'PATCH',
    path: `${apiPath(ROLLOUTS, undefined, metadata.name)}?fieldManager=headroom`,
    headers: { 'content-type': 'application/json-patch+json' },
    body: canonicalJson([
      { op: 'replace', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
      { op: 'add', path: '/metadata/labels', value: { ...metadata.labels, ...labels } },
      {
        op: 'add',
        path: '/metadata/annotations',
        value: { ...metadata.annotations, ...annotations },
      },
      { op: 'add', path: '/spec', value: spec },
    ]),
  })
}

const secondsText = z
  .string()
  .regex(/^\d{1,6}s?$/, 'must be a whole number of seconds')
  .transform((text) => Number.parseInt(text, 10))

/** Nothing is contacted yet. */
export function openHub(flags: { kubeconfig?: string; context?: string[] }): Hub {
  const [context, ...others] = openContexts(flags)
  if (!context || others.length > 0) throw new UsageError("give --context once, as the hub's")
  const connection = connectDirectly(context)
  return { name: context.name, connection, client: new Client(connection) }
}

export async function findRollout(hub: Hub, name: string): Promise<StoredFleetRollout | undefined> {
  return storedSchema.optional().parse(await hub.client.get(ROLLOUTS, undefined, name))
}

export async function readRollout(hub: Hub, name: string): Promise<StoredFleetRollout> {
  const found = await findRollout(hub, name)
  if (found) return found
  throw rejected(
    `${hub.name} has no fleetrollout/${name}; name the hub with --context, and list its rollouts with: kubectl get fleetrollouts`,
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
