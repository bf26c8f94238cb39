/** What both schedulers do with a message: run its pass, and log it. */
import { type Locate, type Requeue, runPass, type Share } from '../../engine/index.ts'
import { errorMessage } from '../../kube/errors.ts'
import type { Runtime } from '../../kube/transport.ts'
import type { Receiver } from '../../protocol/config.ts'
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

/** Never throws. No message is retried: whatever a failed pass left undone is still there at the next tick. */
export async function runMessage(
  deployment: Deployment,
  invocation: Invocation,
  message: Message,
): Promise<Outcome> {
  const { config, controllers, onStatus, log } = deployment
  const memory = deployment.memory?.open(message.cluster)
  try {
    const cluster = config.clusters.find(({ name }) => name === message.cluster)
    if (!cluster) throw new Error('the cluster is not in the configuration')
    const result = await runPass({
      ...invocation,
      id: deployment.newId(),
      message,
      site: { cluster, config },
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

export function logDropped({ log }: Deployment, cluster: string | undefined, error: unknown): void {
  log({ event: 'dropped', cluster, problem: errorMessage(error) })
}
