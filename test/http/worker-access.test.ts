/** Who may use the Worker's routes. Each test goes through the whole route table. */
import { describe, expect, test } from 'vitest'
import { clusterToken } from '../../src/protocol/token.ts'
import { openWorker, SECRETS, SIGNERS } from './worker.ts'

const { HEADROOM_API_TOKEN: TOKEN, HEADROOM_SECRET, HEADROOM_WEBHOOK_SECRET } = SECRETS
const basic = (name, password) => `Basic ${btoa(`${name}:${password}`)}`

/** The routes that answer anything but `status`. */
async function exceptions(worker, status, headers = {}) {
  const found = []
  for (const { method, path } of worker.routes)
    if ((await worker.request(path, { method, headers })).status !== status) found.push(path)
  return found
}

describe("the Worker's route table", async () => {
  test.for([
    ['no credential', undefined],
    ['an empty token', 'Bearer '],
    ['a token cut short', `Bearer ${TOKEN.slice(0, -1)}`],
    ['a token with more after it', `Bearer ${TOKEN}0`],
    ['the token as the Basic name', basic(TOKEN, '')],
    ['Basic credentials that are not base64', 'Basic %%%'],
    ['the main secret', `Bearer ${HEADROOM_SECRET}`],
    ['the webhook secret', `Bearer ${HEADROOM_WEBHOOK_SECRET}`],
    ["a cluster's token", `Bearer ${await clusterToken(HEADROOM_SECRET, { name: 'a', epoch: 0 })}`],
  ])('gives only the health check to %s', async ([, authorization]) => {
    const worker = await openWorker()
    expect(await exceptions(worker, 401, authorization && { authorization })).toEqual(['/healthz'])
    expect([...worker.queued, ...worker.server.requests]).toEqual([])
  })

  test.for([`Bearer ${TOKEN}`, basic('anyone', TOKEN)])(
    'opens to the API token, but for the webhook (%#)',
    async (authorization) => {
      const worker = await openWorker()
      const opened = await exceptions(worker, 401, { authorization })
      const closed = worker.routes.map(({ path }) => path).filter((path) => !opened.includes(path))
      expect(closed).toEqual(['/webhooks/resync'])
    },
  )

  test('opens only the webhook to a signature', async () => {
    const headers = SIGNERS.GitHub(HEADROOM_WEBHOOK_SECRET, '')
    expect(await exceptions(await openWorker(), 401, headers)).toEqual([
      '/healthz',
      '/webhooks/resync',
    ])
  })

  test.for([undefined, ''])(
    'stays closed while the API token is %j',
    async (HEADROOM_API_TOKEN) => {
      const worker = await openWorker({ secrets: { HEADROOM_API_TOKEN } })
      for (const authorization of ['Bearer undefined', basic('', '')])
        expect(await exceptions(worker, 401, { authorization })).toEqual(['/healthz'])
    },
  )

  test.for([
    '/webhooks/resync/../../api/v1/clusters',
    '/webhooks/resync/..%2f..%2fmetrics',
    '//metrics',
    '/healthz/',
    '/%6detrics',
  ])('is not opened by the spelling %s', async (path) => {
    const response = await (await openWorker()).request(`http://localhost${path}`)
    expect(response.status).toBe(401)
    expect(response.headers.get('www-authenticate')).toMatch(/^Basic /)
  })
})

describe('a weak secret', () => {
  test.for([
    ['HEADROOM_SECRET', undefined],
    ['HEADROOM_SECRET', 'correct-horse'],
    ['HEADROOM_SECRET', 'xy'.repeat(32)],
    ['HEADROOM_SECRET_PREVIOUS', 'correct-horse'],
    ['HEADROOM_API_TOKEN', 'correct-horse'],
    ['HEADROOM_WEBHOOK_SECRET', 'correct-horse'],
    ['HEADROOM_WEBHOOK_SECRET', `whsec_!${TOKEN}`],
  ])(
    'in %s (%s) stops every route and the tick, and is named but not quoted',
    async ([name, value]) => {
      const worker = await openWorker({ secrets: { [name]: value } })
      expect(await exceptions(worker, 500, { authorization: `Bearer ${value}` })).toEqual([])
      await expect(worker.tick()).rejects.toThrow(`${name}: `)
      expect(worker.logs[0].problem).toContain(`${name}: `)
      expect(JSON.stringify(worker.logs)).not.toContain(String(value))
      expect(worker.queued).toEqual([])
    },
  )
})

test.for([
  [403, { 'sec-fetch-site': 'cross-site' }],
  [403, { 'sec-fetch-site': 'same-site', origin: 'http://localhost' }],
  [403, { origin: 'http://localhost.invalid' }],
  [403, { origin: 'null' }],
  [202, { 'sec-fetch-site': 'same-origin' }],
  [202, { origin: 'http://localhost' }],
  [202, {}],
])('a resync with a remembered password gets %i from %j', async ([status, from]) => {
  const worker = await openWorker()
  const headers = { authorization: basic('', TOKEN), ...from }
  const response = await worker.request('/api/v1/resync', { method: 'POST', headers })
  expect([response.status, worker.queued.length]).toEqual([status, status === 202 ? 2 : 0])
  expect(response.headers.get('access-control-allow-origin')).toBeNull()
})

test.for(['/api/v1/resync', '/webhooks/resync'])(
  '%s stops reading a body at 1 MiB',
  async (path) => {
    const worker = await openWorker()
    const body = new ReadableStream({ pull: (endless) => endless.enqueue(new Uint8Array(65_536)) })
    const response = await worker.api(path, { method: 'POST', body, duplex: 'half' })
    expect([response.status, await response.json()]).toEqual([
      413,
      { error: 'the body is larger than 1 MiB' },
    ])
  },
)
