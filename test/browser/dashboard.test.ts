/** The dashboard in Chromium, served by the Worker in workerd from real API servers behind the real proxy. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { cloneSetIn } from '../rig/clonesets.ts'
import { configMap, deployment, namespace, onClusters, rolloutOn } from '../rig/fleet.ts'
import { sendJson, startServer } from '../rig/http.ts'
import { headroom, install, startControlPlane, startHeadroom, startKubelet } from '../rig/index.ts'
import { newSecret, startProxy } from '../rig/proxy.ts'
import { startRelay } from '../rig/relay.ts'
import { launchChromium } from './chromium.ts'
import { serveLargeFleet } from './large-fleet.ts'
import { expectAccessible, openPage, PHONE, read } from './page.ts'

const HOSTILE = `"'><img src=x onerror=alert(1)></article><script>alert(2)</script>&amp;`
const LONG = 'payments-reconciliation-worker-with-a-long-name'
const PASSWORDS = ['first-password', 'second-password']
const ACCESS = ['--fleet-kinds', 'Namespace,ConfigMap,Secret,Deployment']

let browser
let worker
let hub
let eu
let startWorker
const running = []
/** By cluster: given a request, gives the answer that it gets in the proxy's place, if any. */
const faults = {}

const hang = () => new Promise(() => {})
const answer = (status, message) => ({
  status,
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ kind: 'Status', message }),
})

/** Repeats what the real cluster says of two namespaces, with names that no API server would admit. */
async function lie({ method, url }, response) {
  if (method !== 'GET' || url.includes('headroom-heartbeat'))
    return sendJson(response, { message: HOSTILE }, 403)
  const { status, body } = await hub.api.request('GET', url)
  // A kind that is not served gets a bare page, which must reach the Worker as it is.
  if (typeof body === 'string') return response.writeHead(status).end(body)
  body.items &&= body.items.filter(({ metadata }) => ['aaa', 'broken'].includes(metadata.namespace))
  for (const { metadata } of body.items ?? [])
    if (body.kind === 'PodList' || metadata.name === 'aaa') metadata.name += HOSTILE
  sendJson(response, body, status)
}

const app = (name, image, password) => [
  namespace(name),
  configMap(name, 'settings', { motto: `${image} ${HOSTILE}` }),
  {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: name, name: 'login' },
    stringData: { password },
  },
  deployment(name, image),
]
const inStages = (prod = {}) => [
  { name: 'canary', clusterSelector: onClusters('hub') },
  { name: 'prod', ...prod },
]

async function release(name, image, strategy, reason) {
  const rollout = rolloutOn([hub], name)
  await rollout.create({
    manifests: app(name, 'app:v1', PASSWORDS[0]),
    strategy: { stages: inStages() },
  })
  await rollout.reaches('Complete')
  if (!image) return
  await hub.api.patch(rollout.path, {
    metadata: { annotations: { 'kube-headroom.dev/message': HOSTILE } },
    spec: { manifests: app(name, image, PASSWORDS[1]), strategy },
  })
  await rollout.reaches(reason)
}

async function breakSet(name, replicas, spec, reason) {
  const set = cloneSetIn(hub, name)
  await set.create({ replicas, updateStrategy: { maxUnavailable: '40%', maxSurge: 0 } })
  await set.reaches('Complete')
  await set.release('crash:v2', spec)
  await set.reaches(reason)
}

