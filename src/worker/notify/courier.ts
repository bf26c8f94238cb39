/**
 * Delivery on the Durable Objects. Each cluster has a further object for each receiver, with an alarm,
 * connections and subrequests of its own, so a receiver that hangs holds up no pass and no other receiver.
 * It stores only its alarm. If that is lost, the next pass finds the outbox overdue and wakes it again.
 */
import { listReceivers } from '../../engine/index.ts'
import type { Receiver } from '../../protocol/config.ts'
import type { Deployment } from '../deployment.ts'
import { type Env, findClusterObjects } from '../env.ts'
import { OBJECT_ROUTES } from '../object-routes.ts'
import type { ObjectStorage } from '../platform.ts'
import { deliver, startRound } from './deliver.ts'

/** No cluster's name has a slash in it. */
function nameCourier(cluster: string, { urlSecret }: Pick<Receiver, 'urlSecret'>): string {
  return `${cluster}/${urlSecret}`
}

export function isCourier(name: string): boolean {
  return name.includes('/')
}

/** Each only sets its alarm before it answers. */
export async function wakeCouriers(
  env: Env,
  cluster: string,
  receivers: readonly Receiver[],
): Promise<void> {
  const objects = findClusterObjects(env)
  await Promise.all(
    receivers.map((receiver) =>
      objects
        ?.getByName(nameCourier(cluster, receiver))
        .fetch(OBJECT_ROUTES.deliver, { method: 'POST' }),
    ),
  )
}

export class Courier {
  readonly #name: string
  readonly #deployment: Deployment
  readonly #env: Env
  readonly #storage: ObjectStorage

  constructor(name: string, deployment: Deployment, env: Env, storage: ObjectStorage) {
    this.#name = name
    this.#deployment = deployment
    this.#env = env
    this.#storage = storage
  }

  wake(): Promise<void> {
    return this.#storage.setAlarm(this.#deployment.runtime.now())
  }

  async onAlarm(): Promise<void> {
    const { config } = this.#deployment
    const [clusterName, urlSecret] = this.#name.split('/')
    const cluster = config.clusters.find(({ name }) => name === clusterName)
    const receiver = listReceivers(config).find((one) => one.urlSecret === urlSecret)
    if (!cluster || !receiver) return
    const { nextAt } = await deliver(startRound(this.#deployment, this.#env), cluster, receiver)
    // An alarm that was set meanwhile is for news, and rings sooner.
    if (nextAt !== undefined && (await this.#storage.getAlarm()) === null)
      await this.#storage.setAlarm(Math.max(nextAt, this.#deployment.runtime.now()))
  }
}
