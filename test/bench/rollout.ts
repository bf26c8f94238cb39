/** Times a CloneSet's rollout against a Deployment's, on the same control plane. */
import { setTimeout as sleep } from 'node:timers/promises'
import { cloneSetIn, templateOf } from '../rig/clonesets.ts'
import {
  freePort,
  install,
  startControlPlane,
  startHeadroom,
  startKubelet,
  until,
} from '../rig/index.ts'
import { newSecret, startProxy } from '../rig/proxy.ts'
import { startRelay } from '../rig/relay.ts'
import {
  compileCommand,
  median,
  readResident,
  record,
  seconds,
  spread,
  takeTurns,
} from './measure.ts'
import { BUDGET, LONG, READY_AFTER, ROUNDS, timeRollout } from './timed-rollout.ts'

/** A fifth of the pods can be starting at once. */
const WAVES = 5
const SIZES = (process.env.BENCH_PODS ?? '200,1000').split(',').map(Number)

async function createCloneSet(plane, name, pods) {
  const set = cloneSetIn(plane, name)
  await set.create({ replicas: pods, updateStrategy: BUDGET })
  await set.reaches('Complete', LONG)
  return { name, path: set.path, pods, isOurs: true }
}

async function createDeployment(plane, name, pods) {
  const collection = `/apis/apps/v1/namespaces/${name}/deployments`
  await plane.api.create('/api/v1/namespaces', { metadata: { name } })
  await plane.api.create(collection, {
    metadata: { name },
    spec: {
      replicas: pods,
      selector: { matchLabels: { app: name } },
      template: templateOf(name, 'app:v1'),
      strategy: { rollingUpdate: BUDGET },
    },
  })
  await until(
    async () => (await plane.api.get(`${collection}/${name}`)).status.availableReplicas === pods,
    LONG,
  )
  return { name, path: `${collection}/${name}`, pods }
}

/** Headroom as on Cloudflare: 50 ms more for each round trip to the proxy, and six requests at a time. */
async function startDistant(plane) {
  const [secret, port] = [newSecret(), await freePort()]
  const waiting = []
  let free = 6
  const relay = await startRelay(`http://127.0.0.1:${port}`, async (_, forward) => {
    if (free-- <= 0) await new Promise((resolve) => waiting.push(resolve))
    try {
      await sleep(25)
      const reply = await forward()
      await sleep(25)
      return reply
    } finally {
      free++
      waiting.shift()?.()
    }
  })
  const config = { clusters: [{ name: plane.name, url: `${relay.url}/clusters/${plane.name}` }] }
  const worker = await startHeadroom(plane, ['--manage', 'cloneset'], {
    config,
    env: { HEADROOM_SECRET: secret },
    interval: 60,
  })
  const proxy = await startProxy(plane, secret, ['--manage', 'cloneset', '--notify', worker.url], {
    port,
    command: await compileCommand(),
  })
  return { pid: proxy.pid, stop: () => Promise.all([relay.stop(), worker.stop(), proxy.stop()]) }
}

async function timeFirstWrite(plane) {
  const set = cloneSetIn(plane, 'prompt')
  await set.create({ replicas: 5, updateStrategy: { maxSurge: '100%' } })
  let firstWrite = Promise.withResolvers()
  const watch = await plane.api.watch(
    set.podsPath,
    (type) => type !== 'LISTED' && firstWrite.resolve(performance.now()),
  )
  const delays = []
  for (let release = 0; release < 15; release++) {
    await set.reaches('Complete')
    await sleep(300)
    firstWrite = Promise.withResolvers()
    const start = performance.now()
    await set.release(`app:p${release}`)
    delays.push((await firstWrite.promise) - start)
  }
  watch.stop()
  record(
    'From a spec change to the first pod write',
    `${median(delays).toFixed(0)} ms, the median of 15`,
    median(delays) <= 60,
  )
}

async function compare(pods) {
  const plane = await startControlPlane()
  await install(plane, ['cloneset'])
  const kubelet = await startKubelet(plane, { readyAfter: READY_AFTER })
  const near = await startHeadroom(plane, ['--manage', 'cloneset'], { interval: 60 })
  const [ours, peer] = [
    await createCloneSet(plane, 'ours', pods),
    await createDeployment(plane, 'peer', pods),
  ]
  const times = await takeTurns(
    { ours: () => timeRollout(plane, ours), peer: () => timeRollout(plane, peer) },
    ROUNDS,
  )
  const ratio = median(times.ours) / median(times.peer)
  const against = `${spread(times.ours)} against ${spread(times.peer)}, ratio ${ratio.toFixed(2)}; the limit is ${seconds(WAVES * READY_AFTER)}`
  record(`Rollout of ${pods} pods beside the unthrottled peer`, against, ratio <= 1.05)
  if (pods === SIZES[0]) await timeFirstWrite(plane)
  await near.stop()

  const far = await startDistant(plane)
  const { distant } = await takeTurns({ distant: () => timeRollout(plane, ours) }, ROUNDS)
  const slowdown = median(distant) / median(times.ours)
  record(
    `Rollout of ${pods} pods at 50 ms and six connections`,
    `${spread(distant)}, ${slowdown.toFixed(2)} times our own`,
    slowdown <= 2,
  )
  record("The proxy's peak meanwhile", `${readResident(far.pid, 'VmHWM').toFixed(0)} MB resident`)
  await far.stop()

  if (process.env.BENCH_THROTTLED) {
    await plane.restartControllers({ throttled: true })
    await sleep(5000)
    record(
      `Rollout of ${pods} pods by the peer at its default settings`,
      `${seconds(await timeRollout(plane, peer))}, one run`,
    )
  }
  kubelet.stop()
  await plane.stop()
}

export async function run() {
  for (const pods of SIZES) await compare(pods)
}
