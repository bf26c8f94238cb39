import type { Hono } from 'hono'
import { html, raw } from 'hono/html'
import type { Cluster } from '../../protocol/config.ts'
import type { AppEnv } from '../api/app.ts'
import { inspector } from '../api/inspect.ts'
import { clusterNamed, pickClusters } from '../api/params.ts'
import type { Deployment } from '../deployment.ts'
import { clusterCard } from './cluster.ts'
import type { Markup } from './markup.ts'
import { rolloutCard } from './rollout.ts'
import { SCRIPT } from './script.ts'
import { STYLE } from './style.ts'

/** An open page reads each of its clusters again and again. */
const MOST_CLUSTERS = 100

const LOGO =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="#14a37f" aria-hidden="true"><path d="M1 2h22v2.5H1zM2 14h5v8H2zM9.5 11h5v11h-5zM17 8h5v14h-5z"/></svg>'

/**
 * The page is a shell made from the configuration. Its script fetches each cluster's cards by
 * themselves, so that a dead cluster holds up no other. All markup is made here, where `html`
 * escapes whatever is put into it.
 */
export function addDashboardRoutes(app: Hono<AppEnv>, deployment: Deployment): void {
  const { clusters } = deployment.config

  app.get('/', (c) => {
    const nonce = crypto.randomUUID()
    const shown = pickClusters(clusters, c.req.queries('cluster') ?? []).slice(0, MOST_CLUSTERS)
    c.header('content-security-policy', policy(`'nonce-${nonce}'`))
    return c.html(page(shown, clusters.length, nonce))
  })

  app.get('/dashboard/:cluster', async (c) => {
    const cluster = clusterNamed(clusters, c.req.param('cluster'))
    const state = await inspector(deployment, c.env)(cluster)
    c.header('content-security-policy', policy("'none'"))
    c.header('headroom-read-at', state.readAt)
    return c.html(html`${clusterCard(cluster, state)}${state.rollouts.map(rolloutCard)}`)
  })
}

function policy(code: string): string {
  return `default-src 'none'; script-src ${code}; style-src ${code}; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`
}

function page(shown: Cluster[], total: number, nonce: string): Markup {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Headroom</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(LOGO)}">
<style nonce="${nonce}">${raw(STYLE)}</style>
<header class="top">
  <h1><a href="/">${raw(LOGO)}Headroom</a></h1>
  <p id="summary" role="status"></p>
  <input id="filter" type="search" placeholder="Filter rollouts" aria-label="Filter rollouts">
</header>
<main>
  <noscript><p class="empty">This page needs JavaScript. <code>headroom status</code> shows the same.</p></noscript>
  <h2>Clusters${shown.length < total && html` <small>${shown.length} of ${total}; choose others with ?cluster=NAME</small>`}</h2>
  <section id="clusters">${shown.map((cluster) => clusterCard(cluster))}</section>
  <h2>Rollouts</h2>
  <section id="rollouts"></section>
  <p id="empty" class="empty" hidden>No rollouts to show.</p>
</main>
<script type="module" nonce="${nonce}">${raw(SCRIPT)}</script>`
}
