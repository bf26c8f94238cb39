/**
 * A hub over its link, and a member behind a proxy that sends no change events, so that only its ticks
 * can notice anything. Both proxies have the printed RBAC. The tests go on from each other.
 */
import { afterAll, beforeAll, expect, test } from 'vitest'
import { cloneSetIn } from '../rig/clonesets.ts'
import { configMap, onClusters, rolloutOn } from '../rig/fleet.ts'
import { install, startHeadroom } from '../rig/headroom.ts'
import { startKubelet } from '../rig/kubelet.ts'
import { borrowControlPlane } from '../rig/pool.ts'
import { until } from '../rig/processes.ts'
import { newSecret, startProxy, underPrintedRbac } from '../rig/proxy.ts'

const MANAGE = ['--manage', 'cloneset']
const TWENTY = Array.from({ length: 20 }, (_, index) => `app-${index}`)
const MAP = '/api/v1/namespaces/default/configmaps/app-0'
const secret = newSecret()
let hub, eu, account, kubelet, proxy, worker

beforeAll(async () => {
  ;[hub, eu] = await Promise.all(
    ['hub', 'eu'].map((name) => borrowControlPlane({ name, controllers: false })),
  )
  const accounts = await Promise.all([underPrintedRbac(hub), underPrintedRbac(eu, MANAGE)])
  account = accounts[1]
  kubelet = await startKubelet(eu)
  proxy = await startProxy(account, secret, MANAGE)
  const clusters = [{ name: 'eu', url: proxy.origin + proxy.path, manage: ['cloneset'] }]
  worker = await startHeadroom(accounts, ['--hub', 'hub'], {
    config: { clusters },
    env: { HEADROOM_SECRET: secret },
    connect: true,
  })
})

afterAll(async () => {
  kubelet?.stop()
  await Promise.all([worker?.stop(), proxy?.stop()])
  await Promise.all([hub?.stop(), eu?.stop()])
})

const untilResting = () =>
  until(async () => (await worker.sweeps(1)).every(({ rested }) => rested), { timeout: 90_000 })

/** By the API server's own count. Nothing but a sweep, or a watch that opens, lists these kinds. */
async function countLists(plane) {
  const lines = (await plane.kubectl(['get', '--raw', '/metrics'])).split('\n')
  const isList = /^apiserver_request_total\{.*resource="(clonesets|fleet\w+)".*verb="LIST"/
  return lines
    .filter((line) => isList.test(line) && line.includes('code="200"'))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
}

test('a kind that is installed while a cluster rests is found by a tick', async () => {
  await untilResting()
  await install(eu, ['cloneset'])
  const sets = TWENTY.map((name) => cloneSetIn(eu, name, { namespace: 'default' }))
  await Promise.all(sets.map((set) => set.create({ replicas: 1 })))
  for (const set of sets) await set.reaches('Complete')
})

test('with 20 CloneSets and 20 FleetRollouts, a tick is one request and lists nothing', async () => {
  const rollouts = TWENTY.map((name) => rolloutOn([hub], name))
  for (const [index, name] of TWENTY.entries()) {
    const manifests = [configMap('default', name, { colour: 'blue' })]
    await rollouts[index].create({ manifests, clusterSelector: onClusters('eu') })
  }
  for (const rollout of rollouts) await rollout.reaches('Complete')

  // The release's last polls and change events may still come, and they do list.
  await until(
    async () => {
      await untilResting()
      const before = await Promise.all([hub, eu].map(countLists))
      // These outlast the shortest watch, which has to be renewed unnoticed.
      const ticks = await worker.sweeps(17)
      const idle = {
        rested: true,
        requests: 1,
        writes: 0,
        verdicts: { Complete: 20 },
        problems: [],
      }
      expect(ticks).toMatchObject(ticks.map(() => idle))
      expect(await Promise.all([hub, eu].map(countLists))).toEqual(before)
      expect(Math.min(...before)).toBeGreaterThan(0)
    },
    { timeout: 120_000 },
  )
}, 240_000)

test('a tick puts back an object that is edited while its cluster rests', async () => {
  await eu.api.patch(MAP, { data: { colour: 'red' } })
  await until(async () => (await eu.api.get(MAP)).data.colour === 'blue')
})

test('under RBAC that cannot watch, every tick sweeps and none has a problem', async () => {
  const path = '/apis/rbac.authorization.k8s.io/v1/clusterroles/headroom-proxy'
  const { rules } = await eu.api.get(path)
  await eu.api.patch(path, {
    rules: rules.map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb !== 'watch') })),
  })
  await proxy.stop()
  proxy = await startProxy(account, secret, MANAGE, { port: proxy.port })
  await worker.sweeps(1)
  const ticks = (await worker.sweeps(4)).filter(({ cluster }) => cluster === 'eu')
  expect(ticks.map(({ rested, problems }) => [rested, problems])).toEqual(
    ticks.map(() => [undefined, []]),
  )
})
