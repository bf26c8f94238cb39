/**
 * The cron trigger's part in notifications. On the queues it delivers them, since a consumer that waited
 * for a receiver would hold up its batch and the next, and the trigger's invocation runs no passes.
 */
import { isDue, listReceivers } from '../../engine/index.ts'
import { Failure } from '../../kube/errors.ts'
import { inParallel } from '../../kube/pool.ts'
import type { Cluster, Receiver } from '../../protocol/config.ts'
import type { Deployment } from '../deployment.ts'
import { type Env, findClusterObjects } from '../env.ts'
import { readAddress } from './address.ts'
import { deliver, mayGoOn, openOutbox, startRound } from './deliver.ts'

const READS_AT_ONCE = 4

/** Never throws. `clusters` are in the order in which they get their turn. */
export async function notifyFromCron(
  deployment: Deployment,
  env: Env,
  clusters: readonly Cluster[],
): Promise<void> {
  const receivers = listReceivers(deployment.config)
  // A bad secret should show before the first failure that it would hide.
  for (const receiver of receivers) {
    const address = readAddress(env, receiver)
    if (address instanceof Failure)
      deployment.log({
        event: 'notification-failed',
        receiver: receiver.urlSecret,
        problem: address.message,
      })
  }
  if (receivers.length === 0 || findClusterObjects(env)) return

  const round = startRound(deployment, env)
  // Each receiver has a line of its own, and so one connection. One that fails is left until the next tick.
  const lines = new Map<Receiver, Promise<boolean | undefined>>()
  const join = (receiver: Receiver, cluster: Cluster): void => {
    const ahead = lines.get(receiver) ?? Promise.resolve(false)
    const next = async (hasFailed?: boolean): Promise<boolean | undefined> =>
      hasFailed || !mayGoOn(round) || (await deliver(round, cluster, receiver)).hasReceiverFailed
    lines.set(receiver, ahead.then(next))
  }
  await inParallel(clusters, READS_AT_ONCE, async (cluster) => {
    if (!mayGoOn(round)) return
    // The cluster's own pass logs whatever keeps this from being read.
    const outbox = await openOutbox(round, cluster)
      .then((store) => store.read())
      .catch(() => undefined)
    for (const receiver of receivers)
      if (outbox && isDue(outbox, receiver, round.runtime.now())) join(receiver, cluster)
  })
  await Promise.all(lines.values())
}
