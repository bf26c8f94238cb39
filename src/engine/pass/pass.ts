/** One pass over one cluster: the sweep, the heartbeat, the requeues, and one line for the log. */
import { Client } from '../../kube/client.ts'
import { errorMessage, hasCode } from '../../kube/errors.ts'
import type { Connection, Meter, Runtime } from '../../kube/transport.ts'
import type { Cluster, Config, Receiver } from '../../protocol/config.ts'
import { computeExpiry, type Message } from '../../protocol/message.ts'
import { SWEEP_EVERY } from '../../protocol/rest.ts'
import type { Registries } from '../../registry/client.ts'
import type { Controller } from '../contract/controller.ts'
import type { Memory, Site } from '../contract/objects.ts'
import { listReceivers, OUTBOX_REQUESTS, Recorder } from '../notify/recorder.ts'
import { type Clients, Writer } from '../writer.ts'
import type { PassContext, StatusListener } from './context.ts'
import { beat } from './heartbeat.ts'
import { leaveNote } from './note.ts'
import { RequestQuota, type Share } from './quota.ts'
import { nextRequeue, type Requeue, requeueOther, requeueTime } from './requeue.ts'
import { Rereads } from './rereads.ts'
import { type Swept, sweep } from './sweep.ts'
import { Witness } from './witness.ts'

/** After this a pass starts nothing new, and leaves the rest to a continuation. */
const PASS_DEADLINE = 20_000
const MOST_PROBLEMS = 10

/** How to reach a cluster. */
export type Locate = (cluster: Cluster) => Promise<Pick<Connection, 'url' | 'headers'>>

export interface PassOptions {
  /** Unique across all Workers and all time: idempotency keys and new members' names come from it. */
  id: string
  message: Message
  site: Site
  controllers: readonly Controller[]
  locate: Locate
  runtime: Runtime
  share: Share
  memory?: Memory
  /** Without it, no OCI source is pulled. */
  openRegistries?(meter: Meter): Registries
  onStatus?: StatusListener
  /** Changes with the configuration and the code. Without it, a sweep lets no later tick rest. */
  deployment?: string
}

/** The one log line of a pass. It holds names, counts and error messages, and no object's content. */
export interface PassLog extends Pick<Message, 'cluster' | 'controller' | 'namespace' | 'cause'> {
  event: 'pass'
  id: string
  /** Nothing had changed, so nothing was read. The verdicts are those of the last sweep. */
  rested?: true
  verdicts: Swept['verdicts']
  observed: number
  moves: number
  writes: number
  requests: number
  bytes: number
  milliseconds: number
  /** How many requeues the pass asked for. */
  wakes: number
  problems: string[]
}

