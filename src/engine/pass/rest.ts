/** A tick that rests: one request to the proxy shows that a sweep would find what the last one found. */
import { Client } from '../../kube/client.ts'
import type { Connection, Meter } from '../../kube/transport.ts'
import type { Cluster } from '../../protocol/config.ts'
import { Writer } from '../writer.ts'
import { beat } from './heartbeat.ts'
import { askProxy, leaveNote, type Note, parseNote } from './note.ts'
import type { PassLog, PassOptions } from './pass.ts'

type RestOptions = Pick<PassOptions, 'message' | 'site' | 'locate' | 'runtime' | 'deployment'> & {
  newId(): string
}

/** Gives the tick's log line if it has rested, and otherwise only what it has spent of the quota. */
export async function tryToRest(
  options: RestOptions,
): Promise<{ log?: PassLog; requests: number }> {
  const { message, site, locate, runtime } = options
  const startedAt = runtime.now()
  const spent = { requests: 0, bytes: 0 }
  const meter: Meter = {
    request: () => void spent.requests++,
    received(bytes) {
      spent.bytes += bytes
    },
  }
  const open = async (cluster: Cluster): Promise<Connection> => ({
    ...(await locate(cluster)),
    runtime,
    meter,
  })
  const own = await open(site.cluster)
  const note = await findValidNote(options, own, open)
  if (!note) return spent
  const id = options.newId()
  const writes = await keepBeating(id, own, note)
  if (writes === undefined) return spent

  const log: PassLog = {
    event: 'pass',
    id,
    cluster: message.cluster,
    cause: message.cause,
    rested: true,
    verdicts: note.verdicts,
    observed: note.observed,
    moves: 0,
    writes,
    ...spent,
    milliseconds: runtime.now() - startedAt,
    wakes: 0,
    problems: [],
  }
  return { log, requests: spent.requests }
}

async function findValidNote(
  { message, site, runtime, deployment }: RestOptions,
  own: Connection,
  open: (cluster: Cluster) => Promise<Connection>,
): Promise<Note | undefined> {
  const state = await askProxy(own)
  const note = parseNote(state?.note)
  if (!note || note.token !== state?.tokens.own || note.deployment !== deployment) return undefined
  // The last tick before a deadline has to sweep, since it is the one that asks for a pass at that moment.
  if (Math.max(message.expiresAt, runtime.now()) > note.until) return undefined
  if (note.hubToken === undefined) return note

  const hub = site.config.clusters.find(({ name }) => name === site.cluster.hub)
  const hubToken =
    message.rest?.hubToken ?? (hub && (await askProxy(await open(hub)))?.tokens.members)
  return hubToken === note.hubToken ? note : undefined
}

/** Gives the number of writes. Undefined if the heartbeat has failed: a sweep then says why. */
async function keepBeating(id: string, own: Connection, note: Note): Promise<number | undefined> {
  const { runtime } = own
  if (runtime.now() < (note.beatAt ?? Infinity)) return 0
  const cluster = new Client(own)
  const writer = new Writer(id, { cluster }, runtime)
  const beatAt = await beat({ sources: { cluster }, writer, runtime, log() {} }).catch(() => {})
  if (!beatAt) return undefined
  await leaveNote(own, { ...note, beatAt })
  return writer.landed
}
