import { expect, test } from 'vitest'
import { Client } from '../../src/kube/client.ts'
import { PODS } from '../../src/kube/resources.ts'
import { create, isConflict, remove } from '../../src/kube/write.ts'

const POD = create(PODS, { metadata: { name: 'a', namespace: 'ns' } })
const page = (items, next = undefined) => Response.json({ metadata: { continue: next }, items })
const created = () => Response.json({ metadata: {} }, { status: 201 })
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
  const { client, seen } = scripted(status(429, { 'retry-after': '2' }), created())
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
  const { client, seen } = scripted(status(503, { 'retry-after': '2' }), created())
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

test('a single 500 is retried, and a write that met it stays in doubt', async () => {
  expect(await scripted(status(500), page(['a'])).client.list(PODS, {}, String)).toEqual(['a'])
  const { client, seen } = scripted(status(500), created())
  expect(await client.write(POD, 'key')).toMatchObject({ status: 201, inDoubt: true })
  expect(seen.map(({ key }) => key)).toEqual(['key', 'key'])
})

const GEARS = { ...PODS, group: 'example.io', kind: 'Gear', plural: 'gears' }
const bare = (headers = {}) => new Response('404 page not found\n', { status: 404, headers })
const notFound = (reason) =>
  Response.json({ kind: 'Status', status: 'Failure', reason }, { status: 404 })
const groups = (groupVersion) =>
  Response.json({ kind: 'APIGroupList', groups: [{ versions: [{ groupVersion }] }] })
const resources = (name) => Response.json({ kind: 'APIResourceList', resources: [{ name }] })
const thrice = (reply) => [reply(), reply(), reply()]

test.for([
  ['a Status', () => [notFound('NotFound')]],
  ["a bare 404 with the API server's header", () => [bare({ 'audit-id': '1' })]],
  ['a bare 404 that our proxy relayed', () => [bare({ 'headroom-batch': 'true' })]],
  ['discovery, of its version', () => [bare(), groups('example.io/v2')]],
  ['discovery, of its kind', () => [bare(), groups('example.io/v1'), resources('cogs')]],
])('%s says that something does not exist', async ([, replies]) => {
  const { client, seen } = scripted(...replies())
  expect(await client.get(GEARS, 'ns', 'a')).toBeUndefined()
  expect(seen).toHaveLength(replies().length)
  const listing = scripted(...replies()).client.list(GEARS, {}, String)
  await expect(listing).rejects.toMatchObject({ code: 'NotFound' })
})

test.for([
  ["a gateway's page", () => thrice(() => new Response('<h1>Not Found</h1>', { status: 404 }))],
  ["our proxy's answer to a wrong address", () => thrice(() => notFound(undefined))],
  ['a bare 404 for a served kind', () => [bare(), groups('example.io/v1'), resources('gears')]],
  ['a bare 404 for every path', () => [bare(), bare()]],
  ['a sign-in page', () => [new Response('<form>')]],
  ['the list of another kind', () => [Response.json({ kind: 'CogList', metadata: {}, items: [] })]],
])('%s does not, and may pass', async ([, replies]) => {
  const failure = { kind: 'transient', code: undefined }
  await expect(scripted(...replies()).client.get(GEARS, 'ns', 'a')).rejects.toMatchObject(failure)
  const listing = scripted(...replies()).client.list(GEARS, {}, String)
  await expect(listing).rejects.toMatchObject(failure)
})

test("a gateway's answer to a write is neither a success nor a target that has gone", async () => {
  const write = remove(GEARS, { namespace: 'ns', name: 'a' })
  const meetsConflict = async (...replies) =>
    isConflict(write, await scripted(...replies).client.write(write, 'key'))
  expect(await meetsConflict(notFound('NotFound'))).toBe(true)
  expect(await meetsConflict(bare(), bare({ 'headroom-batch': 'true' }))).toBe(true)
  expect(await meetsConflict(bare(), page([]))).toBe(false)
  const signIn = scripted(new Response('<form>')).client.write(write, 'key')
  expect(await signIn).toMatchObject({ status: 0, inDoubt: true })
})
