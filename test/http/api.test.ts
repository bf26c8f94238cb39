/** The Worker's JSON API, its metrics and its OpenAPI document, against mock clusters. */
import { readFileSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { sendJson } from '../rig/http.ts'
import { emptyCluster, NOW, openWorker, serve } from './worker.ts'

const answer = async (pending) => [(await pending).status, await (await pending).json()]
const withCluster = async (handle, settings = {}) =>
  openWorker({
    clusters: [{ name: 'a', url: (await serve(handle)).url }, { name: 'b' }],
    ...settings,
  })
const refusing = (part, message) => (request, response) =>
  request.url.includes(part)
    ? sendJson(response, { message }, 403)
    : emptyCluster()(request, response)

test('the cluster list comes from the configuration alone, without addresses or secrets', async () => {
  const worker = await openWorker({
    clusters: [
      { name: 'a', labels: { env: 'prod' }, manage: ['cloneset'], bearerTokenSecret: 'THEIRS' },
      { name: 'b', hub: 'a' },
    ],
  })
  expect(await (await worker.api('/api/v1/clusters')).json()).toEqual([
    { name: 'a', labels: { env: 'prod' }, manage: ['cloneset'], hub: null },
    { name: 'b', labels: {}, manage: [], hub: 'a' },
  ])
  expect(await (await worker.api('/')).text()).not.toMatch(/127\.0\.0\.1|THEIRS/)
  expect(worker.server.requests).toEqual([])
})

test.for([
  ['/api/v1/clusters/c/rollouts', 404, 'no cluster is named "c"'],
  ['/api/v1/clusters/c?controller=deployment', 404, 'no cluster is named "c"'],
  ['/metrics?cluster=c', 404, 'no cluster is named "c"'],
  ['/api/v1/clusters/a/rollouts/cloneset/-/web', 404, 'no rollout cloneset/-/web'],
  ['/api/v1/clusters/a/rollouts/cloneset/shop/web/diff', 404, 'only a FleetRollout on a hub'],
  ['/api/v1/clusters/a/rollouts/fleetrollout/-/web/diff?stag=prod', 400, 'stag'],
  ['/api/v1/clusters/a/rollouts?controller=deployment', 400, 'controller: '],
  ['/api/v1/clusters/a/rollouts?namspace=shop', 400, 'namspace'],
  ['/api/v1/clusters/a/rollouts?namespace=../secrets', 400, 'namespace: must be a DNS label'],
  ['/api/v1/clusters/a/rollouts/cloneset/..%2Fsecrets/web', 400, 'namespace: must be a DNS label'],
])('%s is refused with %i', async ([path, status, words]) => {
  expect(await answer((await openWorker()).api(path))).toEqual([
    status,
    { error: expect.stringContaining(words) },
  ])
})

test.for([
  [
    '{"cluster":"b","controller":"cloneset","namespace":"shop"}',
    202,
    [{ cluster: 'b', controller: 'cloneset', namespace: 'shop' }],
  ],
  ['{"cluster":"c"}', 404, []],
  ['{"clsuter":"b"}', 400, []],
  ['cluster=b', 400, []],
])('a resync of %s gets %i', async ([body, status, messages]) => {
  const worker = await openWorker()
  expect((await worker.api('/api/v1/resync', { method: 'POST', body })).status).toBe(status)
  expect(worker.queued.map((entry) => entry.body)).toMatchObject(messages)
})

test.for(['application/json', 'application/x-www-form-urlencoded'])(
  'a resync reads its body as JSON when it is sent as %s',
  async (type) => {
    const init = { method: 'POST', body: '{"cluster":"b"}', headers: { 'content-type': type } }
    const worker = await openWorker()
    expect(await answer(worker.api('/api/v1/resync', init))).toEqual([202, { clusters: ['b'] }])
  },
)

test('the diff of a rollout that a hub lacks is a 404, and of one on a dead hub a 502', async () => {
  const { url } = await serve((_, response) => sendJson(response, { message: 'go away' }, 503))
  const worker = await openWorker({
    clusters: [
      { name: 'a', hub: 'a' },
      { name: 'b', hub: 'b', url },
    ],
  })
  const ask = (hub) =>
    answer(worker.api(`/api/v1/clusters/${hub}/rollouts/fleetrollout/-/web/diff`))
  expect(await ask('a')).toEqual([404, { error: 'there is no fleetrollout/web' }])
  expect(await ask('b')).toEqual([502, { error: 'the hub cannot be read: go away' }])
})

test('a filter that is repeated counts with its first value', async () => {
  const worker = await openWorker()
  const response = worker.api('/api/v1/clusters/a/rollouts?namespace=shop&namespace=bank')
  expect(await answer(response)).toEqual([200, []])
  const read = worker.server.requests.map(({ url }) => url).join()
  expect([read.includes('/shop/'), read.includes('/bank/')]).toEqual([true, false])
})

describe('a cluster that cannot be read', () => {
  test.for([401, 403, 503])(
    'at all (%i) is a 502 and not an empty list, though its hub answers',
    async (status) => {
      const { url } = await serve((_, response) =>
        sendJson(response, { message: 'go away' }, status),
      )
      const worker = await openWorker({ clusters: [{ name: 'a', url, hub: 'b' }, { name: 'b' }] })
      expect(await answer(worker.api('/api/v1/clusters/a/rollouts'))).toEqual([
        502,
        { error: 'cluster a cannot be read: go away' },
      ])
      expect(await answer(worker.api('/api/v1/clusters/a'))).toMatchObject([
        200,
        { reachable: false, heartbeat: null },
      ])
    },
  )

  test('for its heartbeat alone is reachable, and names that problem', async () => {
    const worker = await withCluster(refusing('headroom-heartbeat', 'forbidden'))
    expect(await answer(worker.api('/api/v1/clusters/a'))).toMatchObject([
      200,
      { reachable: true, heartbeat: null, problems: ['heartbeat: forbidden'] },
    ])
  })

  test('in part lists the rest, and does not call an unread rollout missing', async () => {
    const worker = await withCluster(refusing('clonesets', 'nö\r\nset-cookie: x'))
    const response = await worker.api('/api/v1/clusters/a/rollouts')
    expect(await answer(response)).toEqual([200, []])
    expect(JSON.parse(decodeURIComponent(response.headers.get('headroom-problems')))).toEqual([
      'cloneset: nö\r\nset-cookie: x',
    ])
    expect((await worker.api('/api/v1/clusters/a/rollouts/cloneset/shop/web')).status).toBe(502)
  })
})

describe('a cluster-scoped rollout with odd names, among groups that fail', () => {
  const name = 'a"\\\n<b>'
  const failing = (key) => ({
    key,
    list: () => [],
    load: () => Promise.reject(new Error(key + 'é'.repeat(500))),
  })
  const object = { kind: 'Odd', name, versions: new Map() }
  const controllers = [
    {
      name: 'fleet',
      kinds: [],
      read: async () => [
        { key: 'own', list: () => [object], load: async () => [object] },
        ...['1', '2', '3', '4', '5'].map(failing),
      ],
      parse: () => ({}),
      observe: () => ({
        members: [],
        policy: { revision: name, target: 0, maxUnavailable: 1, spares: [] },
      }),
      write: () => undefined,
      remedies: () => ({}),
      explain: (_, status) => ({
        ...status,
        verdict: 'Stalled',
        reason: name,
        causes: [{ type: 'StoredMessage', message: name }],
        remedies: [{ action: 'EditSpec', advice: name, field: name, command: name }],
        stages: [{ name, state: 'rolling', updated: 1, total: 2 }],
      }),
    },
  ]

  test.for(['-', '_'])(
    'is found in the namespace %s, with as many problems as fit a header',
    async (namespace) => {
      const worker = await openWorker({ controllers })
      const response = await worker.api(
        `/api/v1/clusters/a/rollouts/odd/${namespace}/${encodeURIComponent(name)}`,
      )
      expect(await answer(response)).toMatchObject([200, { name, namespace: null }])
      const problems = JSON.parse(decodeURIComponent(response.headers.get('headroom-problems')))
      expect(problems.slice(2)).toEqual(['and 3 more problems'])
    },
  )

  test('stays text in a metric', async () => {
    const worker = await openWorker({ controllers })
    expect(await (await worker.api('/metrics')).text()).toContain(
      String.raw`namespace="",name="a\"\\\n<b>"} 0`,
    )
  })
})

describe('/metrics', () => {
  const scrape = async (worker, query = '', headers = {}) =>
    (await (await worker.api(`/metrics${query}`, { headers })).text())
      .split('\n')
      .filter((line) => /^\w/.test(line))

  test.for([
    [480, emptyCluster(NOW - 480_000), 0],
    [481, emptyCluster(NOW - 481_000), 1],
    [
      '+Inf',
      (request, response) =>
        emptyCluster()({ url: request.url.replace('heartbeat', '') }, response),
      1,
    ],
  ])('gives a heartbeat age of %s', async ([age, handle, overdue]) => {
    expect(await scrape(await withCluster(handle), '?cluster=a&cluster=a')).toEqual([
      'headroom_cluster_up{cluster="a"} 1',
      'headroom_cluster_problems{cluster="a"} 0',
      `headroom_heartbeat_age_seconds{cluster="a"} ${age}`,
      `headroom_heartbeat_overdue{cluster="a"} ${overdue}`,
    ])
  })

  test('expects no heartbeat in observe mode', async () => {
    expect((await scrape(await openWorker({ observe: true }))).join()).not.toContain('heartbeat')
  })

  test("gives up on a cluster that hangs within the scraper's timeout, and reports the others", async () => {
    const worker = await withCluster(() => {})
    const lines = await scrape(worker, '', { 'x-prometheus-scrape-timeout-seconds': '4' })
    expect(lines.slice(0, 2)).toEqual([
      'headroom_cluster_up{cluster="a"} 0',
      'headroom_cluster_up{cluster="b"} 1',
    ])
    expect(lines.filter((line) => line.includes('heartbeat_age'))).toEqual([
      'headroom_heartbeat_age_seconds{cluster="b"} 0',
    ])
  })

  const many = (length) => Array.from({ length }, (_, index) => ({ name: `c${index}` }))

  test('keeps to the request quota, and counts what it could not afford as a problem', async () => {
    const worker = await openWorker({ clusters: many(20), subrequests: 50 })
    const lines = await scrape(worker)
    expect(worker.server.requests).toHaveLength(50)
    expect(lines).toContainEqual(expect.stringMatching(/^headroom_cluster_problems.* 1$/))
  })

  test('refuses more than 20 clusters at once', async () => {
    const worker = await openWorker({ clusters: many(21) })
    expect(await answer(worker.api('/metrics'))).toEqual([
      400,
      { error: expect.stringContaining('?cluster=') },
    ])
    expect(await scrape(worker, '?cluster=c20')).toContain('headroom_cluster_up{cluster="c20"} 1')
  })

  test.for(['examples/monitoring/alerts.yaml', 'docs/api.md'])(
    'serves every gauge that %s names',
    async (file) => {
      const served = await (await (await openWorker()).api('/metrics')).text()
      for (const name of readFileSync(file, 'utf8').match(/headroom_[a-z_]+/g))
        expect(served).toContain(`# TYPE ${name} gauge`)
    },
  )
})

describe('the OpenAPI document', () => {
  test('describes every route and no other', async () => {
    const worker = await openWorker()
    const { paths } = await (await worker.api('/api/v1/openapi.json')).json()
    const described = Object.entries(paths).flatMap(([path, item]) =>
      Object.keys(item).map(
        (method) => `${method.toUpperCase()} ${path.replace(/{(\w+)}/g, ':$1')}`,
      ),
    )
    expect(described.sort()).toEqual(
      worker.routes.map(({ method, pattern }) => `${method} ${pattern}`).sort(),
    )
  })

  test('refers to each of its schemas and to no other, and lets a rollout gain fields', async () => {
    const text = await (await (await openWorker()).api('/api/v1/openapi.json')).text()
    const { schemas } = JSON.parse(text).components
    const referred = new Set(Array.from(text.matchAll(/"\$ref":"(.*?)"/g), ([, target]) => target))
    expect(referred).toEqual(
      new Set(Object.keys(schemas).map((name) => `#/components/schemas/${name}`)),
    )
    expect(schemas.Rollout.required).toContain('verdict')
    expect(schemas.Rollout.additionalProperties).toBeUndefined()
  })
})
