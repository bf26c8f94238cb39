/**
 * The HTML that the Worker itself makes: the dashboard's empty page, which `browser/` fills in, and
 * the page for a refusal. `html` escapes whatever is put into it.
 */
import { html, raw } from 'hono/html'
import { SCRIPT, STYLE } from './assets.ts'

type Markup = ReturnType<typeof html>

const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="#14a37f"><path d="M1 2h22v2.5H1zM2 14h5v8H2zM9.5 11h5v11h-5zM17 8h5v14h-5z"/></svg>'

const REFUSALS: Record<number, { title: string; advice: string; link: string; to: string }> = {
  401: {
    title: 'Sign in to Headroom',
    advice: "The password is the Worker's secret HEADROOM_API_TOKEN. Any user name will do.",
    link: 'Try again',
    to: '',
  },
  404: {
    title: 'There is no such page',
    advice: 'The link may be mistyped, or name a cluster that has left the configuration.',
    link: 'Show all clusters',
    to: '/',
  },
}

const FAILURE = {
  title: 'The Worker cannot show this page',
  advice: 'The fault is in the Worker, and says nothing of the clusters. Run headroom doctor.',
  link: 'Try again',
  to: '',
}

export function renderPage(nonce: string): Markup {
  return html`${renderHead('Headroom', nonce)}
<noscript><main class="refusal"><h1>This page needs JavaScript</h1><p><code>headroom status</code> shows the same.</p></main></noscript>
<div id="app"></div>
<script type="module" nonce="${nonce}">${raw(SCRIPT)}</script>`
}

export function renderRefusal(status: number, error: string, nonce: string): Markup {
  const { title, advice, link, to } = REFUSALS[status] ?? FAILURE
  return html`${renderHead(`${title} · Headroom`, nonce)}
<main class="refusal">
  <h1>${title}</h1>
  <p>${advice}</p>
  <p class="muted">The Worker says: ${error}.</p>
  <a class="button" href="${to}">${link}</a>
</main>`
}

function renderHead(title: string, nonce: string): Markup {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(ICON)}">
<style nonce="${nonce}">${raw(STYLE)}</style>`
}
