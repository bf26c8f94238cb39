import { Hono } from 'hono'
import { bodyLimit } from 'hono/body-limit'
import { HTTPException } from 'hono/http-exception'
import { errorMessage } from '../../kube/errors.ts'
import { addDashboardRoutes } from '../dashboard/index.ts'
import type { Deployment } from '../deployment.ts'
import { type Env, parseSecrets, type Secrets } from '../env.ts'
import { requireApiToken } from './auth.ts'
import { addClusterRoutes } from './clusters.ts'
import { addMetricsRoute } from './metrics.ts'
import { describeApi } from './openapi.ts'
import { addResyncRoutes } from './resync.ts'

export type AppEnv = { Bindings: Env; Variables: { secrets: Secrets } }

/** Room for the largest push event that is likely, though nothing in it is read. */
const MAX_BODY = 1024 * 1024

export function createApp(deployment: Deployment): Hono<AppEnv> {
  const app = new Hono<AppEnv>()
  app.onError((error, c) => {
    if (error instanceof HTTPException) return c.json({ error: error.message }, error.status)
    deployment.log({ event: 'request-failed', route: c.req.method, problem: errorMessage(error) })
    return c.json({ error: "the request failed; see the Worker's log" }, 500)
  })
  app.notFound((c) => c.json({ error: 'no such route; see /api/v1/openapi.json' }, 404))

  // With a missing or weak secret nothing is served, not even the health check.
  app.use(async (c, next) => {
    c.header('cache-control', 'no-store')
    c.header('x-content-type-options', 'nosniff')
    c.set('secrets', parseSecrets(c.env))
    await next()
  })
  app.get('/healthz', (c) => c.text('ok'))
  // Everything is closed unless it is listed here, so a new route cannot be left open by mistake.
  app.use((c, next) => (c.req.path === '/webhooks/resync' ? next() : requireApiToken(c, next)))
  app.use(
    bodyLimit({
      maxSize: MAX_BODY,
      onError: (c) => c.json({ error: 'the body is larger than 1 MiB' }, 413),
    }),
  )

  addClusterRoutes(app, deployment)
  addResyncRoutes(app, deployment)
  addMetricsRoute(app, deployment)
  addDashboardRoutes(app, deployment)
  app.get('/api/v1/openapi.json', (c) => c.json(describeApi()))
  return app
}
