/**
 * The dashboard's HTML: the page, and the cards that its script fetches into it. All markup is made
 * in this folder with `html`, which escapes whatever is put into it. The script makes none.
 */
import { html, raw } from 'hono/html'
import type { ClusterState } from '../../protocol/api.ts'
import type { Cluster } from '../../protocol/config.ts'
import { renderClusterCard } from './cluster.ts'
import type { Markup } from './markup.ts'
import { renderRolloutCard } from './rollout.ts'
import { SCRIPT } from './script.ts'
import { STYLE } from './style.ts'

const LOGO =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="#14a37f" aria-hidden="true"><path d="M1 2h22v2.5H1zM2 14h5v8H2zM9.5 11h5v11h-5zM17 8h5v14h-5z"/></svg>'

/** A cluster's own card, and then one for each of its rollouts. */
export function renderCards(cluster: Cluster, state: ClusterState): Markup {
  return html`${renderClusterCard(cluster, state)}${state.rollouts.map(renderRolloutCard)}`
}

/** The page, with a placeholder card for each cluster that is shown, out of `total`. */
export function renderPage(shown: Cluster[], total: number, nonce: string): Markup {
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
  <section id="clusters">${shown.map((cluster) => renderClusterCard(cluster))}</section>
  <h2>Rollouts</h2>
  <section id="rollouts"></section>
  <p id="empty" class="empty" hidden>No rollouts to show.</p>
</main>
<script type="module" nonce="${nonce}">${raw(SCRIPT)}</script>`
}
