/**
 * The Cloudflare Worker, which the package exports as `./worker`. Cron, alarms and queues go to
 * `schedule/`, proxies that dial in go to `link/`, and other HTTP requests go to `api/`.
 */
import { CONTROLLERS } from '../controllers/index.ts'
import { MemoryPool } from '../engine/index.ts'
import { describeIssues } from '../kube/errors.ts'
import { systemRuntime } from '../kube/transport.ts'
import { type ConfigInput, configSchema } from '../protocol/config.ts'
import { createApp } from './api/app.ts'
import { ClusterObject } from './cluster-object.ts'
import type { Deployment } from './deployment.ts'
import type { Env as Bindings, QueueEnv } from './env.ts'
import { type ObjectState, upgradeOnCloudflare } from './platform.ts'
import { consume } from './schedule/consume.ts'
import { Pending } from './schedule/pending.ts'
import { tick } from './schedule/tick.ts'
import { Turns } from './schedule/turns.ts'

export type { Bindings, ConfigInput as Config, QueueEnv as Env }

/** The default export of a Cloudflare Worker. */
export interface Worker<Env = QueueEnv> {
  fetch(request: Request, env: Env): Response | Promise<Response>
  scheduled(controller: unknown, env: Env): Promise<void>
  queue(batch: { messages: readonly { body: unknown }[] }, env: Env): Promise<void>
}

/**
 * Builds the Worker for a list of clusters. A mistake in the list throws here, which fails the deploy.
 *
 * @example
 * import config from './headroom.json'
 * export default createWorker(config)
 * export const ClusterObject = createClusterObject(config)
 */
export function createWorker(input: ConfigInput): Worker<QueueEnv | Bindings> {
  const deployment = deploy(input)
  const app = createApp(deployment)
  return {
    fetch: (request, env) => app.fetch(request, env),
    scheduled: (_controller, env) => tick(deployment, env),
    queue: (batch, env) =>
      consume(
        deployment,
        env,
        batch.messages.map(({ body }) => body),
      ),
  }
}

/** Builds the class of the clusters' Durable Objects, which `wrangler.toml` binds as `CLUSTERS`. */
export function createClusterObject(
  input: ConfigInput,
): new (
  state: ObjectState,
  env: Bindings,
) => ClusterObject {
  const deployment = deploy(input)
  return class extends ClusterObject {
    constructor(state: ObjectState, env: Bindings) {
      super(deployment, upgradeOnCloudflare, state, env)
    }
  }
}

function deploy(input: ConfigInput): Deployment {
  const { data: config, error } = configSchema.safeParse(input)
  if (error) throw new Error(`The Headroom configuration is invalid: ${describeIssues(error)}`)
  return {
    config,
    controllers: CONTROLLERS,
    runtime: systemRuntime,
    memory: new MemoryPool(systemRuntime),
    turns: new Turns(),
    pending: new Pending(),
    newId: () => crypto.randomUUID(),
    log: (entry) => console.log(JSON.stringify(entry)),
  }
}
