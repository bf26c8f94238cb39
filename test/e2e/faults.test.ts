/**
 * Racing Workers under lost replies and killed processes. It kills its API server, so it has its
 * own.
 */
import { afterAll, beforeAll, expect, test } from 'vitest'
import { cloneSetIn } from '../rig/clonesets.ts'
import { startKubectlProxy } from '../rig/headroom.ts'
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
import { startSandboxController } from '../rig/sandbox-controller.ts'
import { OURS, opOf, sandboxesIn, sandboxOf } from '../rig/sandbox-updates.ts'

const SECRET = newSecret()
const PATIENTLY = { timeout: 240_000, every: 250 }

let plane
let standIns

beforeAll(async () => {
  // Without the watch cache, a watch resumes across a restart, so the auditor misses no event.
  plane = await startControlPlane({ controllers: false, apiFlags: { 'watch-cache': false } })
  await install(plane, ['cloneset', 'sandbox-update'])
  standIns = [
    await startKubelet(plane, { readyAfter: 200 }),
    await startSandboxController(plane, { stepTakes: 200 }),
  ]
})

afterAll(async () => {
  for (const standIn of standIns ?? []) standIn.stop()
  await plane?.stop()
})

const PROXIES = {
  ours: {
    path: '/clusters/rig',
    start: (port) => startProxy(plane, SECRET, ['--manage', 'cloneset'], { port }),
  },
  kubectl: { path: '', start: (port) => startKubectlProxy(plane.kubeconfig, 'rig', port) },
}

test.each(Object.keys(PROXIES))(
  'three racing Workers stay within budget through cuts, kills and a restart, behind the proxy: %s',
  async (kind) => {
    const port = await freePort()
    let proxy = await PROXIES[kind].start(port)
    const network = { writes: 0, cuts: 0, lostRaces: 0, isFaulty: false, cutCreates: 3 }
    const relay = await startRelay(`http://127.0.0.1:${port}`, async ({ method, url }, forward) => {
      const reply = await forward()
      if (url.includes('/leases') && reply.status === 409) network.lostRaces++
      const isFirstCreate = method === 'POST' && url.includes('/pods') && network.cutCreates-- > 0
      const isCut =
        isFirstCreate || (network.isFaulty && method !== 'GET' && ++network.writes % 7 === 0)
      network.cuts += Number(isCut)
      return isCut ? undefined : reply
    })
    const config = { clusters: [{ name: 'rig', url: relay.url + PROXIES[kind].path }] }
    const startWorker = () =>
      startHeadroom(plane, ['--manage', 'cloneset'], {
        config,
        env: { HEADROOM_SECRET: SECRET },
        interval: 0.5,
      })
    const workers = await Promise.all([startWorker(), startWorker(), startWorker()])
    const [surging, small] = [
      cloneSetIn(plane, `surging-${kind}`),
      cloneSetIn(plane, `small-${kind}`),
    ]

    try {
      // The first creates land, and their replies are lost.
      const births = await small.audit(0, 3)
      await small.create({ replicas: 3, updateStrategy: { maxUnavailable: 1 } })
      await small.reaches('Complete', PATIENTLY)
      expect(await births.finish()).toMatchObject({ violations: [], created: 3 })
      await surging.create({ replicas: 30, updateStrategy: { maxUnavailable: 2, maxSurge: 2 } })
      await surging.reaches('Complete', PATIENTLY)

      const boxes = sandboxesIn(plane, `boxes-${kind}`)
      await boxes.create(Array.from({ length: 16 }, (_, index) => sandboxOf(`box-${index}`)))

      const audits = [await surging.audit(28, 32), await small.audit(2, 3), await boxes.audit(2)]
      const afterCreating = (pods) =>
        until(() => audits[0].created >= pods, { ...PATIENTLY, every: 10 })
      network.isFaulty = true
      const op = await boxes.run(opOf(OURS, 'op', { updateStrategy: { maxUnavailable: 2 } }))
      await Promise.all([surging.release('app:v2'), small.release('app:v2')])
      await afterCreating(5)
      await workers[0].stop('SIGKILL')
      workers[0] = await startWorker()
      await afterCreating(10)
      await workers[1].stop('SIGKILL')
      await proxy.stop('SIGKILL')
      proxy = await PROXIES[kind].start(port)
      await afterCreating(16)
      await plane.killApiServer()
      await plane.startApiServer()

      await Promise.all([
        surging.reaches('Complete', PATIENTLY),
        small.reaches('Complete', PATIENTLY),
        op.reaches('Complete', PATIENTLY),
      ])
      expect(await boxes.images()).toEqual(Array(16).fill('agent:v2'))
      expect([await surging.images(), await small.images()]).toEqual([
        { 'app:v2': 30 },
        { 'app:v2': 3 },
      ])
      for (const audit of audits) {
        const { violations, gaps } = await audit.finish()
        expect({ violations, gaps }).toEqual({ violations: [], gaps: undefined })
      }
      expect(Math.min(network.cuts - 3, network.lostRaces)).toBeGreaterThan(0)
    } finally {
      relay.stop()
      await Promise.all([proxy, ...workers].map((part) => part.stop()))
    }
  },
  400_000,
)

test('the auditor speaks up when floor or ceiling is broken', async () => {
  const set = cloneSetIn(plane, 'by-hand', { namespace: 'default' })
  const audit = await set.audit(2, 1)
  for (const name of ['a', 'b'])
    await plane.kubectl(['run', name, '--image=app:v1', '--labels=app=by-hand'])
  await plane.kubectl(['wait', 'pod/a', 'pod/b', '--for=condition=Ready'])
  await plane.kubectl(['delete', 'pod/a'])
  expect((await audit.finish()).violations).toEqual([
    'b made 2, over the ceiling of 1',
    'a left 1, under the floor of 2',
  ])
})
