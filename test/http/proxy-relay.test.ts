/** What the proxy does to a request that it allows: replays, slimmed lists and watches. */
import { describe, expect, test } from 'vitest'
import { ReplyStore } from '../../src/proxy/replies.ts'
import { sendJson } from '../rig/http.ts'
import { until } from '../rig/index.ts'
import { deriveToken, openProxy, SHOP_PODS } from './proxy.ts'
import { serve } from './worker.ts'

const write = (proxy, { path = `${SHOP_PODS}/p`, headers, ...init } = {}) =>
  proxy.fetch(path, {
    method: 'PATCH',
    body: '{}',
    headers: { 'idempotency-key': 'k', ...headers },
    ...init,
  })
const outcome = async (pending) => {
  const response = await pending
  return [response.status, await response.text(), response.headers.get('idempotent-replayed')]
}

/** Each reply says how many requests there have been. */
function counting({ status = 201, after = undefined } = {}) {
  let count = 0
  return async (_, response) => {
    const own = ++count
    await after
    sendJson(response, own, status)
  }
}

test.for([
  ["the API server's", { 'audit-id': '1' }, 404],
  ["a gateway's", {}, 502],
])("a bare 404 is relayed only if it is the API server's: %s", async ([, headers, status]) => {
  const proxy = await openProxy((_, response) =>
    response.writeHead(404, headers).end('404 page not found\n'),
  )
  expect((await proxy.fetch(SHOP_PODS)).status).toBe(status)
})

describe('a write with an idempotency key', () => {
  test.for([201, 409])('is sent once, and its %i is replayed', async (status) => {
    const proxy = await openProxy(counting({ status }))
    expect(await outcome(write(proxy))).toEqual([status, '1', null])
    expect(await outcome(write(proxy))).toEqual([status, '1', 'true'])
    expect(await outcome(write(proxy, { headers: { 'idempotency-key': 'other' } }))).toEqual([
      status,
      '2',
      null,
    ])
  })

  test.for([429, 500, 503])('is sent again after a %i', async (status) => {
    const proxy = await openProxy(counting({ status }))
    await write(proxy)
    expect(await outcome(write(proxy))).toEqual([status, '2', null])
  })

  test('outlives a caller that hangs up, and answers the repeats that come meanwhile', async () => {
    const { promise: after, resolve } = Promise.withResolvers()
    const proxy = await openProxy(counting({ after }))
    const caller = new AbortController()
    const first = write(proxy, { signal: caller.signal })
    await until(() => proxy.reached.length === 1)
    caller.abort()
    await expect(first).rejects.toThrow()
    const repeats = Array.from({ length: 5 }, () => outcome(write(proxy)))
    expect((await write(proxy, { body: '[]' })).status).toBe(422)
    resolve()
    expect(await Promise.all(repeats)).toEqual(Array(5).fill([201, '1', 'true']))
  })

  test.for([
    { body: '{"a":1}' },
    { path: `${SHOP_PODS}/q` },
    { path: `${SHOP_PODS}/p?dryRun=All` },
    { method: 'DELETE' },
    { headers: { 'content-type': 'application/apply-patch+yaml' } },
  ])('is refused if the key was used for a request that differs in %j', async (difference) => {
    const proxy = await openProxy()
    await write(proxy)
    expect([(await write(proxy, difference)).status, proxy.reached.length]).toEqual([422, 1])
  })

  test("is never answered from another cluster's replies", async () => {
    const proxy = await openProxy(counting())
    await write(proxy)
    const headers = { authorization: `Bearer ${await deriveToken('b')}`, 'idempotency-key': 'k' }
    const other = fetch(`${proxy.url}/clusters/b${SHOP_PODS}/p`, {
      method: 'PATCH',
      body: '{}',
      headers,
    })
    expect(await outcome(other)).toEqual([201, '2', null])
  })

  test.for([
    [200, 'not JSON'],
    [204, ''],
  ])('is relayed with its %i though the notifier cannot read the reply', async ([status, text]) => {
    const proxy = await openProxy((_, response) => response.writeHead(status).end(text))
    proxy.notify((await serve()).url, () => {})
    expect(await outcome(write(proxy))).toEqual([status, text, null])
  })
})

test.for([{ entries: 3 }, { bytes: 25 }, { age: 3 }])(
  'the reply store forgets the oldest past %j',
  async (limit) => {
    const store = new ReplyStore({ entries: 100, bytes: 1000, age: 100, ...limit })
    const send = async () => ({ status: 200, headers: {}, body: new Uint8Array(10) })
    const isKnown = async (key, now) =>
      (await store.once({ key, fingerprint: '', now }, send)).replayed
    for (const now of [0, 1, 2, 3]) await isKnown(`key-${now}`, now)
    expect([
      await isKnown('key-3', 3),
      await isKnown('key-2', 3),
      await isKnown('key-0', 3),
    ]).toEqual([true, true, false])
  },
)

describe('a list', () => {
  const pod = {
    metadata: { name: 'p', labels: { 'a.b/c': 'd' }, managedFields: [{}] },
    spec: { containers: [{ name: 'c', image: 'i', env: [] }, null], nodeName: 'n' },
  }
  const list = { kind: 'PodList', metadata: { continue: 'next' }, items: [pod] }
  const metadata = { name: 'p', labels: pod.metadata.labels }

  test.for([
    ['', pod],
    ['metadata', { metadata }],
    ['metadata.name,metadata', { metadata }],
    ['metadata, metadata.name', { metadata }],
    ['spec.containers.image,status.phase', { spec: { containers: [{ image: 'i' }, null] } }],
    ['__proto__.polluted,constructor,toString', {}],
  ])('that is to keep "%s" keeps that, and its page token', async ([keep, item]) => {
    const proxy = await openProxy((_, response) => sendJson(response, list))
    const response = await proxy.fetch(SHOP_PODS, { headers: { 'headroom-keep': keep } })
    expect(await response.json()).toEqual({ ...list, items: [item] })
  })

  test('that is not JSON is passed on as it came', async () => {
    const proxy = await openProxy((_, response) => response.end('<html>'))
    expect(
      await outcome(proxy.fetch(SHOP_PODS, { headers: { 'headroom-keep': 'metadata' } })),
    ).toEqual([200, '<html>', null])
  })

  test('that is cut off is a 502', async () => {
    const proxy = await openProxy((_, response) =>
      response.write('{"items":[', () => response.destroy()),
    )
    expect((await proxy.fetch(SHOP_PODS)).status).toBe(502)
  })
})

test('a watch is streamed, and ends at the API server when its caller leaves', async () => {
  let isOpen = true
  const proxy = await openProxy((_, response) =>
    response
      .on('close', () => {
        isOpen = false
      })
      .write('event\n'),
  )
  const reader = (await proxy.fetch(`${SHOP_PODS}?watch=true`)).body.getReader()
  expect(Buffer.from((await reader.read()).value).toString()).toBe('event\n')
  await reader.cancel()
  await until(() => !isOpen)
})
