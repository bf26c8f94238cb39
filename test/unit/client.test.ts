import { expect, test } from 'vitest'
import { Client } from '../../src/kube/client.ts'
import { PODS } from '../../src/kube/resources.ts'
import { create } from '../../src/kube/write.ts'

const POD = create(PODS, { metadata: { name: 'a', namespace: 'ns' } })
const page = (items, next = undefined) => Response.json({ metadata: { continue: next }, items })
const status = (code, headers = {}) =>
  Response.json({ message: `status ${code}` }, { status: code, headers })

/** A client whose server gives these replies in turn, on a clock that only sleeping moves. */
function scripted(...replies) {
  const seen = []
  let now = 0
  const runtime = {
    now: () => now,
    async sleep(milliseconds) {
      now += milliseconds
    },
    async fetch(url, { headers }) {
      seen.push({ at: now, url, key: headers['idempotency-key'] })
      const reply = replies.shift()
      if (reply instanceof Error) throw reply
      return reply
    },
  }
  return { client: new Client({ url: '', headers: {}, runtime }), seen }
}

test('a list starts over when its page token expires, and mixes no snapshots', async () => {
  const { client } = scripted(page(['old'], 't1'), status(410), page(['a'], 't2'), page(['b']))
  expect(await client.list(PODS, {}, String)).toEqual(['a', 'b'])
})

test('a 429 is retried when Retry-After says, under the same key', async () => {
  const { client, seen } = scripted(status(429, { 'retry-after': '2' }), status(201))
  expect(await client.write(POD, 'key')).toMatchObject({ status: 201, inDoubt: false })
  expect(seen).toMatchObject([
    { at: 0, key: 'key' },
    { at: 2000, key: 'key' },
  ])
})

test('a long Retry-After ends all requests of the pass', async () => {
  const { client, seen } = scripted(status(429, { 'retry-after': '60' }))
  await expect(client.list(PODS, {}, String)).rejects.toThrow('status 429')
  await expect(client.write(POD, 'key')).rejects.toThrow('status 429')
  expect(seen).toHaveLength(1)
})

test('a write stays in doubt after a lost reply, even if the retry is answered', async () => {
  const { client } = scripted(new Error('Network connection lost.'), status(409))
  expect(await client.write(POD, 'key')).toMatchObject({ status: 409, inDoubt: true })
})

test('no retry is sent after the expiry', async () => {
  const { client, seen } = scripted(status(503, { 'retry-after': '2' }), status(201))
  expect((await client.write(POD, 'key', 1000)).status).toBe(503)
  expect(seen).toHaveLength(1)
})

test('a dead cluster costs one timeout', async () => {
  const { client, seen } = scripted(new DOMException('', 'TimeoutError'))
  await expect(client.list(PODS, {}, String)).rejects.toMatchObject({ code: 'Unreachable' })
  await expect(client.get(PODS, 'ns', 'a')).rejects.toThrow('no answer in 10 s')
  expect(seen).toHaveLength(1)
})

test('a page that is no list is an error, and never an empty cluster', async () => {
  await expect(scripted(Response.json({})).client.list(PODS, {}, String)).rejects.toThrow()
})