beforeAll(async () => {
  const planes = await Promise.all(['hub', 'eu'].map((name) => startControlPlane({ name })))
  ;[hub, eu] = planes
  running.push(...planes)
  const secret = newSecret()
  const [toHub, toEu] = await Promise.all(
    planes.map(async (plane) => {
      await install(plane, plane === hub ? ['cloneset'] : [])
      const proxy = await startProxy(plane, secret, ['--manage', 'cloneset', ...ACCESS])
      const relay = await startRelay(
        proxy.origin,
        (request, forward) => faults[plane.name]?.(request) ?? forward(),
      )
      running.push(await startKubelet(plane), proxy, relay)
      return { name: plane.name, url: relay.url + proxy.path, hub: 'hub' }
    }),
  )
  const dead = await startServer((_, response) =>
    sendJson(response, { message: 'cannot reach the API server' }, 504),
  )
  const liar = await startServer((request, response) =>
    lie(request, response).catch(() => response.end()),
  )
  running.push(dead, liar)
  const clusters = [
    toHub,
    toEu,
    { name: 'dead-1', url: dead.url },
    { name: 'dead-2', url: dead.url },
    { name: 'liar', url: liar.url, labels: { [HOSTILE]: HOSTILE } },
  ]
  // Only the two real clusters are managed, and every one is reached by its address.
  toHub.manage = ['cloneset']
  startWorker = (port = undefined) =>
    startHeadroom(
      clusters.map(({ name }) => ({ ...hub, name })),
      ACCESS,
      {
        config: { clusters },
        env: { HEADROOM_SECRET: secret },
        interval: 2,
        port,
      },
    )
  ;[worker, browser] = await Promise.all([startWorker(), launchChromium()])

  const create = async (name, spec, reason, options = {}) => {
    const set = cloneSetIn(hub, name, options)
    await set.create(spec)
    await set.reaches(reason)
  }
  await Promise.all([
    create('aaa', { replicas: 2 }, 'Complete'),
    create(LONG, { replicas: 8, minReadySeconds: 3000 }, 'Soaking', { namespace: 'soaking' }),
    breakSet('broken', 10, { progressDeadlineSeconds: 2 }, 'TooManyFailures'),
    breakSet('zebra', 2, {}, 'MembersDown'),
    release('done'),
    release('shop', 'app:v2', { stages: inStages({ approval: true }) }, 'AwaitingApproval'),
    release('bad', 'crash:v2', { progressDeadlineSeconds: 3 }, 'TooManyFailures'),
  ])
})

afterAll(async () => {
  await Promise.all([browser?.close(), worker?.stop()])
  for (const one of running.reverse()) await one.stop()
})

const FLEET = '?cluster=hub&cluster=eu'
const open = (context, path, options = {}) =>
  openPage(browser, context, worker.url + path, worker.token, options)
const inSection = (page, name) => page.getByRole('region', { name })
const card = (page, name) =>
  page.locator('article', { has: page.getByRole('heading', { name, exact: true }) })
const row = (page, name) =>
  page.locator('.grid tr', { has: page.getByRole('link', { name, exact: true }) })
const poll = (locator) => expect.poll(() => read(locator))
const having = (...parts) => parts.map((part) => expect.stringMatching(part))
const healthy = (page) => page.locator('.cell.complete, .banner.complete, #summary .complete')
/** Opens the page, and waits until it has read every cluster. */
async function openRead(context, path, options = {}) {
  const page = await open(context, path, options)
  await page.locator('#summary a').first().waitFor()
  await poll(page.locator('.counts')).not.toEqual(
    having(/…|not answering|not up to date|No contact/),
  )
  return page
}
function breakCluster({ onTestFinished }, name, fault) {
  faults[name] = fault
  onTestFinished(() => delete faults[name])
}

