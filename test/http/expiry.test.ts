/** How long a queued message lives, given that cron may fire at any second of its minute. */
import { readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { sendJson } from '../rig/http.ts'
import { emptyCluster, openWorker, SECRETS, SIGNERS, serve } from './worker.ts'

const MINUTE = Date.parse('2027-01-01T00:01:00Z')
const resync = (worker) => worker.api('/api/v1/resync', { method: 'POST' })
const webhook = (worker) =>
  worker.request('/webhooks/resync', {
    method: 'POST',
    headers: SIGNERS.GitHub(SECRETS.HEADROOM_WEBHOOK_SECRET, ''),
  })

test.for([
  ['a resync', resync],
  ['a webhook', webhook],
  ['a tick', (worker) => worker.tick()],
])('%s just before the minute lives for one whole interval', async ([, ask]) => {
  const countPasses = async (wait) => {
    const worker = await openWorker({ clusters: [{ name: 'a' }] })
    worker.clock.now = MINUTE - 100
    await ask(worker)
    worker.clock.now += wait
    await worker.deliver()
    return worker.logs.length
  }
  expect(await countPasses(200)).toBe(1)
  expect(await countPasses(59_999)).toBe(1)
  expect(await countPasses(60_000)).toBe(0)
})

const set = parse(readFileSync('examples/cloneset/web.yaml', 'utf8'))
const stored = { uid: 'u', resourceVersion: '1', generation: 1, namespace: 'shop' }
Object.assign(set.metadata, stored)
set.spec.replicas = 1

/** A cluster that accepts every write and forgets it, so that every pass finds work to do. */
function forgetfulCluster(request, response) {
  if (request.url.includes('/clonesets?')) return sendJson(response, { metadata: {}, items: [set] })
  if (request.method === 'GET') return emptyCluster()(request, response)
  const written = request.url.includes('/clonesets/') ? set : JSON.parse(request.body)
  sendJson(response, { ...written, metadata: { name: 'x', ...written.metadata, ...stored } })
}

test('requeues do not multiply while work never ends, and stop an interval after the last request', async () => {
  const { url } = await serve(forgetfulCluster)
  const worker = await openWorker({
    clusters: [{ name: 'a', url, manage: ['cloneset'] }],
    intervalSeconds: 10,
  })
  let waiting = []
  const sizes = []
  for (let second = 0; second < 60; second++) {
    if (second < 50 && second % 10 === 0) await worker.tick()
    if (second < 50 && second % 10 === 4) await resync(worker)
    const collect = () => {
      for (const { body, delaySeconds } of worker.queued.splice(0))
        waiting.push({ body, due: second + delaySeconds })
    }
    collect()
    worker.queued.push(...waiting.filter(({ due }) => due <= second))
    waiting = waiting.filter(({ due }) => due > second)
    await worker.deliver()
    collect()
    sizes.push(waiting.length)
    worker.clock.now += 1000
  }
  // One chain for the last tick and one for the last resync, which came at second 44.
  expect(Math.max(...sizes)).toBe(2)
  expect(sizes.findLastIndex((size) => size > 0)).toBe(52)
})
