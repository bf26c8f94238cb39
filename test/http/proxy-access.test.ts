/** Who may use the proxy, and which requests its rules let through. */
import * as fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { BATCH_PATH } from '../../src/kube/batch-route.ts'
import { createProxy } from '../../src/proxy/app.ts'
import { isAllowed, parseRoute } from '../../src/proxy/route.ts'
import { sendJson } from '../rig/http.ts'
import { deriveToken, openProxy, RULES, SHOP_PODS } from './proxy.ts'
import { emptyCluster, openWorker, SECRETS, serve, strong } from './worker.ts'

const SHOP_LEASES = '/apis/coordination.k8s.io/v1/namespaces/shop/leases'

describe("the proxy's route table", async () => {
  test.for([
    ['no token', {}],
    ['empty tokens', { authorization: 'Bearer ', 'headroom-token': ',' }],
    ['the main secret', { authorization: `Bearer ${SECRETS.HEADROOM_SECRET}` }],
    [
      "another cluster's token",
      {
        authorization: `Bearer ${await deriveToken('b')}`,
        'headroom-token': await deriveToken('b'),
      },
    ],
  ])('gives only the health check to %s', async ([, headers]) => {
    const proxy = await openProxy()
    const answered = new Set()
    for (const { path: pattern } of createProxy([]).routes) {
      for (const name of ['a', 'unknown', '__proto__']) {
        for (const method of ['GET', 'POST', 'PATCH', 'PUT', 'DELETE']) {
          const path = pattern.replace(':name', name).replace('/*', SHOP_PODS)
          const { status } = await fetch(proxy.url + path, { method, headers })
          if (status !== (path.startsWith('/clusters/') ? 401 : 404))
            answered.add(`${method} ${path}`)
        }
      }
    }
    expect([...answered]).toEqual(['GET /healthz'])
    expect(proxy.reached).toEqual([])
  })

  test.for([
    ['the same secret', 200, {}, 0],
    [
      'a new secret beside the previous',
      200,
      { HEADROOM_SECRET: strong('new'), HEADROOM_SECRET_PREVIOUS: SECRETS.HEADROOM_SECRET },
      0,
    ],
    ['a new secret alone', 502, { HEADROOM_SECRET: strong('new') }, 0],
    ['a raised epoch', 502, { HEADROOM_SECRET_PREVIOUS: SECRETS.HEADROOM_SECRET }, 1],
  ])('answers a Worker with %s so that it gives %i', async ([, status, secrets, epoch]) => {
    const proxy = await openProxy(emptyCluster())
    const worker = await openWorker({
      clusters: [{ name: 'a', url: `${proxy.url}/clusters/a`, epoch }],
      secrets,
    })
    expect((await worker.api('/api/v1/clusters/a/rollouts')).status).toBe(status)
  })
})

