/** The Worker in workerd, with the proxy and its notifier, against a real API server. */
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { rolloutSchema } from '../../src/protocol/api.ts'
import { cloneSetIn } from '../rig/clonesets.ts'
import { install, startControlPlane, startHeadroom, startKubelet, until } from '../rig/index.ts'
import { startProxy } from '../rig/proxy.ts'
import { openWorker, SECRETS, SIGNERS } from './worker.ts'

let plane
let kubelet
let worker

beforeAll(async () => {
  plane = await startControlPlane({ controllers: false })
  await install(plane, ['cloneset'])
  kubelet = await startKubelet(plane)
  const env = { HEADROOM_WEBHOOK_SECRET: SECRETS.HEADROOM_WEBHOOK_SECRET }
  // After the first tick, only change events can move anything.
  worker = await startHeadroom(plane, ['--manage', 'cloneset'], { interval: 86_400, env })
  await until(() => worker.passes.some(({ cause }) => cause === 'tick'))
})

afterAll(async () => {
  kubelet?.stop()
  await worker?.stop()
  await plane?.stop()
})

const get = async (path) => (await worker.fetch(path)).json()

/** Resolves when three seconds have gone by without a pass. A new chain would poll sooner. */
const atRest = () => {
  let seen
  return until(
    () => {
      const before = seen
      seen = worker.passes.length
      return seen === before
    },
    { every: 3000 },
  )
}

test('the notifier carries a rollout through its waves with no tick and no poll, and then falls quiet', async () => {
  const set = cloneSetIn(plane, 'waves')
  await set.create({ replicas: 5, updateStrategy: { maxUnavailable: 1, maxSurge: 0 } })
  await set.reaches('Complete')
  const audit = await set.audit(4, 5)
  await set.release('app:v2')
  await set.reaches('Complete')
  expect(await audit.finish()).toMatchObject({ violations: [], created: 5 })
  await atRest()
  const causes = worker.passes.slice(1).map(({ cause }) => cause)
  expect(new Set(causes)).toEqual(new Set(['change']))
})

describe('with a rollout in flight', () => {
  let set
  beforeAll(async () => {
    set = cloneSetIn(plane, 'web', { namespace: 'shop' })
    await set.create({ replicas: 3, image: 'hang:v1', updateStrategy: { maxUnavailable: 1 } })
    await set.reaches('Progressing')
    await atRest()
  })

  test('a burst of 1,000 webhooks costs at most four passes a second, and starts no chain', async () => {
    const [from, startedAt] = [worker.passes.length, Date.now()]
    const init = {
      method: 'POST',
      body: '{}',
      headers: SIGNERS.GitHub(SECRETS.HEADROOM_WEBHOOK_SECRET, '{}'),
    }
    const sender = async () => {
      for (let sent = 0; sent < 100; sent++)
        expect(await (await fetch(`${worker.url}/webhooks/resync`, init)).json()).toEqual({
          clusters: ['rig'],
        })
    }
    await Promise.all(Array.from({ length: 10 }, sender))
    const seconds = Math.ceil((Date.now() - startedAt) / 1000)
    await atRest()
    const passes = worker.passes.slice(from).filter(({ cause }) => cause !== 'change')
    expect(passes.length).toBeLessThanOrEqual(4 * seconds)
    expect(
      new Set(passes.map(({ cause, writes, wakes }) => `${cause} ${writes} ${wakes}`)),
    ).toEqual(new Set(['resync 0 0']))
  })

  test('the API gives its ledger, by list and by any name for its kind', async () => {
    const listed = await get('/api/v1/clusters/rig/rollouts?namespace=shop&controller=cloneset')
    expect(rolloutSchema.array().parse(listed)).toMatchObject([
      { name: 'web', verdict: 'Progressing', floor: 2, holders: { length: 3 } },
    ])
    for (const kind of ['CloneSet', 'clonesets', 'clone'])
      expect(await get(`/api/v1/clusters/rig/rollouts/${kind}/shop/web`)).toEqual(listed[0])
    for (const path of ['pod/shop/web', 'clone/-/web', 'clone/_/web', 'clone/waves/web'])
      expect((await worker.fetch(`/api/v1/clusters/rig/rollouts/${path}`)).status).toBe(404)
    expect(await get('/api/v1/clusters/rig?name=absent')).toMatchObject({
      reachable: true,
      heartbeat: { overdue: false },
      problems: [],
      rollouts: [],
    })
  })

  test('the metrics give its verdict and figures', async () => {
    const labels = 'cluster="rig",controller="cloneset",kind="CloneSet",namespace="shop",name="web"'
    expect((await (await worker.fetch('/metrics')).text()).split('\n')).toEqual(
      expect.arrayContaining([
        `headroom_rollout_verdict{${labels},verdict="Progressing"} 1`,
        `headroom_rollout_verdict{${labels},verdict="Stalled"} 0`,
        `headroom_rollout_floor{${labels}} 2`,
        `headroom_rollout_members{${labels},standing="current",state="starting"} 3`,
      ]),
    )
  })
})

test('the notifier survives a restart of the API server, during which the API says 502', async () => {
  await plane.killApiServer()
  expect((await worker.fetch('/api/v1/clusters/rig/rollouts')).status).toBe(502)
  await plane.startApiServer()
  const set = cloneSetIn(plane, 'afterwards')
  await set.create({ replicas: 2 })
  await set.reaches('Complete')
  await set.release('app:v2')
  await set.reaches('Complete')
  expect(await set.images()).toEqual({ 'app:v2': 2 })
})

describe('with no pass running, the dry run of a read', () => {
  let set
  beforeAll(async () => {
    await worker.stop()
    set = cloneSetIn(plane, 'untouched')
    await set.create({ replicas: 2 })
  })

  test.for([
    ['finds nothing wrong where writes are allowed', ['--manage', 'cloneset'], 'Progressing'],
    ['finds that the proxy allows no write', [], 'WriteRefused'],
  ])('%s, and stores nothing', async ([, args, reason]) => {
    const proxy = await startProxy(plane, SECRETS.HEADROOM_SECRET, args)
    onTestFinished(() => proxy.stop())
    const reader = await openWorker({
      clusters: [{ name: plane.name, url: proxy.origin + proxy.path, manage: ['cloneset'] }],
    })
    reader.clock.now = Date.now()
    const before = await set.get()

    const response = await reader.api('/api/v1/clusters/rig/rollouts/cloneset/untouched/untouched')
    expect(await response.json()).toMatchObject({ reason, observed: null })
    expect(await set.get()).toEqual(before)
    const kinds = 'pods,controllerrevisions,leases,events'
    expect(await plane.kubectl(['get', kinds, '-n', 'untouched', '-o', 'name'])).toBe('')
  })
})
