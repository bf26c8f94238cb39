/** Nothing that passes between the Worker and a cluster may be kept by a cache on the way. */
import { expect, onTestFinished, test } from 'vitest'
import { startWorker } from '../../src/cli/connect/workerd.ts'
import { BATCH_PATH } from '../../src/kube/batch-route.ts'
import { Coalescer } from '../../src/kube/coalesce.ts'
import { send, systemRuntime } from '../../src/kube/transport.ts'
import { sendJson } from '../rig/http.ts'
import { until } from '../rig/index.ts'
import { openProxy, SHOP_PODS } from './proxy.ts'
import { emptyCluster, SECRETS, serve } from './worker.ts'

const write = { method: 'POST', path: SHOP_PODS, headers: {}, body: '{}' }

test.for([
  ['a list', 200, SHOP_PODS],
  ['a watch', 200, `${SHOP_PODS}?watch=true`],
  ['the version', 200, '/version'],
  ['a write', 200, SHOP_PODS, { method: 'POST', body: '{}' }],
  ['a batch', 200, BATCH_PATH, { method: 'POST', body: JSON.stringify([write]) }],
  ['a malformed batch', 400, BATCH_PATH, { method: 'POST', body: '{}' }],
  ['a wrong token', 401, SHOP_PODS, { headers: { authorization: 'Bearer wrong' } }],
  ['a forbidden resource', 403, '/api/v1/secrets'],
  ['a missing object', 404, `${SHOP_PODS}/missing`],
  ['an API server that hangs up', 502, `${SHOP_PODS}/cut`],
  ['the health check', 200, '/../../healthz'],
  ['an unknown path', 404, '/../../unknown'],
])("the proxy's reply to %s forbids caching", async ([, status, path, init]) => {
  const proxy = await openProxy(({ url }, response) => {
    if (url.endsWith('/cut')) return response.destroy()
    const cacheable = { 'cache-control': 'public, max-age=60' }
    sendJson(response, {}, url.endsWith('/missing') ? 404 : 200, cacheable)
  })
  const response = await proxy.fetch(path, init)
  expect([response.status, response.headers.get('cache-control')]).toEqual([status, 'no-store'])
})

// `fetch` sends `Cache-Control: no-cache` when it is told to bypass caches.
test('a batch of writes bypasses caches', async () => {
  const reply = { status: 200, headers: {}, body: '{}' }
  const { url, requests } = await serve((_, response) => sendJson(response, [reply, reply]))
  const coalescer = Object.assign(new Coalescer(url, systemRuntime), { isSupported: true })
  const runtime = { ...systemRuntime, fetch: (address, init) => coalescer.fetch(address, init) }
  await Promise.all([write, write].map((call) => send({ url, headers: {}, runtime }, call)))
  expect(requests).toMatchObject([{ url: BATCH_PATH, headers: { 'cache-control': 'no-cache' } }])
})

test('in workerd, every request of a pass and of the API bypasses caches', async () => {
  const { url, requests } = await serve(emptyCluster())
  const logs = []
  const worker = await startWorker({
    config: { clusters: [{ name: 'a', url }] },
    secrets: SECRETS,
    port: 0,
    onLog: (line) => logs.push(line),
  })
  onTestFinished(worker.close)
  await worker.tick()
  await until(() => logs.some((line) => line.includes('"event":"pass"')))
  const response = await fetch(`${worker.url}/api/v1/clusters/a`, {
    headers: { authorization: `Bearer ${SECRETS.HEADROOM_API_TOKEN}` },
  })
  expect(await response.json()).toMatchObject({ reachable: true, problems: [] })
  const sent = new Set(requests.map(({ headers }) => headers['cache-control']))
  expect(sent).toEqual(new Set(['no-cache']))
})
