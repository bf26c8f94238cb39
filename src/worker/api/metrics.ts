/** The `/metrics` route, which reads the clusters afresh for each scrape. */
import { HTTPException } from 'hono/http-exception'
import type { Deployment } from '../deployment.ts'
import { createInspector, READ_TIMEOUT } from './inspect.ts'
import { clustersQuerySchema, pickClusters } from './params.ts'
import { formatMetrics } from './prometheus.ts'
import type { App, Route } from './route.ts'

/** A scrape reads its clusters all at once, in one invocation's memory and with its six connections. */
const MOST_CLUSTERS = 20
const DEFAULT_SCRAPE_TIMEOUT = 10_000

const getMetrics = {
  method: 'get',
  path: '/metrics',
  operationId: 'getMetrics',
  summary: 'Prometheus gauges',
  query: clustersQuerySchema,
  reply: { status: 200, type: 'text/plain' },
} as const satisfies Route

export function addMetricsRoute(app: App, deployment: Deployment): void {
  app.addRoute(getMetrics, async (c) => {
    const clusters = pickClusters(deployment.config.clusters, c.req.queries('cluster'))
    if (clusters.length > MOST_CLUSTERS) {
      throw new HTTPException(400, {
        message: `one scrape reads at most ${MOST_CLUSTERS} clusters; name them with ?cluster=`,
      })
    }
    // A dead cluster must be given up on while Prometheus still waits for the others' figures.
    const asked = Math.round(Number(c.req.header('x-prometheus-scrape-timeout-seconds')) * 1000)
    const timeout = Math.floor((asked > 0 ? asked : DEFAULT_SCRAPE_TIMEOUT) * 0.8)
    const inspect = createInspector(deployment, c.env, Math.min(timeout, READ_TIMEOUT))
    const states = await Promise.all(clusters.map((cluster) => inspect(cluster)))
    return c.body(formatMetrics(states), 200, {
      'content-type': 'text/plain; version=0.0.4; charset=utf-8',
    })
  })
}
