/**
 * The dashboard's routes. Each gives the same page, whose script shows what the address names. The
 * script reads each cluster by itself from the JSON API, so that a dead cluster holds up no other.
 */
import type { Context } from 'hono'
import type { ContentfulStatusCode } from 'hono/utils/http-status'
import { renderPage, renderRefusal } from '../dashboard/index.ts'
import type { Deployment } from '../deployment.ts'
import { clustersQuerySchema, pickClusters, requireCluster } from './params.ts'
import type { App, Route } from './route.ts'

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
  summary: "The dashboard's page for one cluster",
  reply,
} as const satisfies Route

const showRollout = {
  method: 'get',
  path: '/dashboard/:cluster/:kind/:namespace/:name',
  operationId: 'showRollout',
  summary: "The dashboard's page for one rollout",
  reply,
} as const satisfies Route

export function addDashboardRoutes(app: App, { config: { clusters } }: Deployment): void {
  const show = (c: Context): Response | Promise<Response> => {
    const named = c.req.param('cluster')
    if (named !== undefined) requireCluster(clusters, named)
    pickClusters(clusters, c.req.queries('cluster'))
    return c.html(renderPage(allowOwnCode(c)))
  }
  app.addRoute(showDashboard, show)
  app.addRoute(showCluster, show)
  app.addRoute(showRollout, show)
}

/** A program gets `{error}`. A person who has opened a page in a browser gets a page. */
export function refuse(
  c: Context,
  status: ContentfulStatusCode,
  error: string,
): Response | Promise<Response> {
  const isForPrograms = /^\/(api|webhooks|link|metrics|healthz)\b/.test(c.req.path)
  if (isForPrograms || !c.req.header('accept')?.includes('text/html'))
    return c.json({ error }, status)
  return c.html(renderRefusal(status, error, allowOwnCode(c)), status)
}

/**
 * Sets a Content-Security-Policy, and gives the nonce that the page's own script and style must
 * carry. With Trusted Types required and none allowed, no script can turn text into markup.
 */
function allowOwnCode(c: Context): string {
  const nonce = crypto.randomUUID()
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src 'nonce-${nonce}'`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ]
  c.header('content-security-policy', policy.join('; '))
  return nonce
}
