/**
 * On the objects, a member that asked its hub for the watch token would be billed a second request at
 * every tick. So the cron asks each hub once, and the answer goes along with its members' ticks.
 */
import { askProxy, type Requeue } from '../../engine/index.ts'
import type { Cluster } from '../../protocol/config.ts'
import type { Deployment } from '../deployment.ts'
import { createLocator, type Env } from '../env.ts'
import { reach } from '../reach.ts'
import { chooseScheduler } from './scheduler.ts'

/** A hub that hangs holds up only its own members' ticks. */
export async function wakeWithHubTokens(
  deployment: Deployment,
  env: Env,
  ticks: readonly Requeue[],
): Promise<void> {
  const clusters = new Map(deployment.config.clusters.map((cluster) => [cluster.name, cluster]))
  const [locate, runtime] = [createLocator(env), reach(deployment, env)]
  const ask = async (hub: Cluster): Promise<string | undefined> =>
    (await askProxy({ ...(await locate(hub)), runtime }))?.tokens.members

  const byHub = Map.groupBy(ticks, ({ message: { cluster, rest } }) => {
    const { hub = cluster } = clusters.get(cluster) ?? {}
    return rest && hub !== cluster ? clusters.get(hub) : undefined
  })
  const results = await Promise.allSettled(
    Array.from(byHub, async ([hub, own]) => {
      if (!hub) return chooseScheduler(env).wake(own)
      // The empty token fits no note. A member's sweep says what is wrong with its hub.
      const rest = { hubToken: (await ask(hub).catch(() => undefined)) ?? '' }
      return chooseScheduler(env).wake(
        own.map((tick) => ({ ...tick, message: { ...tick.message, rest } })),
      )
    }),
  )
  for (const result of results) if (result.status === 'rejected') throw result.reason
}
