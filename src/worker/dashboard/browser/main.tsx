/**
 * The dashboard in the browser. `live/` talks to the Worker, `model/` works out what its answers
 * mean with pure functions, and `views/` draws that.
 */
import { render } from 'preact'
import { followLink, readAddress } from './live/address.ts'
import { Poller } from './live/poller.ts'
import { App } from './views/app.tsx'

/** Answers from a large fleet come many to the second, and are drawn together. */
const DRAW_WITHIN = 250

let drawing: number | undefined
const poller = new Poller(() => {
  drawing ??= setTimeout(draw, DRAW_WITHIN)
})

function draw(): void {
  clearTimeout(drawing)
  drawing = undefined
  render(<App poller={poller} />, document.getElementById('app') as HTMLElement)
}

function followAddress(): void {
  const { chosen, cluster } = readAddress()
  poller.follow(chosen, cluster)
  draw()
}

addEventListener('click', followLink)
addEventListener('popstate', followAddress)
// Clocks run, and what has not been confirmed grows stale, with no answer to say so.
setInterval(() => document.hidden || draw(), 1000)
document.addEventListener('visibilitychange', draw)
followAddress()