describe('with every part working', () => {
  test('what needs attention comes first, with its cause and a way out that can be copied', async (context) => {
    const page = await openRead(context, `/${FLEET}`, {
      permissions: ['clipboard-read', 'clipboard-write'],
    })
    const titles = inSection(page, 'Needs attention').locator('h3')
    expect(await read(titles)).toEqual(['broken/broken', 'zebra/zebra', 'bad', 'shop'])
    expect(await page.title()).toBe('(3 stuck, 1 to approve) Headroom')
    expect(await read(page.locator('#coverage'))).toEqual(['Only 2 of 5 clusters'])

    const crashing = card(page, 'zebra/zebra')
    expect(await read(crashing.locator('.holders li'))).toEqual(
      having(/is down \(CrashLoopBackOff\)/),
    )
    await crashing.getByRole('button', { name: 'Copy' }).click()
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(
      'headroom undo cloneset/zebra -n zebra',
    )
    expect(await read(card(page, 'bad').locator('.stages li'))).toEqual([
      'canary 0/1 Failed',
      'prod 0/1 Pending',
    ])
    await expectAccessible(page, 'overview')
  })

  test('a failed set agrees with kubectl, and its floor is drawn where it is', async (context) => {
    const page = await openRead(context, '/dashboard/hub')
    const broken = card(page, 'broken/broken')
    const { status } = await cloneSetIn(hub, 'broken').get()
    expect([status.updatedReplicas, status.availableReplicas]).toEqual([4, 6])
    expect(await read(broken.locator('figcaption'))).toEqual(['4 of 10 updated · 6 available'])
    expect(await read(broken.locator('.holders li'))).toEqual(having(/^Each of 4 pods has failed/))
    const [last, floor] = await Promise.all(
      [broken.locator('.bar .outdated').last(), broken.locator('.floor')].map((one) =>
        one.boundingBox(),
      ),
    )
    expect(Math.abs(last.x + last.width - floor.x)).toBeLessThan(2)
    await broken.getByRole('link', { name: 'broken/broken' }).click()
    await poll(inSection(page, 'History').locator('tbody tr')).toEqual(
      having(/^Failed/, /^Complete/),
    )
  })

  test("the grid has every cluster's revision and state", async (context) => {
    const page = await openRead(context, `/${FLEET}`)
    const bindings = await rolloutOn([hub], 'shop').bindings()
    const given = (name) =>
      bindings.find(({ spec }) => spec.cluster === name).spec.revision.slice(5)
    expect(given('hub')).not.toBe(given('eu'))
    expect(await read(row(page, 'shop').locator('.cell'))).toEqual([
      `shop in hub Healthy ${given('hub')}`,
      `shop in eu Needs approval ${given('eu')}`,
    ])
  })

  test("a rollout's link opens its stages, history, freezes and the diff that awaits approval", async (context) => {
    const run = async (...args) => {
      const { code, stderr } = await headroom([...args, '--kubeconfig', hub.kubeconfig])
      expect(code, stderr).toBe(0)
    }
    await release('cart', 'app:v2', { stages: inStages({ approval: true }) }, 'AwaitingApproval')
    await run('freeze', 'cart', '--cluster', 'hub', '--until', '2h', '--reason', HOSTILE)
    const page = await open(context, '/healthz', {
      permissions: ['clipboard-read', 'clipboard-write'],
    })
    const answers = []
    page.on('response', (response) => answers.push(response.text().catch(() => '')))
    const link = `${worker.url}/dashboard/hub/fleetrollout/-/cart`
    await page.goto(link)
    const copy = async (name) => {
      await page.getByRole('button', { name }).click()
      return page.evaluate(() => navigator.clipboard.readText())
    }

    await poll(page.locator('.changes summary')).toEqual([
      'update ConfigMap cart/settings',
      'update Secret cart/login',
      'update Deployment cart/app',
    ])
    expect(await read(page.locator('.changes .added'))).toEqual(
      having(/motto: .*app:v2 .*<script>alert/, /password: .*\*\*\* \(after\)/, /image: app:v2/),
    )
    const sent = (await Promise.all(answers)).join()
    expect(sent).toContain('*** (after)')
    for (const password of PASSWORDS)
      expect(sent).not.toMatch(new RegExp(`${password}|${btoa(password)}`))
    expect(await read(page.locator('.stages li'))).toEqual([
      'canary 1/1 Done',
      'prod 0/1 Needs approval',
    ])
    const rows = (section) => inSection(page, section).locator('tbody tr')
    expect(await read(rows('Freezes'))).toEqual([expect.stringContaining(`left ${HOSTILE} hub`)])
    expect(await read(rows('History'))).toEqual(having(/^Progressing .*<script>alert/, /^Complete/))
    expect(await copy('Copy link')).toBe(link)
    await expectAccessible(page, 'rollout')

    await run('unfreeze', 'cart', '--cluster', 'hub')
    const command = await copy('headroom approve')
    expect(command).toMatch(/^headroom approve cart --stage prod --revision cart-\w+$/)
    await run(...command.split(' ').slice(1))
    await rolloutOn([hub], 'cart').reaches('Complete')
    await page.getByRole('button', { name: 'Resync' }).click()
    await poll(rows('Clusters')).toEqual(having(/^Healthy \w+ canary hub/, /^Healthy \w+ prod eu/))
    expect(await inSection(page, 'Awaiting approval').count()).toBe(0)
  })

  test('the filter goes by state and by name, and is kept in the address', async (context) => {
    const page = await openRead(context, `/${FLEET}`)
    const rows = page.locator('.grid tbody th a')
    await page.getByRole('link', { name: '3 stuck' }).click()
    await poll(rows).toEqual(['broken/broken', 'zebra/zebra', 'bad'])
    await page.getByRole('searchbox').fill('stuck eu')
    await page.reload()
    await poll(rows).toEqual(['bad'])
    expect(await read(page.locator('.grid thead a'))).toEqual(['eu'])
  })

  test('a thousand clusters share a few columns, and one can be found by its name', async (context) => {
    const large = await serveLargeFleet(eu)
    context.onTestFinished(large.stop)
    const page = await openPage(browser, context, large.url, large.token)
    await poll(page.locator('.grid .cell')).toEqual(
      having(
        /edge-0500 and 29 more Failed/,
        /edge-0000 and 499 more Healthy/,
        /edge-0530 and 469 more Not updated/,
      ),
    )
    expect(await read(page.locator('.holders li').first())).toEqual(
      having(/^Each of 30 clusters has failed/),
    )
    expect((await page.locator('main').innerText()).match(/keeps crashing/g)).toHaveLength(1)
    expect(await read(page.locator('#coverage'))).toEqual(
      having(/^Read \d+ of 1001 clusters so far/),
    )
    await page.getByRole('button', { name: '30 clusters' }).click()
    expect(await page.locator('#merged a').count()).toBe(30)
    await expectAccessible(page, 'large')

    await page.getByRole('searchbox').fill('edge-0777')
    await poll(page.locator('.grid .cell')).toEqual(having(/edge-0777 Not updated/))
    await page.locator('.grid .cell').click()
    await poll(inSection(page, 'Clusters').locator('tbody tr')).toEqual(
      having(/^Failed \w+ prod 30: /, /^Healthy \w+ canary 500: /, /^Not updated \w+ prod 470: /),
    )
  })

  test("clocks go by the Worker's, however wrong the browser's is", async (context) => {
    const page = await open(context, '/healthz')
    await page.clock.install({ time: new Date('2001-01-01') })
    await page.goto(`${worker.url}/dashboard/hub/cloneset/soaking/${LONG}`)
    const clock = page.locator('.holders time')
    const first = await clock.textContent()
    expect(first).toMatch(/^4\dm \d+s left$/)
    await expect.poll(() => clock.textContent()).not.toBe(first)
  })

  test('long names have the width of a phone', async (context) => {
    const page = await openRead(context, `/${FLEET}`, { viewport: PHONE })
    for (const name of await page.getByRole('link', { name: `soaking/${LONG}` }).all())
      expect((await name.boundingBox()).width).toBeGreaterThan(180)
    expect(await page.getByRole('link', { name: `soaking/${LONG}` }).count()).toBe(2)
  })

  test('a resync from the keyboard runs a pass, and the focus stays while cards come and go', async (context) => {
    const page = await openRead(context, `/${FLEET}`)
    const button = page.getByRole('button', { name: 'Resync CloneSet zebra/zebra in hub' })
    const late = cloneSetIn(hub, 'late')
    await late.create({ replicas: 1, image: 'crash:v1' })
    await late.reaches('MembersDown')
    await button.press('Enter')
    await poll(card(page, 'zebra/zebra').getByRole('status')).toEqual(
      having(/A pass was requested.*1 down/),
    )
    await card(page, 'late/late').waitFor()
    await hub.api.delete(late.path)
    await page.keyboard.press('Enter')
    await card(page, 'late/late').waitFor({ state: 'detached' })
    expect(await button.evaluate((element) => element === document.activeElement)).toBe(true)
    expect(worker.passes.filter(({ namespace }) => namespace === 'zebra')).not.toEqual([])
  })
})

