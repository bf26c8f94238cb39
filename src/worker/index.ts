/**
 * The Cloudflare Worker, which the package exports as `./worker`. Cron and the queues go to
 * `schedule/`, and HTTP requests go to `api/`, which has `dashboard/` render its pages.
 */
import { CONTROLLERS } from '../controllers/index.ts'
import { MemoryPool } from '../engine/index.ts'
import { describeIssues } from '../kube/errors.ts'
import { systemRuntime } from '../kube/transport.ts'
import { type ConfigInput, configSchema } from '../protocol/config.ts'
import { createApp } from './api/app.ts'
import type { Deployment } from './deployment.ts'
import type { Env } from './env.ts'
import { consume } from './schedule/consume.ts'
import { tick } from './schedule/tick.ts'

export type { ConfigInput as Config, Env }

/** The default export of a Cloudflare Worker. */
export interface Worker {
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
 */
export function createWorker(input: ConfigInput): Worker {
  const { data: config, error } = configSchema.safeParse(input)
  if (error) throw new Error(`The Headroom configuration is invalid: ${describeIssues(error)}`)
  const deployment: Deployment = {
    config,
    controllers: CONTROLLERS,
    runtime: systemRuntime,
    memory: new MemoryPool(systemRuntime),
    newId: () => crypto.randomUUID(),
    log: (entry) => console.log(JSON.stringify(entry)),
  }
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
