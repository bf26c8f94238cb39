/** The proxy's cache of pods, in front of a real API server. */
import { PassThrough } from 'node:stream'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { Client } from '../../src/kube/client.ts'
import { POD_FIELDS } from '../../src/kube/pod.ts'
import { PODS } from '../../src/kube/resources.ts'
import { systemRuntime } from '../../src/kube/transport.ts'
import { create, patch, remove } from '../../src/kube/write.ts'
import { borrowControlPlane, until } from '../rig/index.ts'
import { deriveToken, proxyFor } from './proxy.ts'

let plane
beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
})
afterAll(() => plane?.stop())

/** A namespace with its own proxy. `reads` are the lists and watches that reach the API server. */
async function open(namespace, { isStalled = false } = {}) {
  await plane.api.create('/api/v1/namespaces', { metadata: { name: namespace } })
  const reads = []
  const rules = [{ resource: PODS, verbs: ['list', 'watch', 'create', 'patch', 'delete'] }]
  const proxy = await proxyFor(plane, rules, (upstream) => async (request) => {
    const isWatch = request.path.includes('watch=')
    if (request.method === 'GET') reads.push(isWatch ? 'watch' : 'list')
    return isWatch && isStalled ? new PassThrough() : upstream(request)
  })
  const headers = { authorization: `Bearer ${await deriveToken('a')}` }
  const client = new Client({ url: `${proxy.url}/clusters/a`, headers, runtime: systemRuntime })
  const send = async (write) =>
    JSON.parse((await client.write(write, crypto.randomUUID())).text).metadata
  const podOf = (name, annotations) => ({
    metadata: { namespace, name, annotations },
    spec: { containers: [{ name: 'app', image: 'app' }] },
  })
  return {
    reads,
    send,
    add: (name, annotations) => send(create(PODS, podOf(name, annotations))),
    addBehindItsBack: (name) =>
      plane.api.create(`/api/v1/namespaces/${namespace}/pods`, podOf(name)),
    async list(notOlderThan) {
      const pods = await client.list(
        PODS,
        { namespace, keep: POD_FIELDS, notOlderThan },
        (pod) => pod,
      )
      return pods.sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))
    },
  }
}
const names = (pods) => pods.map(({ metadata }) => metadata.name).join(' ')

test('gives what the API server would, wave after wave, with few lists and one watch', async () => {
  const { reads, send, add, list } = await open('waves')
  let last = await add('p0')
  for (let wave = 1; wave <= 10; wave++) {
    const labelled = await send(patch(PODS, last, { metadata: { labels: { wave: `${wave}` } } }))
    if (wave % 2 === 0) await send(remove(PODS, labelled))
    last = await add(`p${wave}`)
    await list(last.resourceVersion)
  }
  const cached = await list(last.resourceVersion)
  // On a slow machine a watch may be given up, and the list read again.
  expect(reads.filter((read) => read === 'list').length).toBeLessThan(5)
  expect(names(cached)).toBe('p0 p10 p2 p4 p6 p8')
  expect(cached).toEqual(await list())
})

test("never leaves out a write of its own or of another proxy's, though its watch has stalled", async () => {
  const { add, addBehindItsBack, list } = await open('stalled', { isStalled: true })
  const { resourceVersion } = await add('a')
  expect(names(await list(resourceVersion))).toBe('a')
  const { metadata } = await addBehindItsBack('b')
  expect(names(await list(metadata.resourceVersion))).toBe('a b')
  await list(resourceVersion)
  await add('c')
  expect(names(await list(resourceVersion))).toBe('a b c')

  await list(resourceVersion)
  await addBehindItsBack('d')
  await until(async () => names(await list(resourceVersion)) === 'a b c d', { timeout: 20_000 })
})

test('keeps nothing for a namespace that the Worker has not written to', async () => {
  const { reads, addBehindItsBack, list } = await open('quiet')
  const { metadata } = await addBehindItsBack('a')
  for (let sweep = 0; sweep < 2; sweep++) await list(metadata.resourceVersion)
  expect(reads).toEqual(['list', 'list'])
})

test('stops caching a list of more than 6 MiB, and still gives all of it', async () => {
  const { reads, add, list } = await open('large')
  let last
  for (let index = 0; index < 28; index++)
    last = await add(`p${index}`, { note: 'x'.repeat(240_000) })
  expect(await list(last.resourceVersion)).toHaveLength(28)
  expect(reads).not.toContain('watch')
})
