/**
 * The dashboard's code in the browser. It is text because bundlers rewrite functions, and it makes
 * no markup: it fetches cards, keeps them in order and runs the clocks.
 */
export const SCRIPT = `
const REFRESH = { moving: 3000, settled: 10000 }
// A browser opens six connections to a host. One stays free for the buttons.
const LANES = 5

const $ = (selector) => document.querySelector(selector)
const all = (selector, root = document) => [...root.querySelectorAll(selector)]
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds))
const next = (event) => new Promise((resolve) => addEventListener(event, resolve, { once: true }))

/** The Worker's clock less the browser's. */
let skew = 0
let freeLanes = LANES
const waiting = []

async function request(path, init) {
  // From the origin, since fetch refuses an address that has the password in it.
  const response = await fetch(location.origin + path, { ...init, signal: AbortSignal.timeout(40000) })
  if (response.ok) return response
  const body = await response.json().catch(() => ({}))
  throw new Error(body.error ?? 'HTTP ' + response.status)
}

async function inLane(work) {
  if (freeLanes-- <= 0) await new Promise((resolve) => waiting.push(resolve))
  try {
    return await work()
  } finally {
    freeLanes++
    waiting.shift()?.()
  }
}

async function fetchCards(name) {
  const askedAt = Date.now()
  const response = await request('/dashboard/' + name)
  skew = Date.parse(response.headers.get('headroom-read-at')) - askedAt
  const page = new DOMParser().parseFromString(await response.text(), 'text/html')
  return all('article', page).map((card) => Object.assign(card, { source: card.outerHTML }))
}

/** A card that has not changed stays in place, and so keeps the focus and any selected text. */
async function follow(card) {
  const name = card.dataset.cluster
  let rollouts = []
  for (;;) {
    while (document.hidden) await next('visibilitychange')
    try {
      const [fresh, ...found] = await inLane(() => fetchCards(name))
      if (fresh.source !== card.source) {
        card.replaceWith(fresh)
        card = fresh
      }
      if (card.dataset.health !== 'unreachable') rollouts = replace(rollouts, found)
    } catch (error) {
      card.source = undefined
      card.dataset.health = 'unreachable'
      card.querySelector('.health').textContent = 'No answer from the Worker: ' + error.message
    }
    for (const rollout of rollouts) rollout.classList.toggle('stale', card.dataset.health === 'unreachable')
    arrange()
    const isMoving = rollouts.some((rollout) => rollout.matches('[data-verdict=Progressing]:not(.stale)'))
    await Promise.race([sleep(isMoving ? REFRESH.moving : REFRESH.settled), next('resync ' + name)])
  }
}

function replace(before, found) {
  const gone = new Map(before.map((card) => [card.source, card]))
  const after = found.map((card) => gone.get(card.source) ?? $('#rollouts').appendChild(card))
  for (const card of after) gone.delete(card.source)
  for (const card of gone.values()) card.remove()
  return after
}

function arrange() {
  const words = $('#filter').value.toLowerCase().split(' ')
  const cards = all('.rollout').sort((a, b) => (a.dataset.order < b.dataset.order ? -1 : 1))
  let place = $('#rollouts').firstElementChild
  for (const card of cards) {
    if (card === place) place = place.nextElementSibling
    else place.before(card)
    const text = card.textContent.toLowerCase()
    card.hidden = !words.every((word) => text.includes(word))
  }
  $('#empty').hidden = cards.some((card) => !card.hidden) || $('[data-health=loading]') !== null
  summarise()
  runClocks()
}

function summarise() {
  const withVerdict = (...verdicts) =>
    all('.rollout:not(.stale)').filter((card) => verdicts.includes(card.dataset.verdict)).length
  const counts = [
    ['stuck', withVerdict('Failed', 'Stalled')],
    ['waiting', withVerdict('Waiting')],
    ['paused', withVerdict('Paused')],
    ['moving', withVerdict('Progressing')],
    ['complete', withVerdict('Complete')],
    ['unreachable', all('[data-health=unreachable]').length, 'cluster'],
    ['silent', all('[data-health=silent]').length, 'cluster'],
  ].filter(([, count]) => count > 0)
  const items = counts.map(([className, count, noun]) => {
    const textContent = [count, noun && noun + (count > 1 ? 's' : ''), className].filter(Boolean).join(' ')
    return Object.assign(document.createElement('span'), { className, textContent })
  })
  // A screen reader announces every change to it.
  if ($('#summary').textContent !== items.map((item) => item.textContent).join('')) $('#summary').replaceChildren(...items)
  const stuck = withVerdict('Failed', 'Stalled')
  document.title = (stuck > 0 ? '(' + stuck + ' stuck) ' : '') + 'Headroom'
}

/** The two largest units, as in "4m 10s". */
function duration(seconds) {
  const parts = [[seconds / 86400, 'd'], [(seconds / 3600) % 24, 'h'], [(seconds / 60) % 60, 'm'], [seconds % 60, 's']]
  const first = parts.findIndex(([count]) => count >= 1)
  return parts.slice(first).slice(0, 2).map(([count, unit]) => Math.floor(count) + unit).join(' ')
}

function runClocks() {
  for (const time of all('time')) {
    const left = Math.round((Date.parse(time.dateTime) - Date.now() - skew) / 1000)
    if (time.closest('.holders')) time.textContent = left > 0 ? duration(left) + ' left' : 'due'
    else time.textContent = duration(Math.max(0, -left)) + ' ago'
  }
}

async function resync(button) {
  const body = button.dataset.resync
  button.disabled = true
  try {
    await request('/api/v1/resync', { method: 'POST', body })
    button.textContent = 'Queued'
  } catch (error) {
    Object.assign(button, { textContent: 'Failed', title: error.message })
  }
  await sleep(2000)
  Object.assign(button, { textContent: 'Resync', disabled: false })
  dispatchEvent(new Event('resync ' + JSON.parse(body).cluster))
}

addEventListener('click', ({ target }) => target.dataset?.resync && resync(target))
$('#filter').addEventListener('input', arrange)
setInterval(runClocks, 1000)
arrange()
for (const card of all('.cluster')) follow(card)
`
