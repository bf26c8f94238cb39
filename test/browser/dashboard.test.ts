/** The dashboard in Chromium, served by the Worker in workerd from a real API server. */
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { cloneSetIn } from '../rig/clonesets.ts'
import { sendJson, startServer } from '../rig/http.ts'
import { install, startControlPlane, startHeadroom, startKubelet } from '../rig/index.ts'
import { launchChromium } from './chromium.ts'

const HOSTILE = `"'><img src=x onerror=alert(1)></article><script>alert(2)</script>&amp;`

let plane
let kubelet
let worker
let browser
let dead
let liar
let isLiarUp = true

/** Repeats what the real cluster says of two namespaces, with names that no API server would admit. */
async function lie({ method, url }, response) {
  if (!isLiarUp || method !== 'GET') return sendJson(response, { message: HOSTILE }, 504)
  if (url.includes('headroom-heartbeat')) return sendJson(response, { message: HOSTILE }, 403)
  const { status, body } = await plane.api.request('GET', url)
  // A kind that is not served gets a bare page, which must reach the Worker as it is.
  if (typeof body === 'string') return response.writeHead(status).end(body)
  body.items &&= body.items.filter(({ metadata }) => ['aaa', 'broken'].includes(metadata.namespace))
  for (const { metadata } of body.items ?? [])
    if (body.kind === 'PodList' || metadata.name === 'aaa') metadata.name += HOSTILE
  sendJson(response, body, status)
}

beforeAll(async () => {
  plane = await startControlPlane({ name: 'live', controllers: false })
  await install(plane, ['cloneset'])
  kubelet = await startKubelet(plane)
  dead = await startServer(() => {})
  liar = await startServer((request, response) =>
    lie(request, response).catch(() => response.end()),
  )
  const others = Object.entries({ dead, liar }).map(([name, { url }]) => ({
    name,
    url,
    token: 'x',
  }))
  const clusters = [
    { name: 'live', manage: ['cloneset'] },
    { name: 'liar', labels: { [HOSTILE]: HOSTILE } },
  ]
  worker = await startHeadroom([others[0], plane, others[1]], [], {
    config: { clusters },
    interval: 3600,
  })
  browser = await launchChromium()

  const [settled, broken, soaking] = ['aaa', 'broken', 'soaking'].map((name) =>
    cloneSetIn(plane, name),
  )
  await settled.create({ replicas: 2 })
  await broken.create({ replicas: 4, updateStrategy: { maxUnavailable: 1, maxSurge: 0 } })
  await soaking.create({ replicas: 8, minReadySeconds: 3000 })
  await Promise.all([
    settled.reaches('Complete'),
    broken.reaches('Complete'),
    soaking.reaches('Soaking'),
  ])
  await broken.release('crash:v2', { progressDeadlineSeconds: 2 })
  await broken.reaches('TooManyFailures')
})

afterAll(async () => {
  await browser?.close()
  kubelet?.stop()
  await worker?.stop()
  await Promise.all([dead?.stop(), liar?.stop(), plane?.stop()])
})

/** Opens the dashboard. A script error, a dialog, a breach of the policy or an outside request fails the test. */
async function open(path, options = {}) {
  const httpCredentials = { username: '', password: worker.token }
  const page = await browser.newPage({ httpCredentials, ...options })
  const faults = []
  page.on('pageerror', (error) => faults.push(error.message))
  page.on('dialog', (dialog) => faults.push(`dialog ${dialog.message()}`) && dialog.dismiss())
  page.on('console', (line) => line.text().includes('Content Security') && faults.push(line.text()))
  page.on(
    'request',
    (request) => request.url().startsWith(worker.url) || faults.push(request.url()),
  )
  onTestFinished(async () => {
    await page.close()
    expect(faults).toEqual([])
  })
  await page.goto(worker.url + path)
  return Object.assign(page, { faults })
}

const titles = (page) => page.locator('.rollout:visible h3').allTextContents()
const health = (page, name) => page.locator(`[data-cluster=${name}]`).getAttribute('data-health')
const card = (page, name) => page.locator('.rollout', { hasText: `${name}/${name}` })

test('shows the stuck rollout first while a dead cluster is still being waited for', async () => {
  const page = await open('/?cluster=dead&cluster=live')
  await expect.poll(() => titles(page)).toEqual(['broken/broken', 'soaking/soaking', 'aaa/aaa'])
  expect(await health(page, 'dead')).toBe('loading')
  expect(await health(page, 'live')).toBe('ok')
  expect(await page.title()).toBe('(1 stuck) Headroom')
  expect(await card(page, 'broken').textContent()).toContain('CrashLoopBackOff')
  expect(await card(page, 'broken').locator('.way-out code').allTextContents()).toEqual([
    'spec.template',
    'headroom undo cloneset/broken -n broken',
    'annotation kube-headroom.dev/max-failures',
  ])

  await expect.poll(() => health(page, 'dead')).toBe('unreachable')
  expect(await page.locator('#summary').textContent()).toContain('1 cluster unreachable')
  await page.getByLabel('Filter rollouts').fill('FAILED live')
  expect(await titles(page)).toEqual(['broken/broken'])
})

