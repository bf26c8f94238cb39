/** The queue consumer. It turns messages into passes, logs each, and queues what they ask for. */
import { type PassLog, planBatch, runPass } from '../../engine/index.ts'
import { errorMessage } from '../../kube/errors.ts'
import { REQUEST_TIMEOUT } from '../../kube/transport.ts'
import { type Message, messageSchema } from '../../protocol/message.ts'
import type { Deployment } from '../deployment.ts'
import { createLocator, type Env, parseSecrets } from '../env.ts'
import { enqueue } from './enqueue.ts'

/**
 * Runs a batch of messages, all at once. No message is ever retried: whatever a failed pass left
 * undone is still there to be read at the next tick.
 */
export async function consume(deployment: Deployment, env: Env, bodies: unknown[]): Promise<void> {
  const { config, controllers, runtime, log } = deployment
  const locate = createLocator(env)
  const messages = bodies.flatMap((body) => {
    const { data } = messageSchema.safeParse(body)
    if (!data) log({ event: 'dropped', problem: 'the message is not one of ours' })
    return data ?? []
  })
  // One request is kept for the dead-man URL.
  const { passes, share, deferred } = planBatch(messages, config.subrequests - 1, runtime.now())
  await enqueue(
    env,
    deferred.map((message) => ({ message, delaySeconds: 0 })),
  )

  const run = async (message: Message): Promise<PassLog | undefined> => {
    const memory = deployment.memory?.open(message.cluster)
    try {
      const cluster = config.clusters.find(({ name }) => name === message.cluster)
      if (!cluster) throw new Error('the cluster is not in the configuration')
      const site = { cluster, config }
      const result = await runPass({
        id: deployment.newId(),
        message,
        site,
        controllers,
        locate,
        runtime,
        share,
        memory,
        onStatus: deployment.onStatus,
      })
      log(result.log)
      await enqueue(env, result.requeues)
      return result.log
    } catch (error) {
      log({ event: 'dropped', cluster: message.cluster, problem: errorMessage(error) })
      return undefined
    } finally {
      memory?.release()
    }
  }
  const logs = await Promise.all(passes.map(run))
  if (logs.some((entry) => entry?.cause === 'tick' && entry.problems.length === 0))
    await callDeadManUrl(deployment, env)
}

/**
 * Tells an outside monitor that Headroom is alive. It is called after a sweep rather than at the
 * tick, because a sweep shows that cron, the queue and a proxy all work.
 */
async function callDeadManUrl({ runtime, log }: Deployment, env: Env): Promise<void> {
  const url = parseSecrets(env).HEADROOM_DEAD_MAN_URL
  if (!url) return
  const response = await runtime
    .fetch(url, {
      redirect: 'manual',
      cache: 'no-store',
      signal: AbortSignal.timeout(REQUEST_TIMEOUT),
    })
    .catch(() => undefined)
  await response?.body?.cancel()
  if (!response?.ok) log({ event: 'dead-man-failed', status: response?.status })
}
