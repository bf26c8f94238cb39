/** Sends the largest release that is allowed through workerd, and measures the Worker's heap meanwhile. */
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseAllDocuments } from 'yaml'
import { BINDINGS, ROLLOUTS } from '../../src/fleet/schema.ts'
import {
  CONFIG_MAPS,
  CONTROLLER_REVISIONS,
  EVENTS,
  LEASES,
  NAMESPACES,
  SECRETS,
} from '../../src/kube/resources.ts'
import { MAX_OBJECTS, MAX_RELEASE_BYTES, measure } from '../../src/release/limits.ts'
import { serve } from '../fake/api.ts'
import { Store } from '../fake/store.ts'
import { startControlPlane } from '../rig/control-plane.ts'
import { configMap } from '../rig/fleet.ts'
import { headroom } from '../rig/index.ts'
import { newSecret, startProxy, underPrintedRbac } from '../rig/proxy.ts'
import { startInspectedWorker } from './inspector.ts'
import { record, seconds } from './measure.ts'

const MEMBERS = 6
const LIMIT_MB = 128
/**
 * Local workerd has no limit, and so lets garbage pile up. With these V8 collects in time, and ends
 * the Worker if what is alive does not fit.
 */
const HEAP_FLAGS = '--max-old-space-size=80 --max-semi-space-size=8'

/** ConfigMaps of many short keys, which take more memory than one long value, and as many bytes as fit. */
function buildRelease(count) {
  const size = Math.floor(MAX_RELEASE_BYTES / MAX_OBJECTS)
  return Array.from({ length: count }, (_, index) => {
    const keys = Array.from({ length: 40 }, (_, key) => [
      `key-${key}`,
      randomBytes(90).toString('hex'),
    ])
    const object = configMap('default', `part-${index}`, { ...Object.fromEntries(keys), rest: '' })
    object.data.rest = 'x'.repeat(size - measure(object))
    return JSON.stringify(object)
  }).join('\n---\n')
}

const wrap = (input) => headroom(['wrap', 'large', '-f', '-'], { input })

/** Starts a proxy for each cluster and one Worker, and ticks until the rollout is complete and at rest. */
async function measureRollout(title, planes, readRollout) {
  const secret = newSecret()
  const proxies = await Promise.all(planes.map((plane) => startProxy(plane, secret)))
  const clusters = planes.map(({ name }, index) => ({
    name,
    hub: planes[0].name,
    url: proxies[index].origin + proxies[index].path,
  }))
  process.env.MINIFLARE_WORKERD_V8_FLAGS = HEAP_FLAGS
  const worker = await startInspectedWorker({ clusters }, secret)
  delete process.env.MINIFLARE_WORKERD_V8_FLAGS
  let [heap, isRunning] = [0, true]
  const sampling = (async () => {
    for (; isRunning; await sleep(50)) {
      const { usedSize, backingStorageSize } = await worker.call('Runtime.getHeapUsage')
      heap = Math.max(heap, (usedSize + backingStorageSize) / 1e6)
    }
  })()

  const start = performance.now()
  const isComplete = async () =>
    (await readRollout()).status?.conditions?.some(
      ({ type, status }) => type === 'Ready' && status === 'True',
    )
  while (!(await isComplete())) {
    if (performance.now() - start > 900_000)
      throw new Error(JSON.stringify((await readRollout()).status))
    await worker.sweep()
    for (let second = 0; second < 30 && !(await isComplete()); second++) await sleep(1000)
  }
  const time = performance.now() - start
  const writing = worker.passes.filter(({ writes }) => writes > 10).length
  await worker.sweep()
  isRunning = false
  await sampling
  record(title, `${seconds(time)}, applied in ${writing} passes`)
  record('Its peak heap and buffers, garbage included', `${heap.toFixed(0)} MB`, heap < LIMIT_MB)
  await Promise.all([worker.close(), ...proxies.map((proxy) => proxy.stop())])
}

function expectAll(objects) {
  const placed = objects.filter(({ metadata }) => metadata.name.startsWith('part-')).length
  if (placed !== MAX_OBJECTS) throw new Error(`${placed} of ${MAX_OBJECTS} objects arrived`)
}

async function toRealCluster(wrapped) {
  const plane = await startControlPlane({ name: 'hub', controllers: false })
  const account = await underPrintedRbac(plane)
  await plane.kubectl(['apply', '--server-side', '-f', '-'], wrapped)
  await measureRollout('2,000 objects and 16 MiB to one real cluster', [account], () =>
    plane.api.get('/apis/kube-headroom.dev/v1alpha1/fleetrollouts/large'),
  )
  expectAll(await plane.api.list('/api/v1/namespaces/default/configmaps'))
  await plane.stop()
}

/** The fake API server sends whole objects, where a real one would send what was asked for. */
function toMetadata(text) {
  const { items, ...rest } = JSON.parse(text)
  return JSON.stringify(
    items
      ? { ...rest, items: items.map(({ metadata }) => ({ metadata })) }
      : { metadata: rest.metadata },
  )
}

async function toManyClusters(wrapped) {
  const clock = {
    get now() {
      return Date.now()
    },
  }
  const kinds = [
    LEASES,
    EVENTS,
    NAMESPACES,
    ROLLOUTS,
    BINDINGS,
    CONTROLLER_REVISIONS,
    CONFIG_MAPS,
    SECRETS,
  ]
  const stores = Array.from({ length: MEMBERS }, (_, index) => new Store(`c${index}`, clock, kinds))
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request
    const [, index, path] = /^\/(\d+)(.*)$/.exec(url)
    const body = Buffer.concat(await request.toArray()).toString()
    const { status, text } = serve(stores[index], {
      method,
      path,
      type: headers['content-type'],
      body,
    })
    response
      .writeHead(status, { 'audit-id': 'fake' })
      .end(status < 300 && headers.accept.includes('as=Partial') ? toMetadata(text) : text)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const [hub] = stores
  for (const store of stores) store.create(NAMESPACES, { metadata: { name: 'headroom-system' } })
  hub.create(NAMESPACES, { metadata: { name: 'headroom-releases' } })
  for (const document of parseAllDocuments(wrapped)) {
    const object = document.toJS()
    const resource = kinds.find(({ kind }) => kind === object.kind)
    if (resource === ROLLOUTS) object.spec.strategy = { maxUnavailable: '100%' }
    hub.create(resource, object)
  }
  const planes = stores.map((_, index) => ({
    name: `c${index}`,
    url: `http://127.0.0.1:${server.address().port}/${index}`,
    token: 'none',
  }))
  await measureRollout(`The same to ${MEMBERS} clusters in memory, all at once`, planes, () =>
    hub.get(ROLLOUTS, { name: 'large' }),
  )
  for (const store of stores)
    expectAll(
      JSON.parse(
        serve(store, { method: 'GET', path: '/api/v1/namespaces/default/configmaps' }).text,
      ).items,
    )
  server.close().closeAllConnections()
}

export async function run() {
  const refused = await wrap(buildRelease(MAX_OBJECTS + 1))
  record(
    'One object more',
    refused.stderr.trim(),
    refused.code !== 0 && /2,?000 objects/.test(refused.stderr),
  )
  const { code, stdout, stderr } = await wrap(buildRelease(MAX_OBJECTS))
  if (code !== 0) throw new Error(stderr)
  await toRealCluster(stdout)
  await toManyClusters(stdout)
}
