/** The cron trigger. It asks the scheduler for one sweep of each cluster, and then sees to notifications. */
import { mayRest, type Requeue } from '../../engine/index.ts'
import { computeExpiry } from '../../protocol/message.ts'
import type { Deployment } from '../deployment.ts'
import { type Env, findClusterObjects, parseSecrets } from '../env.ts'
import { notifyFromCron } from '../notify/from-cron.ts'
import { runBatch } from './consume.ts'
import { wakeWithHubTokens } from './hub-tokens.ts'
import { chooseScheduler, WakeFailure } from './scheduler.ts'

/** If the scheduler refuses a sweep, the trigger fails, where that is easy to see. */
export async function tick(deployment: Deployment, env: Env): Promise<void> {
  // So does a missing or weak secret.
  parseSecrets(env)
  const { clusters, intervalSeconds } = deployment.config
  const expiresAt = computeExpiry(deployment.runtime.now(), intervalSeconds)
  // Under a backlog the last messages expire unread, so each tick starts with another cluster.
  const first = Math.floor(expiresAt / (intervalSeconds * 1000)) % clusters.length
  const inTurn = [...clusters.slice(first), ...clusters.slice(0, first)]
  const rest = mayRest(deployment.config) ? {} : undefined
  const sweeps = inTurn.map(
    ({ name }): Requeue => ({
      message: { cluster: name, cause: 'tick', expiresAt, rest },
      delaySeconds: 0,
    }),
  )
  try {
    if (findClusterObjects(env)) await wakeWithHubTokens(deployment, env, sweeps)
    else await chooseScheduler(env).wake(sweeps)
  } catch (error) {
    // Other messages can use up the day's queue operations, and sweeps must go on without them.
    // The objects keep their ticks' share back instead: see `free-plan.ts`.
    if (error instanceof WakeFailure && !findClusterObjects(env)) {
      const missed = error.missed.map(({ message }) => message)
      await runBatch(deployment, env, missed)
    }
    throw error
  } finally {
    await notifyFromCron(deployment, env, inTurn)
  }
}
