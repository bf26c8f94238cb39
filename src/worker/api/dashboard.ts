/**
 * The dashboard's routes. The page is a shell made from the configuration alone. Its script then
 * fetches each cluster's cards separately, so that a dead cluster holds up no other.
 */
import { renderCards, renderPage } from '../dashboard/index.ts'
import type { Deployment } from '../deployment.ts'
import { createInspector } from './inspect.ts'
import { clustersQuerySchema, pickClusters, requireCluster } from './params.ts'
import type { App, Route } from './route.ts'

/** An open page reads each of its clusters every few seconds, so their number is bounded. */
const MOST_CLUSTERS = 100

const reply = { status: 200, type: 'text/html' } as const

const showDashboard = {
  method: 'get',
  path: '/',
  operationId: 'showDashboard',
  summary: 'The dashboard',
  query: clustersQuerySchema,
  reply,
} as const satisfies Route

const showCluster = {
  method: 'get',
  path: '/dashboard/:cluster',
  operationId: 'showCluster',
  summary: "One cluster's part of the dashboard. Its markup may change",
  reply,
} as const satisfies Route

export function addDashboardRoutes(app: App, deployment: Deployment): void {
  const { clusters } = deployment.config

  app.addRoute(showDashboard, (c) => {
    const nonce = crypto.randomUUID()
    const shown = pickClusters(clusters, c.req.queries('cluster')).slice(0, MOST_CLUSTERS)
    c.header('content-security-policy', formatPolicy(`'nonce-${nonce}'`))
    return c.html(renderPage(shown, clusters.length, nonce))
  })

  app.addRoute(showCluster, async (c) => {
    const cluster = requireCluster(clusters, c.req.param('cluster'))
    const state = await createInspector(deployment, c.env)(cluster)
    c.header('content-security-policy', formatPolicy("'none'"))
    c.header('headroom-read-at', state.readAt)
    return c.html(renderCards(cluster, state))
  })
}

/** A Content-Security-Policy that allows only the scripts and styles that `source` matches. */
function formatPolicy(source: string): string {
  return `default-src 'none'; script-src ${source}; style-src ${source}; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`
}