test('draws the floor at the end of the members that must stay available', async () => {
  const gauge = card(await open('/?cluster=live'), 'broken').locator('svg')
  const edges = (selector) =>
    gauge
      .locator(selector)
      .evaluateAll((shapes) =>
        shapes.map((shape) => shape.getBBox()).map(({ x, width }) => Math.round(x + width)),
      )
  await expect.poll(() => edges('rect.outdated')).toHaveLength(3)
  expect(await edges('.floor line')).toEqual([(await edges('rect.outdated'))[2]])
  expect(await edges('.ceiling line')).toEqual(await edges('rect.failed'))
})

test("counts down by the Worker's clock, however wrong the browser's is", async () => {
  const page = await open('/healthz')
  await page.clock.install({ time: new Date('2001-01-01') })
  await page.goto(`${worker.url}/?cluster=live`)
  const clock = card(page, 'soaking').locator('time').first()
  const first = await clock.textContent()
  expect(first).toMatch(/^4\dm \d+s left$/)
  await expect.poll(() => clock.textContent()).not.toBe(first)
  expect(await card(page, 'soaking').locator('.more').textContent()).toBe('and 3 more')
  expect(await card(page, 'soaking').locator('.message').textContent()).not.toContain('until')
})

test('refreshes by itself, and leaves unchanged cards in place', async () => {
  const page = await open('/?cluster=live')
  const button = card(page, 'broken').getByRole('button')
  await button.focus()
  const set = cloneSetIn(plane, 'late')
  await set.create({ replicas: 1 })
  await expect.poll(() => titles(page)).toContain('late/late')
  await plane.api.delete(set.path)
  await expect.poll(() => titles(page)).not.toContain('late/late')
  expect(await button.evaluate((element) => element === document.activeElement)).toBe(true)
})

test('runs a pass over a rollout when its button is pressed', async () => {
  await card(await open('/?cluster=live'), 'aaa')
    .getByRole('button')
    .click()
  await expect
    .poll(() => worker.passes.filter(({ cause }) => cause === 'resync'))
    .toMatchObject([{ cluster: 'live', controller: 'cloneset', namespace: 'aaa' }])
})

test('shows hostile names and messages as text, and keeps the last cards of a cluster that dies', async () => {
  const page = await open('/?cluster=liar')
  await expect.poll(() => titles(page)).toEqual(['broken/broken', `aaa/aaa${HOSTILE}`])
  for (const part of ['.cluster .facts', '.problem', '.message', '.holders'])
    expect(await page.locator(part).first().textContent()).toContain(HOSTILE)
  expect(await page.locator('main img, main script').count()).toBe(0)

  isLiarUp = false
  onTestFinished(() => {
    isLiarUp = true
  })
  await expect.poll(() => page.locator('.rollout.stale').count()).toBe(2)
  expect(await page.locator('#summary').textContent()).toBe('1 cluster unreachable')
})

test('runs no script that gets into the page', async () => {
  const page = await open('/?cluster=live')
  await page.evaluate(() =>
    document.body.insertAdjacentHTML('beforeend', '<img src="data:," onerror="alert(1)">'),
  )
  await expect.poll(() => page.faults).toEqual([expect.stringContaining('Content Security')])
  page.faults.length = 0
})

test("refuses another site's form, though the browser remembers the password", async () => {
  const page = await open('/?cluster=live')
  const form = `<form method="post" action="${worker.url}/api/v1/resync"><button>Go</button></form>`
  const site = await startServer((_, response) =>
    response.setHeader('content-type', 'text/html').end(form),
  )
  onTestFinished(site.stop)
  page.removeAllListeners('request')
  await page.goto(site.url)
  await page.getByRole('button').click()
  await expect.poll(() => page.content()).toContain('cross-site requests are refused')
})

test('fits a phone, in light and in dark', async () => {
  const backgrounds = []
  for (const colorScheme of ['light', 'dark']) {
    const page = await open('/?cluster=live&cluster=liar', {
      colorScheme,
      viewport: { width: 360, height: 740 },
    })
    await expect.poll(() => titles(page)).toHaveLength(5)
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360)
    backgrounds.push(await page.evaluate(() => getComputedStyle(document.body).backgroundColor))
  }
  expect(backgrounds[0]).not.toBe(backgrounds[1])
})
