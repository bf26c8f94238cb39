/** Measures what the Worker and the proxy cost while nothing is rolling. */
import { setTimeout as sleep } from 'node:timers/promises'
import { estimateBill } from '../../src/cli/install/cloudflare-plan.ts'
import { REST_PATH } from '../../src/protocol/rest.ts'
import { clusterToken } from '../../src/protocol/token.ts'
import { cloneSetIn } from '../rig/clonesets.ts'
import { configMap, rolloutOn } from '../rig/fleet.ts'
import { install, startControlPlane, startHeadroom, startKubelet, until } from '../rig/index.ts'
import { newSecret, startProxy } from '../rig/proxy.ts'
import { measureHourAtRest } from '../simulation/rest-cost.ts'
import { startInspectedWorker } from './inspector.ts'
import { compileCommand, median, readResident, record } from './measure.ts'

const MANAGE = ['--manage', 'cloneset']
const TICKS = 21

async function createAndComplete(plane, sets, spec) {
  const worker = await startHeadroom(plane, MANAGE, { config: { subrequests: 50 } })
  await Promise.all(sets.map((set) => set.create(spec)))
  for (const set of sets) await set.reaches('Complete', { timeout: 600_000, every: 500 })
  return worker
}

/** The cluster is its own hub, so one tick covers both sides of its FleetRollouts. */
async function measureTicks(plane, secret) {
  const proxy = await startProxy(plane, secret, MANAGE)
  const url = proxy.origin + proxy.path
  const cluster = { name: plane.name, url, manage: ['cloneset'], hub: plane.name }
  const worker = await startInspectedWorker({ clusters: [cluster], intervalSeconds: 60 }, secret)
  for (let index = 0; index < 20; index++) {
    const manifests = [configMap('default', `app-${index}`, { colour: 'blue' })]
    await rolloutOn([plane], `app-${index}`).create({ manifests })
  }
  const isAtRest = ({ rested, verdicts }) => rested && verdicts.Complete === 40
  await until(async () => (await worker.sweep()).some(isAtRest), { timeout: 600_000, every: 1000 })

  const authorization = `Bearer ${await clusterToken(secret, { name: plane.name, epoch: 0 })}`
  const dropNote = () => fetch(url + REST_PATH, { method: 'POST', headers: { authorization } })
  const resting = await profileTicks(worker, () => {})
  const sweeping = await profileTicks(worker, dropNote)
  await Promise.all([worker.close(), proxy.stop()])

  const { requests } = resting.passes.at(-1)
  const rested = resting.passes.filter(isAtRest).length
  record(
    'A tick at rest, with 20 sets of 10 pods and 20 FleetRollouts',
    `${requests} request; ${rested} of ${TICKS} ticks rested`,
    requests === 1 && rested === TICKS,
  )
  record('Its Worker CPU', `${resting.cpu.toFixed(1)} ms, the median of ${TICKS}`, resting.cpu < 5)
  recordHotSpots(resting.profiles)

  const full = sweeping.passes.at(-1)
  const writes = sweeping.passes.reduce((sum, pass) => sum + pass.writes, 0)
  record(
    'The sweep that comes every ten minutes',
    `${full.requests} requests, ${(full.bytes / 1024).toFixed(0)} KiB, ${writes} writes in ${TICKS} sweeps`,
    full.requests < 50 && writes <= 1,
  )
  record(
    'Its Worker CPU',
    `${sweeping.cpu.toFixed(1)} ms, the median of ${TICKS}`,
    sweeping.cpu < 10,
  )
  recordHotSpots(sweeping.profiles)
}

async function profileTicks(worker, prepare) {
  const [profiles, passes] = [[], []]
  for (let tick = 0; tick < TICKS; tick++) {
    await prepare()
    profiles.push(await worker.profile(async () => passes.push(...(await worker.sweep()))))
  }
  const totals = profiles.map((profile) => profile.values().reduce((sum, time) => sum + time, 0))
  return { profiles, passes, cpu: median(totals) }
}

async function measureBill() {
  const { calls, alarms, frames, billed } = await measureHourAtRest(30)
  record(
    'An hour at rest of a hub and 29 members, simulated',
    `${calls} calls to objects, ${alarms} alarms, ${frames} replies; ${Math.round(24 * billed)} requests billed a day`,
    24 * billed < 100_000,
  )
  const bill = estimateBill(1000, 60)
  record('1,000 clusters at rest, computed', `$${bill.toFixed(0)} a month`, bill < 30)
}

function recordHotSpots(profiles) {
  const byFunction = Map.groupBy(
    profiles.slice(1).flatMap((profile) => [...profile]),
    ([name]) => name,
  )
  const means = Array.from(byFunction, ([name, times]) => [
    name,
    times.reduce((sum, [, time]) => sum + time, 0) / (TICKS - 1),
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
  const command = await compileCommand()
  const proxy = await startProxy(plane, secret, [...MANAGE, '--notify', worker.url], { command })
  // A sweep has it open the watches that let ticks rest, beside those for change events.
  const cluster = { name: plane.name, url: proxy.origin + proxy.path, manage: ['cloneset'] }
  const sweeper = await startInspectedWorker({ clusters: [cluster], intervalSeconds: 60 }, secret)
  await sweeper.sweep()
  await sweeper.close()
  await sleep(20_000)
  const resident = readResident(proxy.pid)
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

  await measureTicks(plane, secret)
  await measureProxy(plane, secret)
  kubelet.stop()
  await plane.stop()
  await measureBill()
}