describe('with the right token, the proxy', () => {
  test.for([
    'GET /api/v1/namespaces/shop/secrets',
    'GET /api/v1/namespaces/kube-system/pods',
    'GET /api/v1/pods',
    'GET /api/v1/nodes/n/proxy/metrics',
    'GET /api/v1/watch/namespaces/shop/secrets',
    'GET /api/v1/proxy/namespaces/shop/pods/p',
    'GET /apis/metrics.k8s.io/v1/namespaces/shop/pods',
    'GET /apis//v1/namespaces/shop/pods',
    'GET /logs/',
    'GET /version/../api/v1/secrets',
    `GET ${SHOP_LEASES}?watch=true`,
    `GET ${SHOP_LEASES}?%77atch=1`,
    `PATCH ${SHOP_LEASES}/kube-scheduler`,
    `DELETE ${SHOP_LEASES}/headroom-x`,
    `DELETE ${SHOP_PODS}`,
    `DELETE ${SHOP_PODS}/`,
    `DELETE ${SHOP_PODS}/.`,
    `DELETE ${SHOP_PODS}/%2e%2e`,
    `PUT ${SHOP_PODS}/p`,
    ...[
      'exec',
      'attach',
      'portforward',
      'proxy',
      'proxy/x',
      'log',
      'eviction',
      'ephemeralcontainers',
    ].flatMap((subresource) =>
      ['GET', 'POST', 'PATCH'].map((method) => `${method} ${SHOP_PODS}/p/${subresource}`),
    ),
    ...[
      '/p%2Fexec',
      '/p%2fexec',
      '/p%252Fexec',
      '/p\\exec',
      '/p%5Cexec',
      '//p/exec',
      '/p/%65xec',
      '/p/exec/',
      '/p;/exec',
      '/p%00/exec',
      '/p%3F/exec',
      '/p/status/../exec',
      '/../secrets',
      '/%2e%2e/secrets',
      '/.%2E/secrets',
      '/..%2Fsecrets',
      '/%c0%ae%c0%ae/secrets',
      '/p%0d%0aHost:x',
      '/%',
    ].map((tail) => `GET ${SHOP_PODS}${tail}`),
  ])('refuses %s', async (line) => {
    const proxy = await openProxy()
    // The HTTP layer itself turns down some spellings.
    expect(await proxy.raw(line.replace(' ', ' /clusters/a'))).toBeOneOf([400, 403])
    expect(proxy.reached).toEqual([])
  })

  test.for(['a/../b', 'a/%2e%2e/b', 'a%2F..%2Fb', '%62'])(
    'does not open another cluster as %s',
    async (name) => {
      const proxy = await openProxy()
      expect(await proxy.raw(`GET /clusters/${name}${SHOP_PODS}`)).toBeOneOf([400, 401])
    },
  )

  test('upgrades no connection, opens no tunnel and visits no other host', async () => {
    const [proxy, other] = [await openProxy(), await serve()]
    for (const protocol of ['websocket', 'SPDY/3.1', 'h2c'])
      expect(
        await proxy.raw(`GET /clusters/a${SHOP_PODS}/p`, [
          'Connection: Upgrade',
          `Upgrade: ${protocol}`,
        ]),
      ).toBe(403)
    expect(await proxy.raw(`CONNECT ${new URL(other.url).host}`)).toBe('closed')
    expect(proxy.reached).toEqual([])
    expect(await proxy.raw(`GET ${other.url}/clusters/a${SHOP_PODS}`)).toBe(200)
    expect(other.requests).toEqual([])
  })

  test('watches nothing for a read that it refuses, and keeps no long note', async () => {
    const proxy = await openProxy()
    const headers = { 'headroom-watch-scope': 'own' }
    expect((await proxy.fetch('/api/v1/namespaces/shop/secrets', { headers })).status).toBe(403)
    const leave = async (body) => (await proxy.fetch('/rest', { method: 'POST', body })).status
    expect([await leave('short'), await leave('x'.repeat(2049))]).toEqual([200, 413])
    expect(await (await proxy.fetch('/rest')).json()).toEqual({ tokens: {}, note: 'short' })
    expect(proxy.reached).toEqual([])
  })

  test('follows no redirect, and passes none on', async () => {
    const other = await serve()
    const proxy = await openProxy((_, response) =>
      sendJson(response, {}, 307, { location: other.url }),
    )
    expect((await proxy.fetch(SHOP_PODS)).status).toBe(307)
    expect(other.requests).toEqual([])
  })

  test.for([
    [200, '{"metadata":{"name":"headroom-x"}}'],
    [403, '{"metadata":{"name":"kube-scheduler"}}'],
    [403, '{"metadata":{"generateName":"headroom-"}}'],
    [403, '{"metadata":{"name":"headroom-x","name":"kube-scheduler"}}'],
    [403, '{"metadata":{"__proto__":{"name":"headroom-x"}}}'],
    [403, 'metadata: {name: headroom-x}'],
  ])('gives %i for creating the Lease %s', async ([status, body]) => {
    expect((await (await openProxy()).fetch(SHOP_LEASES, { method: 'POST', body })).status).toBe(
      status,
    )
  })

  test("sends its own credential, and none of the caller's headers or unknown parameters", async () => {
    const proxy = await openProxy()
    const names = [
      'impersonate-user',
      'impersonate-group',
      'impersonate-extra-scopes',
      'x-remote-user',
      'cookie',
      'cf-access-client-secret',
      'headroom-token',
      'x-http-method-override',
    ]
    const headers = Object.fromEntries(names.map((name) => [name, 'smuggled']))
    await proxy.fetch(`${SHOP_PODS}?limit=5&command=smuggled`, { headers })
    await proxy.fetch(`${SHOP_PODS}/p/status`, { method: 'PATCH', headers, body: '{}' })
    expect(proxy.reached.map(({ url, headers }) => [url, headers.authorization])).toEqual([
      [`${SHOP_PODS}?limit=5`, 'Bearer own-credential'],
      [`${SHOP_PODS}/p/status`, 'Bearer own-credential'],
    ])
    expect(JSON.stringify(proxy.reached)).not.toMatch(/smuggled|hr1_/)
  })

  test('relays a body that comes in chunks, as from a tunnel', async () => {
    const proxy = await openProxy()
    const [line, chunks] = [`POST /clusters/a${SHOP_PODS}`, '1\r\n{\r\n1\r\n}\r\n0\r\n\r\n']
    expect(await proxy.raw(line, ['Transfer-Encoding: chunked'], chunks)).toBe(200)
    expect(proxy.reached).toMatchObject([{ body: '{}' }])
  })

  test('holds each write of a batch to the rules that it would meet alone', async () => {
    const proxy = await openProxy()
    const headers = { 'impersonate-user': 'smuggled', 'headroom-token': await deriveToken('b') }
    const refused = [
      '/api/v1/namespaces/shop/secrets',
      `${SHOP_PODS}/p/exec`,
      `${SHOP_PODS}/%2e%2e/secrets`,
      `/../b${SHOP_PODS}`,
      `/api/%2e%2e/%2e%2e/b${SHOP_PODS}`,
      BATCH_PATH,
    ]
    const writes = [SHOP_PODS, ...refused].map((path) => ({
      method: 'POST',
      path,
      headers,
      body: '{}',
    }))
    const send = (batch) => proxy.fetch(BATCH_PATH, { method: 'POST', body: JSON.stringify(batch) })
    const replies = await (await send(writes)).json()
    expect(replies.map(({ status }) => status)).toEqual([200, ...refused.map(() => 403)])
    expect((await send(Array(101).fill(writes[0]))).status).toBe(400)
    expect(proxy.reached.map(({ url }) => url)).toEqual([SHOP_PODS])
    expect(JSON.stringify(proxy.reached)).not.toMatch(/smuggled|hr1_/)
  })

  test('takes a body of 3 MiB and a key of 255 characters, and no more', async () => {
    const proxy = await openProxy()
    const [line, most] = [`POST /clusters/a${SHOP_PODS}`, 3 * 1024 * 1024]
    expect(await proxy.raw(line, [`Content-Length: ${most + 1}`])).toBe(413)
    const chunk = `${(most + 1).toString(16)}\r\n${'x'.repeat(most + 1)}\r\n`
    expect(await proxy.raw(line, ['Transfer-Encoding: chunked'], chunk)).toBe(413)
    expect(await proxy.raw(line, [`Idempotency-Key: ${'k'.repeat(256)}`])).toBe(400)
    expect(proxy.reached).toEqual([])
    expect(
      await proxy.raw(
        line,
        [`Idempotency-Key: ${'k'.repeat(255)}`, `Content-Length: ${most}`],
        'x'.repeat(most),
      ),
    ).toBe(200)
  })
})