/** Runs every controller in the message's scope once, and says what to enqueue and to log, and who is owed a notification. */
export async function runPass(
  options: PassOptions,
): Promise<{ requeues: Requeue[]; log: PassLog; owed: Receiver[] }> {
  const { id, message, site, controllers, runtime, share, memory } = options
  const startedAt = runtime.now()
  const isNotifying = listReceivers(site.config).length > 0
  const requests = share.requests - (isNotifying ? OUTBOX_REQUESTS : 0)
  const quota = new RequestQuota({ ...share, requests, deadline: startedAt + PASS_DEADLINE })
  const { deployment } = options
  const isWholeTick = message.cause === 'tick' && !message.cursor
  const witness =
    deployment && isWholeTick && mayRest(site.config) ? new Witness(startedAt) : undefined
  const clients = await connect(site, options.locate, { runtime, meter: quota }, witness)
  const registryMeter: Meter = {
    request() {
      // Nobody watches a registry.
      witness?.spoil()
      quota.request()
    },
    received: (bytes) => quota.received(bytes),
  }
  const problems = new Map<string, string>()
  const context: PassContext = {
    id,
    quota,
    rereads: new Rereads(),
    runtime,
    sources: {
      ...clients,
      site,
      memory,
      now: startedAt,
      requestsLeft: () => quota.forWrites,
      registries: options.openRegistries?.(registryMeter),
      isPullDue: message.cause === 'tick' || message.pull,
    },
    writer: new Writer(id, clients, runtime),
    onStatus: options.onStatus,
    tally: { rounds: 0, moves: 0 },
    // One outage fails every controller with the same words, and once is enough.
    log: (where, problem) => void (problems.has(problem) || problems.set(problem, where)),
  }
  if (isNotifying)
    context.recorder = new Recorder(
      { id, site, now: runtime.now, log: context.log },
      clients.cluster,
    )

  const swept = await sweep(context, controllers, message, witness)
  const wrote = context.writer.landed > 0
  let beatAt: number | undefined
  if (message.cause === 'tick' && !swept.cursor && !site.config.observe) {
    try {
      beatAt = await (witness?.lookAway(() => beat(context)) ?? beat(context))
    } catch (error) {
      if (hasCode(error, 'QuotaSpent')) swept.cursor = { controller: controllers.length }
      else context.log('heartbeat', errorMessage(error))
    }
    if (!beatAt) witness?.spoil()
  }
  if (isNotifying) quota.grant(OUTBOX_REQUESTS)
  const owed = (await context.recorder?.finish()) ?? []

  const clean = swept.cursor || problems.size > 0 ? undefined : witness?.conclude()
  if (deployment && clean && (await context.recorder?.isQuietUntil(clean.until)) !== false) {
    const { verdicts, observed } = swept
    const own = { ...(await options.locate(site.cluster)), runtime, meter: quota }
    await leaveNote(own, { ...clean, deployment, beatAt, verdicts, observed })
  }

  const now = runtime.now()
  const requeues = [...ownRequeue(message, swept, wrote, now), ...othersRequeues(context, now)]
  const { cluster, controller, namespace, cause } = message
  const log: PassLog = {
    event: 'pass',
    id,
    cluster,
    controller,
    namespace,
    cause,
    verdicts: swept.verdicts,
    observed: swept.observed,
    moves: context.tally.moves,
    writes: context.writer.landed,
    requests: quota.requests,
    bytes: quota.bytes,
    milliseconds: now - startedAt,
    wakes: requeues.length,
    problems: Array.from(problems, ([problem, where]) => `${where}: ${problem}`).slice(
      0,
      MOST_PROBLEMS,
    ),
  }
  return { requeues, log, owed }
}

/** With longer intervals, every tick is due for a sweep. */
export function mayRest({ intervalSeconds }: Config): boolean {
  return intervalSeconds * 1000 <= SWEEP_EVERY / 2
}

/** Clients for a cluster and its hub, which are all that a pass ever talks to. */
export async function connect(
  { cluster, config }: Site,
  locate: Locate,
  shared: Pick<Connection, 'runtime' | 'meter'>,
  witness?: Witness,
): Promise<Clients> {
  const open = async (target: Cluster): Promise<Client> => {
    const scope = target === cluster ? 'own' : 'members'
    const runtime = witness?.follow(shared.runtime, scope) ?? shared.runtime
    return new Client({ ...(await locate(target)), ...shared, runtime })
  }
  const own = await open(cluster)
  if (cluster.hub === cluster.name) return { cluster: own, hub: own }
  const hub = config.clusters.find(({ name }) => name === cluster.hub)
  return { cluster: own, hub: hub && (await open(hub)) }
}

function ownRequeue(
  message: Message,
  { cursor, requeues }: Swept,
  wrote: boolean,
  now: number,
): Requeue[] {
  if (cursor) {
    const wakeAt = requeueTime(message, requeues, wrote, now)
    return [{ message: { ...message, cursor: { ...cursor, wakeAt } }, delaySeconds: 0 }]
  }
  const next = nextRequeue(message, requeues, wrote, now)
  return next ? [next] : []
}

function othersRequeues({ writer, sources }: PassContext, now: number): Requeue[] {
  const expiresAt = computeExpiry(now, sources.site.config.intervalSeconds)
  const distinct = new Map(
    writer.requeues.map((target) => [`${target.cluster} ${target.controller}`, target]),
  )
  return Array.from(distinct.values(), (target) => requeueOther(target, expiresAt))
}
