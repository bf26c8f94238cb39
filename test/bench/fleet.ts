/** Measures the requests, messages and time of a rollout to many in-memory clusters. */
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { BINDINGS, ROLLOUTS } from '../../src/fleet/schema.ts'
import { CONTROLLER_REVISIONS, EVENTS, LEASES, NAMESPACES } from '../../src/kube/resources.ts'
import { serve } from '../fake/api.ts'
import { Store } from '../fake/store.ts'
import { startHeadroom, until } from '../rig/index.ts'
import { DEPLOYMENTS, WEB } from '../simulation/worlds/fleet-clusters.ts'
import { median, record, seconds, takeTurns } from './measure.ts'

const READY_AFTER = 500
const LONG = { timeout: 900_000, every: 50 }
const RESOURCES = [
  LEASES,
  EVENTS,
  NAMESPACES,
  ROLLOUTS,
  BINDINGS,
  CONTROLLER_REVISIONS,
  DEPLOYMENTS,
]
const WORKLOAD = { namespace: 'default', name: 'web' }

const buildManifests = (image) => [
  {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: WORKLOAD,
    spec: { template: { spec: { containers: [{ image }] } } },
  },
]
const pickTier = (index, size) =>
  index < size / 50 ? 'canary' : index < size / 5 ? 'early' : 'rest'
const buildStage = (tier) => ({ name: tier, clusterSelector: { matchLabels: { tier } } })

/** The fake clusters of test/fake, served over HTTP. The first is the hub. */
async function startClusters(size) {
  const clock = {
    get now() {
      return Date.now()
    },
  }
  const stores = new Map(
    Array.from({ length: size }, (_, index) => [
      `c${index}`,
      new Store(`c${index}`, clock, RESOURCES),
    ]),
  )
  for (const store of stores.values()) {
    store.create(NAMESPACES, { metadata: { name: 'headroom-system' } })
    store.observe([DEPLOYMENTS], ({ before, after }) => {
      if (before?.metadata.generation === after.metadata.generation) return
      const status = {
        observedGeneration: after.metadata.generation,
        replicas: 1,
        updatedReplicas: 1,
        availableReplicas: 1,
      }
      setTimeout(() => store.setStatus(DEPLOYMENTS, WORKLOAD, status), READY_AFTER)
    })
  }
  const silent = new Set()
  const server = createServer(async (request, response) => {
    const [, name, path] = /^\/([^/]+)(.*)$/.exec(request.url)
    const body = Buffer.concat(await request.toArray()).toString()
    if (silent.has(name)) return
    const { status, text } = serve(stores.get(name), {
      method: request.method,
      path,
      type: request.headers['content-type'],
      body,
    })
    response.writeHead(status).end(text)
  })
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }), 'listening')
  const planes = Array.from(stores.keys(), (name) => ({
    name,
    url: `http://127.0.0.1:${server.address().port}/${name}`,
    token: 'none',
  }))
  return { hub: stores.get('c0'), planes, silent, stop: () => server.close().closeAllConnections() }
}

async function untilQuiet({ passes }) {
  for (let seen = -1; seen < passes.length; await sleep(9000)) seen = passes.length
}

async function rollOut(size) {
  const clusters = await startClusters(size)
  const config = {
    clusters: clusters.planes.map(({ name }, index) => ({
      name,
      labels: { tier: pickTier(index, size) },
    })),
  }
  // With one tick a day, every pass that is counted is the rollout's own.
  const worker = await startHeadroom(clusters.planes, ['--hub', 'c0', '--no-notify'], {
    config,
    interval: 86_400,
  })
  await until(() => worker.passes.length >= size, LONG)
  const release = async (write) => {
    const [from, start] = [worker.passes.length, performance.now()]
    write()
    await worker.fetch('/api/v1/resync', { method: 'POST', body: '{"cluster":"c0"}' })
    await until(() => {
      const { metadata, status } = clusters.hub.get(ROLLOUTS, WEB)
      return (
        status.observedGeneration === metadata.generation && status.conditions[0].status === 'True'
      )
    }, LONG)
    const time = performance.now() - start
    await untilQuiet(worker)
    return { time, passes: worker.passes.slice(from) }
  }
  const strategy = { maxUnavailable: '10%', stages: ['canary', 'early', 'rest'].map(buildStage) }
  await release(() =>
    clusters.hub.create(ROLLOUTS, {
      metadata: WEB,
      spec: { manifests: buildManifests('v1'), strategy },
    }),
  )
  const { time, passes } = await release(() =>
    clusters.hub.patch(ROLLOUTS, WEB, { spec: { manifests: buildManifests('v2') } }),
  )

  const sum = (field) => passes.reduce((total, pass) => total + pass[field], 0)
  const counts = { requests: sum('requests'), messages: sum('wakes') + 1 }
  const busiest = Math.max(...passes.map(({ requests }) => requests))
  record(
    `Three-stage rollout to ${size} clusters`,
    `${seconds(time)}, ${counts.requests} requests, ${counts.messages} messages, ${(sum('bytes') / 1e6).toFixed(0)} MB read; the busiest pass made ${busiest} requests`,
  )
  if (size === 100) await sweepPastTheDead(worker, clusters)
  await worker.stop()
  clusters.stop()
  return counts
}

async function sweepPastTheDead(worker, { planes, silent }) {
  const dead = planes.filter((_, index) => index % 10 === 5).map(({ name }) => name)
  const sweep = async (names) => {
    silent.clear()
    for (const name of names) silent.add(name)
    const [from, start] = [worker.passes.length, performance.now()]
    const swept = () =>
      worker.passes
        .slice(from)
        .filter(({ cause, cluster }) => cause === 'tick' && !dead.includes(cluster))
    await fetch(`${worker.url}/cdn-cgi/local/scheduled`)
    await until(() => swept().length === planes.length - dead.length, { ...LONG, every: 10 })
    const time = performance.now() - start
    await sleep(names.length > 0 ? 12_000 : 2000)
    return time
  }
  const times = await takeTurns({ whole: () => sweep([]), maimed: () => sweep(dead) }, 3)
  const ratio = median(times.maimed) / median(times.whole)
  record(
    'Sweep of 90 clusters beside 10 that never answer',
    `${seconds(median(times.maimed))} against ${seconds(median(times.whole))}, ratio ${ratio.toFixed(2)}`,
    ratio <= 1.25,
  )
}

export async function run() {
  const [small, large] = [await rollOut(100), await rollOut(1000)]
  const growth = ['requests', 'messages'].map((what) => large[what] / small[what])
  record(
    'Growth for ten times the clusters',
    `requests ${growth[0].toFixed(1)} times, messages ${growth[1].toFixed(1)} times`,
    Math.max(...growth) <= 12,
  )
}
