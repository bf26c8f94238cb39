/** Large replies cross the network compressed, and none inflates past a bound. The Worker is in workerd. */
import { createDeflateRaw, createGzip } from 'node:zlib'
import { describe, expect, onTestFinished, test } from 'vitest'
import { MAX_FRAME_BYTES } from '../../src/protocol/link.ts'
import { sendJson, startServer } from '../rig/http.ts'
import { freePort, until } from '../rig/index.ts'
import { startWire } from '../rig/wire.ts'
import { dialProxy, dialSocket, useWorker } from './link.ts'
import { openProxy, SHOP_PODS } from './proxy.ts'
import { emptyCluster } from './worker.ts'

const MIB = 2 ** 20
const LEASES = '/apis/coordination.k8s.io/v1/leases'
const LIST = {
  metadata: {},
  items: Array.from({ length: 500 }, (_, index) => ({
    metadata: {
      name: `headroom-${index}`,
      namespace: 'shop',
      uid: crypto.randomUUID(),
      annotations: { note: 'what every object of a list has in common, '.repeat(20) },
    },
  })),
}
const LIST_BYTES = JSON.stringify(LIST).length

const ports = { a: await freePort(), bomber: await freePort() }
const worker = useWorker(() => ({
  clusters: [
    ...['linked', 'local', 'past-limit', 'bomb', 'bystander'].map((name) => ({
      name,
      connect: true,
    })),
    ...Object.entries(ports).map(([name, port]) => ({
      name,
      url: `http://127.0.0.1:${port}/clusters/${name}`,
    })),
  ],
}))
const readState = async (name) => (await worker.api(`/api/v1/clusters/${name}`)).json()

function serveList({ url }, response) {
  const isList = url.startsWith(LEASES)
  if (isList) sendJson(response, LIST)
  return isList
}

async function openWire(url, port = 0) {
  const wire = await startWire(Number(new URL(url).port), port)
  onTestFinished(wire.stop)
  return wire
}

/** A gibibyte of spaces, in about a megabyte. One block is compressed, and then repeated. */
async function makeBomb(createStream) {
  const stream = createStream()
  const blocks = []
  for (const _ of ['with the header', 'without']) {
    stream.write(Buffer.alloc(MIB, ' '))
    await new Promise((resolve) => stream.flush(resolve))
    blocks.push(stream.read())
  }
  return Buffer.concat([blocks[0], ...Array(1023).fill(blocks[1])])
}

describe('over a link', () => {
  async function measureList(name, options) {
    const wire = await openWire(worker.url)
    await dialProxy(wire.url, name, { handle: serveList, ...options })
    await until(() => worker.passesOf(name).length > 0)
    const before = wire.bytes
    expect(await (await worker.relay(name, LEASES)).json()).toEqual(LIST)
    return wire.bytes - before
  }

  test('a list arrives whole, in under a tenth of its bytes', async () => {
    expect(await measureList('linked')).toBeLessThan(LIST_BYTES / 10)
  })

  test('a proxy that offers no compression is served as before', async () => {
    expect(await measureList('local', { isWorkerLocal: true })).toBeGreaterThan(LIST_BYTES)
  })

  test("a frame's limit counts what it inflates to", async () => {
    const { socket, closed } = await dialSocket(worker.url, 'past-limit')
    expect(socket.extensions).toContain('permessage-deflate')
    socket.send(Buffer.alloc(MAX_FRAME_BYTES + 1), { compress: true })
    expect(await closed).toEqual({ code: 1009, reason: 'a frame is larger than 16 MiB' })
  })

  test('a frame that would inflate to a gibibyte closes the socket, and harms no other cluster', async () => {
    const { socket, closed } = await dialSocket(worker.url, 'bomb')
    const bomb = await makeBomb(createDeflateRaw)
    // A whole binary frame that is marked as compressed, with a long length and a mask of zeros.
    const head = Buffer.from([0xc2, 0xff, ...Array(12).fill(0)])
    head.writeUInt32BE(bomb.length, 6)
    socket._socket.write(Buffer.concat([head, bomb]))
    await until(() => socket.readyState !== socket.OPEN)
    socket.terminate()
    // These are the runtime's words, so it stopped inflating before our own check saw the frame.
    expect(await closed).toEqual({ code: 1009, reason: 'Message is too large' })
    await dialProxy(worker.url, 'bystander')
    expect(await readState('bystander')).toMatchObject({ reachable: true, problems: [] })
  })
})

describe('over HTTP', () => {
  test('a list arrives in under a tenth of its bytes', async () => {
    const proxy = await openProxy(
      (request, response) =>
        serveList(request, response) || emptyCluster(Date.now())(request, response),
    )
    const wire = await openWire(proxy.url, ports.a)
    await worker.api('/api/v1/resync', { method: 'POST', body: '{"cluster":"a"}' })
    await until(() => worker.passesOf('a').length > 0)
    expect(worker.passesOf('a')[0].bytes).toBeGreaterThanOrEqual(LIST_BYTES)
    expect(wire.bytes).toBeLessThan(LIST_BYTES / 10)
  })

  test.for([
    ['gzip', LIST, 'gzip'],
    ['br, gzip', LIST, 'gzip'],
    ['gzip', { items: [] }, null],
    ['identity', LIST, null],
    ['gzip;q=0', LIST, null],
  ])('only a large reply is compressed, and only if asked: %s, %#', async ([asked, list, used]) => {
    const proxy = await openProxy((_, response) => sendJson(response, list))
    const response = await proxy.fetch(SHOP_PODS, { headers: { 'accept-encoding': asked } })
    expect([response.headers.get('content-encoding'), await response.json()]).toEqual([used, list])
  })

  test('a reply that would inflate to a gibibyte is refused by name', async () => {
    const bomb = await makeBomb(createGzip)
    const server = await startServer((_, response) =>
      response.writeHead(200, { 'content-encoding': 'gzip' }).end(bomb),
    )
    onTestFinished(server.stop)
    await openWire(server.url, ports.bomber)
    expect(JSON.stringify(await readState('bomber'))).toContain('inflates to more than 16 MiB')
  })
})
