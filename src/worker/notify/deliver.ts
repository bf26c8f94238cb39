/** Sends one receiver what one cluster's outbox owes it. Both schedulers do this, and never in a pass's invocation. */
import {
  type Answer,
  type Attempt,
  claim,
  findDueTime,
  OutboxStore,
  RequestQuota,
  settle,
} from '../../engine/index.ts'
import { Client } from '../../kube/client.ts'
import { errorMessage } from '../../kube/errors.ts'
import type { Runtime } from '../../kube/transport.ts'
import type { Cluster, Receiver } from '../../protocol/config.ts'
import type { Deployment } from '../deployment.ts'
import { createLocator, type Env } from '../env.ts'
import { reach } from '../reach.ts'
import { post } from './post.ts'

/** An invocation starts no further attempt after this long. */
const ROUND_LASTS = 30_000

/** What the deliveries of one invocation have in common. */
export interface Round {
  deployment: Deployment
  env: Env
  runtime: Runtime
  quota: RequestQuota
}

export function startRound(deployment: Deployment, env: Env): Round {
  const runtime = reach(deployment, env)
  const limits = { requests: deployment.config.subrequests, bytes: Infinity }
  const quota = new RequestQuota({ ...limits, deadline: runtime.now() + ROUND_LASTS })
  return { deployment, env, runtime, quota }
}

export async function openOutbox(round: Round, cluster: Cluster): Promise<OutboxStore> {
  const { deployment, env, runtime, quota } = round
  const client = new Client({ ...(await createLocator(env)(cluster)), runtime, meter: quota })
  return new OutboxStore(client, deployment.newId(), runtime.now())
}

export interface Delivered {
  /** When to go on. Absent if nothing is owed, or if the outbox could not be reached. */
  nextAt?: number
  hasReceiverFailed?: boolean
}

/** Never throws. It stops at the first attempt that fails. */
export async function deliver(
  round: Round,
  cluster: Cluster,
  receiver: Receiver,
): Promise<Delivered> {
  const { deployment, env, runtime, quota } = round
  const log = (event: string, fields: object): void =>
    deployment.log({ event, cluster: cluster.name, receiver: receiver.urlSecret, ...fields })
  try {
    const store = await openOutbox(round, cluster)
    for (;;) {
      const { attempt, outbox } = await store.update((stored) =>
        claim(stored, receiver, runtime.now()),
      )
      if (!attempt) return { nextAt: findDueTime(outbox, receiver) }
      quota.request()
      // The outbox is the cluster's to write, and no cluster may speak for another.
      for (const notification of attempt.notifications) notification.cluster = cluster.name
      const answer = await post(runtime, env, receiver, attempt.notifications)
      log(answer.problem ? 'notification-failed' : 'notification-sent', describe(attempt, answer))
      const now = runtime.now()
      const settled = await store.update((stored) =>
        settle(stored, receiver, { attempt, answer, now }),
      )
      if (settled.isGivenUp) log('notification-dropped', describe(attempt, answer))
      const hasReceiverFailed = answer.problem !== undefined
      if (hasReceiverFailed || !mayGoOn(round))
        return { nextAt: findDueTime(settled.outbox, receiver), hasReceiverFailed }
    }
  } catch (error) {
    log('notification-failed', { problem: `outbox: ${errorMessage(error)}` })
    return {}
  }
}

export function mayGoOn({ quota, runtime }: Round): boolean {
  return quota.forWrites > 0 && !quota.isOverdue(runtime.now())
}

function describe({ notifications }: Attempt, { problem }: Answer): object {
  return { ids: notifications.map(({ id }) => id), problem }
}
