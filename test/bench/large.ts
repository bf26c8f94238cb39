/** Measures a sweep of very many pods, served by a generated API server. */
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { templateOf } from '../rig/clonesets.ts'
import { newSecret, startProxy } from '../rig/proxy.ts'
import { startInspectedWorker } from './inspector.ts'
import { compileCommand, median, readResident, record, seconds } from './measure.ts'

/** V8 then collects earlier sweeps' garbage in time, and ends the Worker if what is alive does not fit. */
const CAPPED = '--max-old-space-size=32'
const THEN = '2026-01-01T00:00:00Z'
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index))
const buildUid = (text) => `00000000-0000-4000-8000-${text.padStart(12, '0')}`

/** About 7 kB, as a pod with a sidecar, probes and managed fields is. */
function buildPod(set, index) {
  const { name, namespace, uid } = set.metadata
  const id = index.toString(36).padStart(5, '0')
  const container = (role) => ({
    name: role,
    image: `images.example.com/shop/${role}:1.2.3`,
    env: many(15, (n) => ({ name: `SETTING_${n}`, value: 'a-value-of-ordinary-length' })),
    resources: { requests: { cpu: '100m', memory: '128Mi' } },
    readinessProbe: { httpGet: { path: '/healthz', port: 8080 }, periodSeconds: 10 },
  })
  const conditions = [
    'PodReadyToStartContainers',
    'Initialized',
    'Ready',
    'ContainersReady',
    'PodScheduled',
  ]
  return {
    metadata: {
      name: `${name}-${id}`,
      namespace,
      uid: buildUid(`${name.slice(4)}${id}`),
      resourceVersion: String(1_000_000 + index),
      creationTimestamp: THEN,
      labels: {
        app: name,
        team: 'shop',
        'apps.kruise.io/cloneset-instance-id': id,
        'controller-revision-hash': `${name}-abc`,
        'pod-template-hash': 'abc',
        'lifecycle.apps.kruise.io/state': 'Normal',
      },
      annotations: { 'lifecycle.apps.kruise.io/timestamp': THEN, 'prometheus.io/scrape': 'true' },
      ownerReferences: [
        { apiVersion: set.apiVersion, kind: 'CloneSet', name, uid, controller: true },
      ],
      managedFields: [
        {
          manager: 'kubelet',
          fieldsV1: Object.fromEntries(many(150, (n) => [`f:some-field-${n}`, {}])),
        },
      ],
    },
    spec: { nodeName: `node-${index % 500}`, containers: [container('app'), container('sidecar')] },
    status: {
      phase: 'Running',
      startTime: THEN,
      conditions: conditions.map((type) => ({
        type,
        status: 'True',
        lastProbeTime: null,
        lastTransitionTime: THEN,
      })),
      containerStatuses: ['app', 'sidecar'].map((role) => ({
        name: role,
        ready: true,
        restartCount: 0,
        imageID: 'f'.repeat(100),
        containerID: 'e'.repeat(77),
        state: { running: { startedAt: THEN } },
      })),
    },
  }
}

/** An API server that makes up complete CloneSets, one to a namespace, and serves their pods in pages. */
async function startGenerated(sets, podsEach) {
  const owners = many(sets, (index) => ({
    apiVersion: 'apps.kruise.io/v1beta1',
    metadata: {
      name: `set-${index}`,
      namespace: `ns-${index}`,
      uid: buildUid(String(index)),
      resourceVersion: '1',
      generation: 1,
    },
    spec: {
      replicas: podsEach,
      selector: { matchLabels: { app: `set-${index}` } },
      template: templateOf(`set-${index}`, 'app:v1'),
    },
  }))
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, 'http://localhost')
    // Nothing ever changes.
    if (searchParams.has('watch')) return response.flushHeaders()
    const set = owners[/ns-(\d+)/.exec(pathname)?.[1]]
    const from = Number(searchParams.get('continue'))
    const count = Math.min(Number(searchParams.get('limit')), podsEach - from)
    const lists = {
      leases: () => ({ items: [] }),
      clonesets: () => ({ items: owners }),
      controllerrevisions: () => ({
        items: [
          {
            metadata: { name: `${set.metadata.name}-abc`, labels: { app: set.metadata.name } },
            revision: 1,
            data: { spec: { template: set.spec.template } },
          },
        ],
      }),
      pods: () => ({
        items: many(count, (index) => buildPod(set, from + index)),
        metadata: { continue: from + count < podsEach ? String(from + count) : undefined },
      }),
    }
    const list = lists[pathname.split('/').at(-1)]?.()
    const body = list
      ? { metadata: {}, ...list }
      : { kind: 'Status', code: 404, reason: 'NotFound' }
    response.writeHead(list ? 200 : 404).end(JSON.stringify(body))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    name: 'generated',
    url: `http://127.0.0.1:${server.address().port}`,
    token: 'none',
    stop: () => server.close().closeAllConnections(),
  }
}

async function measureSweep(sets, podsEach, heapFlags = undefined) {
  const secret = newSecret()
  const server = await startGenerated(sets, podsEach)
  const proxy = await startProxy(server, secret, [], { command: await compileCommand() })
  if (heapFlags) process.env.MINIFLARE_WORKERD_V8_FLAGS = heapFlags
  const worker = await startInspectedWorker(
    { clusters: [{ name: server.name, url: proxy.origin + proxy.path }] },
    secret,
  )
  delete process.env.MINIFLARE_WORKERD_V8_FLAGS
  let [heap, isSweeping] = [0, true]
  const sampling = (async () => {
    for (; isSweeping; await sleep(50))
      heap = Math.max(heap, (await worker.call('Runtime.getHeapUsage')).usedSize / 1e6)
  })()
  const times = []
  for (let round = 0; round < 3; round++) {
    const start = performance.now()
    const passes = await worker.sweep()
    times.push(performance.now() - start)
    const complete = passes.reduce((sum, { verdicts }) => sum + (verdicts.Complete ?? 0), 0)
    if (complete !== sets)
      throw new Error(`the sweep saw ${complete} of ${sets} sets: ${JSON.stringify(passes)}`)
  }
  isSweeping = false
  await sampling
  const proxyPeak = readResident(proxy.pid, 'VmHWM')
  await Promise.all([worker.close(), proxy.stop(), server.stop()])
  return { time: median(times), heap, proxyPeak }
}

export async function run() {
  const layouts = {
    'in sets of 500': (pods) => [pods / 500, 500],
    'in one set': (pods) => [1, pods],
  }
  for (const [layout, layOut] of Object.entries(layouts)) {
    const [small, large] = [
      await measureSweep(...layOut(5000)),
      await measureSweep(...layOut(50_000)),
    ]
    const growth = large.time / small.time
    record(
      `Sweep of 5,000 and 50,000 pods ${layout}`,
      `${seconds(small.time)} and ${seconds(large.time)}, ${growth.toFixed(1)} times`,
      growth <= 12,
    )
    record(
      'Its peak heap, garbage included',
      `${small.heap.toFixed(0)} MB and ${large.heap.toFixed(0)} MB`,
      large.heap < 64,
    )
    record(
      "The proxy's peak with 50,000",
      `${large.proxyPeak.toFixed(0)} MB resident`,
      large.proxyPeak < 300,
    )
  }
  const { heap } = await measureSweep(1, 50_000, CAPPED)
  record(
    "Peak heap for one set of 50,000, with V8's old space capped at 32 MB",
    `${heap.toFixed(0)} MB`,
  )
}
