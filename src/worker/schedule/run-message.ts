/** What both schedulers do with a message: run its pass, and log it. */
import {
  type Locate,
  type Requeue,
  runPass,
  type Share,
  type Site,
  tryToRest,
} from '../../engine/index.ts'
import { errorMessage } from '../../kube/errors.ts'
import { fingerprint } from '../../kube/json.ts'
import type { Runtime } from '../../kube/transport.ts'
import type { Config, Receiver } from '../../protocol/config.ts'
import type { Message } from '../../protocol/message.ts'
import { RegistryClient } from '../../registry/client.ts'
import type { Deployment } from '../deployment.ts'
import type { Env } from '../env.ts'

/** What the passes of one invocation have in common. */
export interface Invocation {
  locate: Locate
  runtime: Runtime
  share: Share
  /** For the secrets that the configuration names. */
  env: Env
}

export interface Outcome {
  requeues: Requeue[]
  /** It was a tick's pass, and met no problem. */
  isCleanSweep: boolean
  /** The receivers whose couriers should be woken. */
  owed: Receiver[]
}

/** Logs the tick if it has rested. Never throws: the sweep that follows meets the same error, and logs it. */
export async function rest(
  deployment: Deployment,
  invocation: Omit<Invocation, 'share'>,
  message: Message,
): Promise<{ hasRested: boolean; requests: number }> {
  try {
    const { log, requests } = await tryToRest({
      ...invocation,
      newId: deployment.newId,
      message,
      site: findSite(deployment.config, message),
      deployment: identify(deployment.config, invocation.env),
    })
    if (log) deployment.log(log)
    return { hasRested: log !== undefined, requests }
  } catch {
    return { hasRested: false, requests: 0 }
  }
}

/** Never throws. No message is retried: whatever a failed pass left undone is still there at the next tick. */
export async function runMessage(
  deployment: Deployment,
  invocation: Invocation,
  message: Message,
): Promise<Outcome> {
  const { config, controllers, onStatus, log } = deployment
  const { hasRested = false, requests = 0 } = message.rest
    ? await rest(deployment, invocation, message)
    : {}
  if (hasRested) return { requeues: [], isCleanSweep: true, owed: [] }

  const memory = deployment.memory?.open(message.cluster)
  try {
    const result = await runPass({
      ...invocation,
      id: deployment.newId(),
      message: { ...message, rest: undefined },
      site: findSite(config, message),
      share: { ...invocation.share, requests: invocation.share.requests - requests },
      deployment: identify(config, invocation.env),
      controllers,
      memory,
      openRegistries: (meter) =>
        new RegistryClient(config.registries ?? [], invocation.env, {
          runtime: invocation.runtime,
          meter,
        }),
      onStatus,
    })
    log(result.log)
    const isCleanSweep = message.cause === 'tick' && result.log.problems.length === 0
    return { requeues: result.requeues, isCleanSweep, owed: result.owed }
  } catch (error) {
    logDropped(deployment, message.cluster, error)
    return { requeues: [], isCleanSweep: false, owed: [] }
  } finally {
    memory?.release()
  }
}

function findSite(config: Config, message: Message): Site {
  const cluster = config.clusters.find(({ name }) => name === message.cluster)
  if (!cluster) throw new Error('the cluster is not in the configuration')
  return { cluster, config }
}

/** A configuration may list thousands of clusters, so an isolate goes through it once. */
const fingerprints = new WeakMap<Config, string>()

/** Cloudflare gives each upload an id, if `wrangler.toml` asks for it. */
function identify(config: Config, { CF_VERSION_METADATA: version }: Env): string {
  const known = fingerprints.get(config) ?? fingerprint(config)
  fingerprints.set(config, known)
  return `${known} ${Object(version).id ?? ''}`
}

export function logDropped({ log }: Deployment, cluster: string | undefined, error: unknown): void {
  log({ event: 'dropped', cluster, problem: errorMessage(error) })
}