describe('what others have written', () => {
  test('stays text', async (context) => {
    const page = await openRead(context, '/dashboard/liar?cluster=liar')
    expect(await read(page.locator('.grid tbody th a'))).toEqual([
      'broken/broken',
      `aaa/aaa${HOSTILE}`,
    ])
    for (const part of ['.cluster .facts', '.problem', '.holders'])
      expect(await page.locator(part).first().textContent()).toContain(HOSTILE)
    await page.locator('.grid tbody th a').last().click()
    await poll(page.locator('h1')).toEqual([`aaa/aaa${HOSTILE}`])
    expect(await page.locator('main img, main script').count()).toBe(0)
  })

  test('could not be made into markup even by a script of the page', async (context) => {
    const page = await open(context, '/?cluster=eu')
    const insert = () => document.body.insertAdjacentHTML('beforeend', '<img src="data:,">')
    await expect(page.evaluate(insert)).rejects.toThrow('TrustedHTML')
  })

  test('cannot post a form, though the browser remembers the password', async (context) => {
    const page = await open(context, '/?cluster=eu')
    const form = `<form method="post" action="${worker.url}/api/v1/resync"><button>Go</button></form>`
    const site = await startServer((_, response) =>
      response.setHeader('content-type', 'text/html').end(form),
    )
    context.onTestFinished(site.stop)
    page.removeAllListeners('request')
    await page.goto(site.url)
    await page.getByRole('button').click()
    await expect.poll(() => page.content()).toContain('cross-site requests are refused')
  })
})

