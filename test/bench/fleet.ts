/** Measures the requests, messages and time of a rollout to many in-memory clusters. */
import { setTimeout as sleep } from 'node:timers/promises'
import { ROLLOUTS } from '../../src/fleet/schema.ts'
import { startHeadroom, until } from '../rig/index.ts'
import { WEB } from '../simulation/worlds/fleet-clusters.ts'
import { startClusters, WORKLOAD } from './clusters.ts'
import { record, seconds } from './measure.ts'

const LONG = { timeout: 900_000, every: 50 }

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

  if (passes.some(({ cause }) => cause === 'tick')) throw new Error('a tick has come')
  const sum = (field) => passes.reduce((total, pass) => total + pass[field], 0)
  const counts = { requests: sum('requests'), messages: sum('wakes') + 1, bytes: sum('bytes') }
  const ofHub = passes.filter(({ cluster }) => cluster === 'c0').length
  const busiest = Math.max(...passes.map(({ requests }) => requests))
  record(
    `Three-stage rollout to ${size} clusters`,
    `${seconds(time)}, ${counts.requests} requests, ${counts.messages} messages, ${(sum('bytes') / 1e6).toFixed(0)} MB read, ${ofHub} passes of the hub; the busiest pass made ${busiest} requests`,
  )
  await worker.stop()
  clusters.stop()
  return counts
}

export async function run() {
  const [small, large] = [await rollOut(100), await rollOut(1000)]
  const growth = ['requests', 'messages', 'bytes'].map((what) => large[what] / small[what])
  record(
    'Growth for ten times the clusters',
    `requests ${growth[0].toFixed(1)} times, messages ${growth[1].toFixed(1)} times, bytes ${growth[2].toFixed(1)} times`,
    Math.max(...growth) <= 12,
  )
}
