import { html } from 'hono/html'
import type { Scope } from '../../protocol/message.ts'

export type Markup = ReturnType<typeof html>

/** The script rewrites it every second, as "in 4m 10s" or "2m ago". */
export function moment(at: string): Markup {
  return html`<time datetime="${at}" title="${at}">${at}</time>`
}

export function resyncButton(scope: Scope & { cluster: string }, what: string): Markup {
  return html`<button type="button" data-resync="${JSON.stringify(scope)}" title="Run a pass over ${what} now">Resync</button>`
}
