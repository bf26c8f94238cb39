/** A list's pages are bounded in bytes, by the client and by the proxy, each without the other. */
import { describe, expect, test } from 'vitest'
import { Client } from '../../src/kube/client.ts'
import { PODS } from '../../src/kube/resources.ts'
import { systemRuntime } from '../../src/kube/transport.ts'
import { deriveToken, openProxy, SHOP_PODS } from './proxy.ts'
import { serve } from './worker.ts'

const MIB = 2 ** 20
const sizesOf = (count, size) => Array(count).fill(size)

/** Serves pods of these sizes, and notes the limit of each request. */
function podsOf(sizes) {
  const limits = []
  const handle = ({ url }, response) => {
    const search = new URL(url, 'http://unused').searchParams
    const [start, limit] = [Number(search.get('continue')), Number(search.get('limit'))]
    limits.push(limit)
    const items = sizes.slice(start, start + limit).map((size, index) => ({
      metadata: { name: String(start + index), resourceVersion: '1' },
      padding: 'é'.repeat(size / 2),
    }))
    const next = start + limit < sizes.length ? String(start + limit) : undefined
    response.end(JSON.stringify({ metadata: { continue: next }, items }))
  }
  return { limits, handle }
}

const ROUTES = {
  directly: async (handle) => ({ url: (await serve(handle)).url, headers: {} }),
  'through the proxy': async (handle) => ({
    url: `${(await openProxy(handle)).url}/clusters/a`,
    headers: { authorization: `Bearer ${await deriveToken('a')}` },
  }),
}

async function list(route, sizes) {
  const { limits, handle } = podsOf(sizes)
  const client = new Client({ ...(await ROUTES[route](handle)), runtime: systemRuntime })
  const pods = await client.list(PODS, { namespace: 'shop' }, ({ metadata, padding }) => [
    Number(metadata.name),
    Buffer.byteLength(padding),
  ])
  expect(pods).toEqual([...sizes.entries()])
  return limits
}

describe.each(Object.keys(ROUTES))('a list read %s', (route) => {
  test('of small objects comes 500 at a time', async () => {
    expect(await list(route, sizesOf(1200, 100))).toEqual([500, 500, 500])
  })

  test('of large objects comes in short pages, and in full ones again after them', async () => {
    const limits = await list(route, [...sizesOf(12, MIB), ...sizesOf(1000, 100)])
    expect(limits.slice(0, 2)).toEqual([500, 6])
    expect(limits.at(-1)).toBe(500)
    expect(limits.length).toBeLessThan(8)
  })

  test('a little over the bound takes pages of half the size', async () => {
    expect((await list(route, sizesOf(500, 18_000))).slice(0, 2)).toEqual([500, 250])
  })

  test('takes one object of any size', async () => {
    expect((await list(route, [9 * MIB, 100])).slice(0, 2)).toEqual([500, 1])
  })
})

test('the proxy gives a caller that knows no bound a short page and its token', async () => {
  const proxy = await openProxy(podsOf(sizesOf(12, MIB)).handle)
  const { items, metadata } = await (await proxy.fetch(`${SHOP_PODS}?limit=500`)).json()
  expect([items.length, metadata.continue]).toEqual([6, '6'])
})

test.each(Object.keys(ROUTES))('a page that never ends is dropped when read %s', async (route) => {
  const closed = Promise.withResolvers()
  const connection = await ROUTES[route](({ url }, response) => {
    if (!url.includes('limit=500')) return response.end('{"metadata":{},"items":[1]}')
    response.on('close', closed.resolve).write(' '.repeat(9 * MIB))
  })
  const client = new Client({ ...connection, runtime: systemRuntime })
  expect(await client.list(PODS, { namespace: 'shop' }, Number)).toEqual([1])
  await closed.promise
})