describe('a page that cannot show what was asked for says why', () => {
  test('in an outage, once for all the clusters that share its cause', async (context) => {
    const page = await openRead(context, '/?cluster=dead-1&cluster=dead-2')
    expect(await read(page.locator('article'))).toEqual(
      having(/^2 clusters Unreachable dead-1 dead-2 cannot reach the API server/),
    )
    expect(await read(page.locator('.empty'))).toEqual(
      having(/may be some in the 2 clusters not read/),
    )
    await page.getByRole('link', { name: 'dead-1' }).first().click()
    await page.getByRole('button', { name: 'Resync' }).click()
    await poll(page.locator('.outcome')).toEqual(
      having(/^No pass can run, since dead-1 is unreachable/),
    )
  })

  test.for([
    ['/dashboard/nowhere', 'There is no such page'],
    ['/dashboard/hub/cloneset/aaa/gone', 'There is no such rollout'],
    ['/dashboard/dead-1/cloneset/aaa/aaa', 'This rollout cannot be read'],
  ])('at %s', async ([path, heading], context) => {
    await poll((await open(context, path)).locator('h1')).toEqual([heading])
  })

  test('for a wrong password', async (context) => {
    const page = await openPage(browser, context, worker.url, 'wrong')
    expect(await read(page.locator('h1'))).toEqual(['Sign in to Headroom'])
    await expectAccessible(page, 'sign-in')
  })

  test('for an answer that it cannot draw', async (context) => {
    const page = await open(context, '/healthz')
    await page.route('**/api/v1/clusters/eu', (route) =>
      route.fulfill({
        json: { reachable: true, problems: [], rollouts: [{ kind: 'New', name: 'odd' }] },
      }),
    )
    await page.goto(`${worker.url}/?cluster=eu`)
    await poll(page.locator('h1')).toEqual(['This page has failed'])
  })
})

