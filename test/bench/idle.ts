/** Measures what the Worker and the proxy cost while nothing is rolling. */
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { cloneSetIn } from '../rig/clonesets.ts'
import {
  install,
  runProcess,
  startControlPlane,
  startHeadroom,
  startKubelet,
} from '../rig/index.ts'
import { newSecret, startProxy } from '../rig/proxy.ts'
import { startInspectedWorker } from './inspector.ts'
import { median, record } from './measure.ts'

const MANAGE = ['--manage', 'cloneset']
const SWEEPS = 21

async function createAndComplete(plane, sets, spec) {
  const worker = await startHeadroom(plane, MANAGE, { config: { subrequests: 50 } })
  await Promise.all(sets.map((set) => set.create(spec)))
  for (const set of sets) await set.reaches('Complete', { timeout: 600_000, every: 500 })
  return worker
}

async function measureSweeps(plane, secret) {
  const proxy = await startProxy(plane, secret, MANAGE)
  const cluster = { name: plane.name, url: proxy.origin + proxy.path, manage: ['cloneset'] }
  const worker = await startInspectedWorker({ clusters: [cluster] }, secret)
  const profiles = []
  const passes = []
  for (let sweep = 0; sweep < SWEEPS; sweep++)
    profiles.push(await worker.profile(async () => passes.push(...(await worker.sweep()))))
  await Promise.all([worker.close(), proxy.stop()])

  const totals = profiles.map((profile) => profile.values().reduce((sum, time) => sum + time, 0))
  const { requests, bytes } = passes.at(-1)
  const writes = passes.reduce((sum, pass) => sum + pass.writes, 0)
  record(
    'Idle sweep of 20 sets and 200 pods',
    `${requests} requests, ${(bytes / 1024).toFixed(0)} KiB, ${writes} writes in ${SWEEPS} sweeps`,
    requests < 50 && writes <= 1,
  )
  record(
    'Its Worker CPU',
    `${median(totals).toFixed(1)} ms, the median of ${SWEEPS}; ${totals[0].toFixed(1)} ms in a new isolate`,
    median(totals) < 10,
  )
  const byFunction = Map.groupBy(
    profiles.slice(1).flatMap((profile) => [...profile]),
    ([name]) => name,
  )
  const means = Array.from(byFunction, ([name, times]) => [
    name,
    times.reduce((sum, [, time]) => sum + time, 0) / (SWEEPS - 1),
  ])
  record(
    'Where it goes, in ms',
    means
      .sort((a, b) => b[1] - a[1])
      .slice(0, 12)
      .map(([name, time]) => `${name} ${time.toFixed(1)}`)
      .join(', '),
  )
}

async function measureProxy(plane, secret) {
  const worker = await createAndComplete(plane, [cloneSetIn(plane, 'many')], { replicas: 800 })
  // Compiled, as it is shipped: running TypeScript takes a compiler's worth of memory.
  await runProcess('tsc', [])
  const command = [process.execPath, 'bin/headroom.js']
  const proxy = await startProxy(plane, secret, [...MANAGE, '--notify', worker.url], { command })
  await sleep(20_000)
  const resident =
    (Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${proxy.pid}/status`, 'utf8'))[1]) * 1024) /
    1e6
  record('Proxy at rest, watching 1,000 pods', `${resident.toFixed(0)} MB resident`, resident < 120)
  await Promise.all([worker.stop(), proxy.stop()])
}

export async function run() {
  const secret = newSecret()
  const plane = await startControlPlane({ controllers: false })
  await install(plane, ['cloneset'])
  const kubelet = await startKubelet(plane)
  const sets = Array.from({ length: 20 }, (_, index) =>
    cloneSetIn(plane, `set-${index}`, { namespace: `team-${index % 2}` }),
  )
  const worker = await createAndComplete(plane, sets, { replicas: 10 })
  for (const set of sets) await set.release('app:v2')
  for (const set of sets) await set.reaches('Complete', { timeout: 600_000 })
  await worker.stop()
  const most = Math.max(...worker.passes.map(({ requests }) => requests))
  record(
    'Rollout of 20 sets with 50 subrequests an invocation',
    `finished; the busiest pass made ${most}`,
    most < 50,
  )

  await measureSweeps(plane, secret)
  await measureProxy(plane, secret)
  kubelet.stop()
  await plane.stop()
}
