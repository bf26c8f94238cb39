/**
 * Generated from browser/main.ts by `npm run build:dashboard`. Do not edit it.
 *
 * The page needs its script as text. Keeping the text in a module lets the Worker be bundled as it
 * is, with no build step and no rule in a user's wrangler.toml.
 */
export const SCRIPT = `
/**
 * The dashboard's code in the browser. It fetches each cluster's cards from the Worker, keeps them
 * in order and runs their clocks. It makes no markup of its own, and imports nothing.
 *
 * The page gets this file from \`../script.ts\`. After a change here, run \`npm run build:dashboard\`.
 */

/** How long to wait before a cluster is read again, in milliseconds. */
const REFRESH = { moving: 3000, settled: 10_000 }
const REQUEST_TIMEOUT = 40_000
/** A browser opens six connections to a host. One stays free for the buttons. */
const MOST_READS = 5

/** The Worker's clock less the browser's. */
let clockSkew = 0
let freeReads = MOST_READS
const waitingReads                 = []
/** Each card's HTML as the Worker sent it, before the clocks in it were rewritten. */
const originalHtml = new WeakMap                     ()

function find                       (selector        , root             = document)    {
  const element = root.querySelector   (selector)
  if (!element) throw new Error(\`the page has no \${selector}\`)
  return element
}

function findAll                       (selector        , root             = document)      {
  return [...root.querySelectorAll   (selector)]
}

function sleep(milliseconds        )                {
  return new Promise((resolve) => setTimeout(resolve, milliseconds))
}

function waitForEvent(type        )                 {
  return new Promise((resolve) => addEventListener(type, resolve, { once: true }))
}

function describeError(error         )         {
  return error instanceof Error ? error.message : String(error)
}

/** Sends a request to the Worker, and throws the Worker's own words if it fails. */
async function request(path        , init              = {})                    {
  // The page's own address may have the password in it, and \`fetch\` refuses such an address.
  const url = location.origin + path
  const response = await fetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT) })
  if (response.ok) return response
  const body                     = await response.json().catch(() => ({}))
  throw new Error(body.error ?? \`HTTP \${response.status}\`)
}

/** Runs \`read\` as soon as fewer than {@link MOST_READS} others are running. */
async function limitReads   (read                  )             {
  if (freeReads-- <= 0) await new Promise      ((resolve) => waitingReads.push(resolve))
  try {
    return await read()
  } finally {
    freeReads++
    waitingReads.shift()?.()
  }
}

async function fetchCards(
  name        ,
)                                                             {
  const askedAt = Date.now()
  const response = await request(\`/dashboard/\${name}\`)
  clockSkew = Date.parse(response.headers.get('headroom-read-at') ?? '') - askedAt
  const cards = new DOMParser().parseFromString(await response.text(), 'text/html')
  for (const card of findAll('article', cards)) originalHtml.set(card, card.outerHTML)
  return { cluster: find('.cluster', cards), rollouts: findAll('.rollout', cards) }
}

/**
 * Keeps one cluster's cards up to date for as long as the page is open. A card that has not changed
 * stays in place, and so keeps the focus and any selected text.
 */
async function followCluster(placeholder             )                 {
  const name = placeholder.dataset.cluster ?? ''
  let card = placeholder
  let rollouts                = []
  for (;;) {
    while (document.hidden) await waitForEvent('visibilitychange')
    try {
      const fresh = await limitReads(() => fetchCards(name))
      if (originalHtml.get(fresh.cluster) !== originalHtml.get(card)) {
        card.replaceWith(fresh.cluster)
        card = fresh.cluster
      }
      // An unreachable cluster keeps the rollouts that were last seen in it.
      if (!isUnreachable(card)) rollouts = replaceRollouts(rollouts, fresh.rollouts)
    } catch (error) {
      originalHtml.delete(card)
      card.dataset.health = 'unreachable'
      find('.health', card).textContent = \`No answer from the Worker: \${describeError(error)}\`
    }
    for (const rollout of rollouts) rollout.classList.toggle('stale', isUnreachable(card))
    updatePage()
    const isMoving = rollouts.some((rollout) =>
      rollout.matches('[data-verdict=Progressing]:not(.stale)'),
    )
    const pause = sleep(isMoving ? REFRESH.moving : REFRESH.settled)
    await Promise.race([pause, waitForEvent(\`resync \${name}\`)])
  }
}

function isUnreachable(clusterCard             )          {
  return clusterCard.dataset.health === 'unreachable'
}

/** Swaps the cards that have changed for fresh ones, and gives those that are on the page afterwards. */
function replaceRollouts(shown               , fresh               )                {
  const byHtml = new Map(shown.map((card) => [originalHtml.get(card), card]))
  const kept = new Set(
    fresh.map((card) => byHtml.get(originalHtml.get(card)) ?? find('#rollouts').appendChild(card)),
  )
  for (const card of shown) if (!kept.has(card)) card.remove()
  return [...kept]
}

function updatePage()       {
  sortRollouts()
  filterRollouts()
  updateSummary()
  updateClocks()
}

/** Moves only the cards that are out of place, because a card that is moved loses the focus. */
function sortRollouts()       {
  const cards = findAll('.rollout').sort((a, b) =>
    (a.dataset.order ?? '') < (b.dataset.order ?? '') ? -1 : 1,
  )
  let next = find('#rollouts').firstElementChild
  for (const card of cards) {
    if (card === next) next = card.nextElementSibling
    else next?.before(card)
  }
}

function filterRollouts()       {
  const words = find                  ('#filter').value.toLowerCase().split(' ')
  const cards = findAll('.rollout')
  for (const card of cards) {
    const text = card.textContent.toLowerCase()
    card.hidden = !words.every((word) => text.includes(word))
  }
  const isLoading = findAll('[data-health=loading]').length > 0
  find('#empty').hidden = isLoading || cards.some((card) => !card.hidden)
}

/** Counts rollouts and troubled clusters for the page's header and title. */
function updateSummary()       {
  const countRollouts = (...verdicts          )         =>
    verdicts.flatMap((verdict) => findAll(\`.rollout[data-verdict=\${verdict}]:not(.stale)\`)).length
  const countClusters = (health        )         => findAll(\`[data-health=\${health}]\`).length
  const stuck = countRollouts('Failed', 'Stalled')
  const counts = [
    { state: 'stuck', count: stuck },
    { state: 'waiting', count: countRollouts('Waiting') },
    { state: 'paused', count: countRollouts('Paused') },
    { state: 'moving', count: countRollouts('Progressing') },
    { state: 'complete', count: countRollouts('Complete') },
    { state: 'unreachable', count: countClusters('unreachable'), noun: 'cluster' },
    { state: 'silent', count: countClusters('silent'), noun: 'cluster' },
  ]
  const items = counts
    .filter(({ count }) => count > 0)
    .map(({ state, count, noun }) => {
      const item = document.createElement('span')
      item.className = state
      item.textContent = \`\${count} \${noun ? \`\${noun}\${count > 1 ? 's' : ''} \` : ''}\${state}\`
      return item
    })
  // A screen reader announces every change to the summary, so it is left alone if it reads the same.
  const summary = find('#summary')
  if (summary.textContent !== items.map((item) => item.textContent).join(''))
    summary.replaceChildren(...items)
  document.title = stuck > 0 ? \`(\${stuck} stuck) Headroom\` : 'Headroom'
}

/** The two largest units, as in "4m 10s". */
function formatDuration(seconds        )         {
  const parts = [
    { count: seconds / 86_400, unit: 'd' },
    { count: (seconds / 3600) % 24, unit: 'h' },
    { count: (seconds / 60) % 60, unit: 'm' },
    { count: seconds % 60, unit: 's' },
  ]
  const first = parts.findIndex(({ count, unit }) => count >= 1 || unit === 's')
  return parts
    .slice(first, first + 2)
    .map(({ count, unit }) => \`\${Math.floor(count)}\${unit}\`)
    .join(' ')
}

/** A holder's time counts down, and a heartbeat's counts up. Both go by the Worker's clock. */
function updateClocks()       {
  for (const time of findAll                 ('time')) {
    const left = Math.round((Date.parse(time.dateTime) - Date.now() - clockSkew) / 1000)
    if (time.closest('.holders'))
      time.textContent = left > 0 ? \`\${formatDuration(left)} left\` : 'due'
    else time.textContent = \`\${formatDuration(Math.max(0, -left))} ago\`
  }
}

/** Asks for a pass, shows the outcome on the button for a moment, and has the cluster read again. */
async function resync(button                   , body        )                {
  button.disabled = true
  try {
    await request('/api/v1/resync', { method: 'POST', body })
    button.textContent = 'Queued'
  } catch (error) {
    button.textContent = 'Failed'
    button.title = describeError(error)
  }
  await sleep(2000)
  button.textContent = 'Resync'
  button.disabled = false
  const { cluster }                      = JSON.parse(body)
  dispatchEvent(new Event(\`resync \${cluster}\`))
}

addEventListener('click', ({ target }) => {
  if (target instanceof HTMLButtonElement && target.dataset.resync)
    void resync(target, target.dataset.resync)
})
find('#filter').addEventListener('input', updatePage)
setInterval(updateClocks, 1000)
updatePage()
for (const card of findAll('.cluster')) void followCluster(card)
`
