/** The small pieces of HTML that both kinds of card use, and that the page's script acts on. */
import { html } from 'hono/html'
import type { Scope } from '../../protocol/message.ts'

export type Markup = ReturnType<typeof html>

/** The script rewrites its text every second, as "4m 10s left" or "2m 5s ago". */
export function renderTime(at: string): Markup {
  return html`<time datetime="${at}" title="${at}">${at}</time>`
}

export function renderResyncButton(scope: Scope & { cluster: string }, what: string): Markup {
  return html`<button type="button" data-resync="${JSON.stringify(scope)}" title="Run a pass over ${what} now">Resync</button>`
}
