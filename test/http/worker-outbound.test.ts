/** What the Worker sends out: its requests to clusters, and its call to the dead-man URL. */
import { describe, expect, test } from 'vitest'
import { clusterToken } from '../../src/protocol/token.ts'
import { sendJson } from '../rig/http.ts'
import { openWorker, SECRETS, serve, strong } from './worker.ts'

async function sweep(options) {
  const worker = await openWorker(options)
  await worker.tick()
  await worker.deliver()
  return worker
}

/** The distinct values of a header among the requests to one cluster. */
const sent = ({ server }, cluster, header) => [
  ...new Set(
    server.requests
      .filter(({ url }) => url.startsWith(`/${cluster}/`))
      .map(({ headers }) => headers[header]),
  ),
]
const deriveToken = (name) => clusterToken(SECRETS.HEADROOM_SECRET, { name, epoch: 0 })

describe('a request to a cluster', () => {
  test('forbids caching, in a pass and in a read for the API', async () => {
    const worker = await sweep()
    await worker.api('/api/v1/clusters/a/rollouts')
    // This is what `fetch` sends when it is told to bypass caches.
    expect(sent(worker, 'a', 'cache-control')).toEqual(['no-cache'])
  })

  test("carries that cluster's token alone, though another is its hub", async () => {
    const worker = await sweep({ clusters: [{ name: 'a' }, { name: 'b', hub: 'a' }] })
    for (const name of ['a', 'b']) {
      expect(sent(worker, name, 'headroom-token')).toEqual([await deriveToken(name)])
      expect(sent(worker, name, 'authorization')).toEqual([undefined])
    }
  })

  test("carries a named bearer token and Access's service token, and then none of ours", async () => {
    const access = { clientIdSecret: 'ID', clientSecretSecret: 'KEY' }
    const worker = await sweep({
      clusters: [{ name: 'a', bearerTokenSecret: 'THEIRS', access }, { name: 'b' }],
      secrets: {
        THEIRS: 'theirs\n',
        ID: 'id.access',
        KEY: 'key',
        HEADROOM_SECRET_PREVIOUS: strong('old'),
      },
    })
    const headers = [
      'authorization',
      'headroom-token',
      'cf-access-client-id',
      'cf-access-client-secret',
    ]
    expect(headers.flatMap((header) => sent(worker, 'a', header))).toEqual([
      'Bearer theirs',
      undefined,
      'id.access',
      'key',
    ])
    expect(sent(worker, 'b', 'cf-access-client-secret')).toEqual([undefined])
  })

  test.for([undefined, 'hush\nhush'])(
    'is not sent if its secret is %j, which is named but not quoted',
    async (THEIRS) => {
      const worker = await sweep({
        clusters: [{ name: 'a', bearerTokenSecret: 'THEIRS' }],
        secrets: { THEIRS },
      })
      const said = [
        JSON.stringify(worker.logs),
        await (await worker.api('/api/v1/clusters/a/rollouts')).text(),
      ]
      for (const text of said) {
        expect(text).toContain('needs the secret THEIRS')
        expect(text).not.toContain('hush')
      }
      expect(worker.server.requests).toEqual([])
    },
  )
})

test.for([301, 302, 307, 308])(
  'a %i is followed by no pass, no API read and no dead-man call',
  async (status) => {
    const elsewhere = await serve()
    const { url, requests } = await serve((_, response) =>
      sendJson(response, {}, status, { location: elsewhere.url }),
    )
    const worker = await sweep({
      clusters: [{ name: 'a', url }, { name: 'b' }],
      secrets: { HEADROOM_DEAD_MAN_URL: `${url}/alive` },
    })
    expect((await worker.api('/api/v1/clusters/a/rollouts')).status).toBe(502)
    expect(worker.logs.find(({ cluster }) => cluster === 'a').problems[0]).toContain(String(status))
    expect(requests.map((request) => request.url)).toContain('/alive')
    expect(elsewhere.requests).toEqual([])
  },
)

describe('the dead-man URL', () => {
  const clusters = [{ name: 'a' }]

  test('is called after a clean sweep, with no credential, and not for a tick or a resync alone', async () => {
    const monitor = await serve()
    const worker = await openWorker({
      clusters,
      secrets: { HEADROOM_DEAD_MAN_URL: `${monitor.url}/ping` },
    })
    await worker.api('/api/v1/resync', { method: 'POST' })
    await worker.deliver()
    await worker.tick()
    expect(monitor.requests).toEqual([])
    await worker.deliver()
    expect(monitor.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
      ['/ping', undefined],
    ])
    expect(monitor.requests[0].headers['cache-control']).toBe('no-cache')
  })

  test('is not called while the sweep fails', async () => {
    const monitor = await serve()
    const { url } = await serve((_, response) => sendJson(response, {}, 503))
    const worker = await sweep({
      clusters: [{ name: 'a', url }],
      secrets: { HEADROOM_DEAD_MAN_URL: monitor.url },
    })
    expect([worker.logs.length, monitor.requests.length]).toEqual([1, 0])
  })

  test('is kept out of the log when it fails', async () => {
    const monitor = await serve((_, response) => sendJson(response, {}, 500))
    const worker = await sweep({
      clusters,
      secrets: { HEADROOM_DEAD_MAN_URL: `${monitor.url}/hush` },
    })
    expect(worker.logs.at(-1)).toEqual({ event: 'dead-man-failed', status: 500 })
  })
})
