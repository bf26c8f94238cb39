/** The cron trigger. It reads no cluster itself, and only queues the work. */
import type { Requeue } from '../../engine/index.ts'
import { computeExpiry } from '../../protocol/message.ts'
import type { Deployment } from '../deployment.ts'
import { type Env, parseSecrets } from '../env.ts'
import { enqueue } from './enqueue.ts'

/** Enqueues one sweep for each cluster. */
export async function tick({ config, runtime }: Deployment, env: Env): Promise<void> {
  // A missing or weak secret fails the cron trigger itself, where it is easy to see.
  parseSecrets(env)
  const { clusters, intervalSeconds } = config
  const expiresAt = computeExpiry(runtime.now(), intervalSeconds)
  // Under a backlog the last messages expire unread, so each tick starts with another cluster.
  const first = Math.floor(expiresAt / (intervalSeconds * 1000)) % clusters.length
  const sweeps = [...clusters.slice(first), ...clusters.slice(0, first)].map(
    ({ name }): Requeue => ({
      message: { cluster: name, cause: 'tick', expiresAt },
      delaySeconds: 0,
    }),
  )
  await enqueue(env, sweeps)
}