describe('with a part failing', () => {
  test('rollouts whose pods cannot be listed stay as they were last seen', async (context) => {
    const page = await openRead(context, `/${FLEET}`)
    const button = page.getByRole('button', { name: 'Resync CloneSet broken/broken' })
    breakCluster(context, 'hub', ({ url }) =>
      /\/(aaa|broken)\/pods\?/.test(url) ? answer(500, 'etcdserver: request timed out') : undefined,
    )
    await button.click()
    await poll(card(page, 'broken/broken').locator('.outcome')).toEqual(
      having(/cannot read all of hub.*etcdserver/),
    )
    await poll(card(page, 'broken/broken')).toEqual(
      having(/Last seen: Failed Last seen \d+s ago.*CrashLoop/),
    )
    expect(await read(row(page, 'aaa/aaa').locator('.cell.unknown'))).toEqual(
      having(/Last seen: Complete/),
    )
    expect(await page.title()).toBe(
      '(3 stuck, 1 unknown, 1 to approve, 1 cluster partly unreadable) Headroom',
    )
    await expectAccessible(page, 'partial')
  })

  test('a diff that cannot be read says so, and can be asked for again', async (context) => {
    // Only the diff asks for a revision by its name.
    breakCluster(context, 'hub', ({ url }) =>
      /controllerrevisions.*fieldSelector/.test(url)
        ? answer(403, 'no revisions for you')
        : undefined,
    )
    const page = await open(context, '/dashboard/hub/fleetrollout/-/shop')
    await poll(page.getByRole('alert')).toEqual(having(/cannot be shown.*no revisions for you/))
    delete faults.hub
    await page.getByRole('button', { name: 'Compare again' }).click()
    await poll(page.locator('.changes summary')).toHaveLength(3)
  })

  test('a rollout whose writes are refused says so, and so does its resync', async (context) => {
    breakCluster(context, 'hub', ({ method, url, body }) =>
      method !== 'GET' && `${url}${body}`.includes('/namespaces/aaa/')
        ? answer(403, 'read-only account')
        : undefined,
    )
    await cloneSetIn(hub, 'aaa').edit({ replicas: 3 })
    const page = await open(context, '/dashboard/hub/cloneset/aaa/aaa')
    await poll(page.locator('main')).toEqual(having(/Stalled Write refused.*read-only account/))
    await page.getByRole('button', { name: 'Resync' }).click()
    await poll(page.locator('.outcome')).toEqual(
      having(/^A pass cannot make its changes.*read-only account/),
    )
  })

  test('a finished rollout with a cluster down is done, and that cluster is named once', async (context) => {
    breakCluster(context, 'eu', () => answer(504, 'cannot reach the API server'))
    await rolloutOn([hub], 'done').reaches('Unreachable')
    const page = await openRead(context, `/${FLEET}`)
    expect(await read(row(page, 'done'))).toEqual(
      having(/Done, 1 unreachable.*hub Healthy.*eu Unreachable/),
    )
    expect(await read(card(page, 'eu'))).toEqual(having(/Unreachable.*Cannot be confirmed:.* done/))
    expect(await card(page, 'done').count()).toBe(0)
    await row(page, 'done').getByRole('link').first().click()
    await poll(page.locator('.stages li')).toEqual([
      'canary 1/1 Done',
      'prod 0/1 Done, 1 unreachable',
    ])
  })

  test('a hub that hangs is named before its read has timed out', async (context) => {
    const page = await openRead(context, `/${FLEET}`)
    breakCluster(context, 'hub', hang)
    await poll(card(page, 'hub').locator('.badge')).toEqual(['Not answering'])
    expect(await healthy(page).count()).toBe(0)
    expect(await page.getByRole('alert').count()).toBe(0)
  })

  test('a Worker that hangs, is down or has another token is named, and no cluster is blamed', async (context) => {
    let isHung = false
    const front = await startRelay(worker.url, (_, forward) => (isHung ? hang() : forward()))
    context.onTestFinished(front.stop)
    const [behind, direct] = await Promise.all([
      openPage(browser, context, `${front.url}/${FLEET}`, worker.token),
      open(context, `/${FLEET}`),
    ])
    const expectBlame = async (page, words) => {
      await poll(page.getByRole('alert')).toEqual(having(words))
      expect(await healthy(page).count()).toBe(0)
      expect(await page.locator('article.cluster').count()).toBe(0)
      expect(await page.title()).toBe('(No contact with the Worker) Headroom')
    }
    for (const page of [behind, direct]) await healthy(page).first().waitFor()

    isHung = true
    await worker.stop()
    await expectBlame(direct, /^The Worker cannot be reached/)
    worker = await startWorker(Number(new URL(worker.url).port))
    await expectBlame(behind, /^The Worker gave no answer in 4 s/)
    await expectBlame(direct, /^The Worker no longer accepts this password.*Sign in again/)
    await expectAccessible(direct, 'signed-out')
  })
})
