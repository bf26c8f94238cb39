/** How a client sends large bodies, such as an add-on's CRDs. */
import { setImmediate as settle } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { Client } from '../../src/kube/client.ts'
import { CONFIG_MAPS } from '../../src/kube/resources.ts'
import { create } from '../../src/kube/write.ts'

const sized = (name, kibibytes) =>
  create(CONFIG_MAPS, { metadata: { name }, data: { text: 'x'.repeat(kibibytes * 1024) } })

/** A server that answers only when it is told to. */
function startSlow() {
  const server = { now: 0, open: new Map() }
  const fetch = (_, { body }) =>
    new Promise((resolve) => {
      const { metadata } = JSON.parse(body)
      server.open.set(metadata.name, () => resolve(Response.json({ metadata })))
    })
  const runtime = { fetch, now: () => server.now, sleep: async () => {} }
  return {
    server,
    client: new Client({ url: '', headers: {}, runtime }),
    async answer(name) {
      server.open.get(name)()
      server.open.delete(name)
      await settle()
      await settle()
    },
  }
}

test('large bodies go 1 MiB at a time, a larger one goes alone, and a small one never waits', async () => {
  const { server, client, answer } = startSlow()
  const sizes = { a: 400, b: 400, c: 400, huge: 2000, small: 1 }
  for (const [name, size] of Object.entries(sizes)) void client.preview(sized(name, size))
  await settle()
  expect([...server.open.keys()]).toEqual(['a', 'b', 'small'])
  await answer('a')
  await expect.poll(() => [...server.open.keys()]).toEqual(['b', 'small', 'c'])
  await answer('b')
  await answer('c')
  await expect.poll(() => [...server.open.keys()]).toEqual(['small', 'huge'])
})

test('a write whose time runs out while it waits is never sent', async () => {
  const { server, client, answer } = startSlow()
  void client.write(sized('first', 800), 'a', 1000)
  const late = client.write(sized('late', 800), 'b', 1000).catch((error) => error)
  await settle()
  server.now = 1000
  await answer('first')
  expect(await late).toMatchObject({ kind: 'transient' })
  expect(server.open.size).toBe(0)
})