describe("a Status of the proxy's own", () => {
  const readCause = ({ details }) => details?.causes[0].reason

  test.for([
    ['ProxyRule', 403, '/api/v1/namespaces/shop/secrets'],
    ['ProxyRule', 403, '/logs/'],
    ['ProxyToken', 401, SHOP_PODS, { headers: { authorization: 'Bearer wrong' } }],
    ['ProxyRequest', 400, BATCH_PATH, { method: 'POST', body: '{}' }],
    ['ProxyRequest', 404, '/../../unknown'],
    ['ProxyUpstream', 502, SHOP_PODS],
  ])('has the cause %s with %i for %s', async ([cause, status, path, init]) => {
    const proxy = await openProxy((_, response) => response.destroy())
    const response = await proxy.fetch(path, init)
    expect([response.status, readCause(await response.json())]).toEqual([status, cause])
  })

  test("can be told from the API server's refusal, also inside a batch", async () => {
    const forbidden = { kind: 'Status', code: 403, message: 'pods is forbidden' }
    const proxy = await openProxy((_, response) => sendJson(response, forbidden, 403))
    const writes = [SHOP_PODS, '/api/v1/namespaces/shop/secrets', BATCH_PATH].map((path) => ({
      method: 'POST',
      path,
      headers: {},
      body: '{}',
    }))
    const response = await proxy.fetch(BATCH_PATH, { method: 'POST', body: JSON.stringify(writes) })
    const causes = (await response.json()).map(({ body }) => readCause(JSON.parse(body)))
    expect(causes).toEqual([undefined, 'ProxyRule', 'ProxyRule'])
  })
})

test('whatever the route parser allows reads as a declared request once it is decoded and tidied', () => {
  const piece = fc.oneof(
    fc.constantFrom(
      'p',
      'status',
      'exec',
      'secrets',
      'namespaces',
      '__proto__',
      '.',
      '..',
      '%2e',
      '%2F',
      '%3A',
      '%25',
      '\\',
      '?',
      '#',
      ';',
      '\n',
    ),
    fc.constant('/'),
    fc.string({ unit: 'binary', maxLength: 2 }),
  )
  const start = fc.constantFrom(
    `${SHOP_PODS}/`,
    `${SHOP_PODS}/p/`,
    SHOP_PODS,
    '/api/v1/namespaces/shop',
    '/api/v1/',
  )
  const method = fc.constantFrom('GET', 'POST', 'PUT', 'PATCH', 'DELETE')
  const declared =
    /^(?:(?:GET|POST) PODS|(?:GET|PATCH|DELETE) PODS\/[^/]+|PATCH PODS\/[^/]+\/status)$/
  let allowed = 0
  const property = fc.property(
    method,
    start,
    fc.array(piece, { maxLength: 4 }),
    (method, start, pieces) => {
      const route = parseRoute(method, start + pieces.join(''), new URLSearchParams())
      if (!route || !isAllowed(RULES, route, route.name)) return
      allowed++
      const seen = decodeURIComponent(new URL(route.path, 'http://api.invalid').pathname)
      expect(seen).toBe(route.path)
      expect(`${method} ${seen.replace(SHOP_PODS, 'PODS')}`).toMatch(declared)
    },
  )
  fc.assert(property, { seed: 1, numRuns: 20_000 })
  // A parser that refused everything would pass too.
  expect(allowed).toBeGreaterThan(100)
})
