/** The Worker's HTTP side: the checks that every request passes, in order, and then the routes. */
import { bodyLimit } from 'hono/body-limit'
import { HTTPException } from 'hono/http-exception'
import { errorMessage } from '../../kube/errors.ts'
import type { Deployment } from '../deployment.ts'
import { parseSecrets } from '../env.ts'
import { requireApiToken } from './auth.ts'
import { addClusterRoutes } from './clusters.ts'
import { addDashboardRoutes, refuse } from './dashboard.ts'
import { addDiffRoute } from './diff.ts'
import { addLinkRoutes } from './link.ts'
import { addMetricsRoute } from './metrics.ts'
import { addOpenApiRoute } from './openapi.ts'
import { addResyncRoutes, WEBHOOK_PATH } from './resync.ts'
import { App, type Route } from './route.ts'

/** Enough for a large push event from GitHub, whose whole body is needed to check its signature. */
const MAX_BODY = 1024 * 1024

const checkHealth = {
  method: 'get',
  path: '/healthz',
  operationId: 'checkHealth',
  summary: 'Liveness',
  security: [],
  reply: { status: 200, type: 'text/plain' },
} as const satisfies Route

export function createApp(deployment: Deployment): App {
  const app = new App()
  app.onError((error, c) => {
    if (error instanceof HTTPException) return refuse(c, error.status, error.message)
    deployment.log({ event: 'request-failed', route: c.req.method, problem: errorMessage(error) })
    return refuse(c, 500, "the request failed; see the Worker's log")
  })
  app.notFound((c) => refuse(c, 404, 'no such route; see /api/v1/openapi.json'))

  // With a missing or weak secret nothing is served, not even the health check.
  app.use(async (c, next) => {
    c.header('cache-control', 'no-store')
    c.header('x-content-type-options', 'nosniff')
    c.set('secrets', parseSecrets(c.env))
    await next()
  })
  app.addRoute(checkHealth, (c) => c.text('ok'))
  addLinkRoutes(app, deployment)

  // Every route from here on needs the API token, so a new one cannot be left open by mistake. The
  // one exception is the webhook, which checks a signature itself. A route's `security` only
  // documents this, and opens nothing.
  app.use((c, next) => (c.req.path === WEBHOOK_PATH ? next() : requireApiToken(c, next)))
  app.use(
    bodyLimit({
      maxSize: MAX_BODY,
      onError: (c) => c.json({ error: 'the body is larger than 1 MiB' }, 413),
    }),
  )

  addClusterRoutes(app, deployment)
  addDiffRoute(app, deployment)
  addResyncRoutes(app, deployment)
  addMetricsRoute(app, deployment)
  addDashboardRoutes(app, deployment)
  addOpenApiRoute(app)
  return app
}
