/** `headroom doctor` over a link, and behind pages that stand in for Cloudflare's. deploy.test.ts has the rest. */
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import WebSocket from 'ws'
import { dialKey } from '../../src/protocol/handshake.ts'
import { IDENTITY_HEADER } from '../../src/protocol/link.ts'
import { clusterToken, TOKEN_HEADER } from '../../src/protocol/token.ts'
import { createWorker } from '../../src/worker/index.ts'
import {
  borrowControlPlane,
  freePort,
  headroom,
  startHeadroom,
  temporaryFolder,
  until,
} from '../rig/index.ts'
import { newSecret, startProxy, underPrintedRbac } from '../rig/proxy.ts'
import { startRelay } from '../rig/relay.ts'

const SECRET = newSecret()
const LINKED = { name: 'rig', connect: true }

let [plane, worker, proxy] = []

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  const options = { config: { clusters: [LINKED] }, env: { HEADROOM_SECRET: SECRET } }
  worker = await startHeadroom(plane, [], options)
})

afterAll(async () => {
  await Promise.all([proxy?.stop(), worker?.stop()])
  await plane?.stop()
})

/** Runs it in a folder such as `init` writes. `failed` lists the hops that it blames. */
async function doctor(settings = {}, { args = [], env = {} } = {}) {
  const cwd = temporaryFolder()
  const config = { workerUrl: worker.url, clusters: [LINKED], ...settings }
  writeFileSync(join(cwd, 'headroom.json'), JSON.stringify(config))
  writeFileSync(join(cwd, 'secrets.env'), `\ufeffHEADROOM_SECRET=${SECRET}\r\n`)
  const { code, stdout } = await headroom(['doctor', ...args], { cwd, env })
  const failed = Array.from(stdout.matchAll(/^ {2}failed {2}([^:]+):/gm), ([, hop]) => hop)
  return { code, stdout, failed }
}

const blames = (hop, text) => ({ code: 1, failed: [hop], stdout: expect.stringContaining(text) })

describe.concurrent('with no proxy', () => {
  test('it blames the link', async () => {
    expect(await doctor()).toMatchObject(blames('link', 'headroom cluster add rig'))
  })

  test('it blames a secret that was not deployed', async () => {
    const env = { HEADROOM_SECRET: newSecret() }
    expect(await doctor({}, { env })).toMatchObject(blames('secret', 'or deploy these'))
  })

  test("it blames a Worker that lacks the cluster, and warns of the Free plan's limits", async () => {
    const clusters = Array.from('abcdefghijklmnopqrstuvwxyz012345', (name) => ({
      name,
      connect: true,
    }))
    const found = await doctor({ clusters, subrequests: 50 }, { args: ['a'] })
    expect(found).toMatchObject(blames('Worker', 'npm run deploy'))
    expect(found.stdout).toMatch(/warning plan: .* so 32 need Workers Paid/)
  })

  test('it blames an address that is missing or wrong, and --url comes first', async () => {
    expect(await doctor({ workerUrl: undefined })).toMatchObject(blames('Worker', 'give --url'))
    const args = ['--url', `http://127.0.0.1:${await freePort()}`]
    expect(await doctor({}, { args })).toMatchObject(blames('Worker', 'nothing answers'))
    const workerUrl = `${worker.url}/elsewhere`
    expect(await doctor({ workerUrl })).toMatchObject(blames('Worker', 'correct workerUrl'))
  })

  test('it blames a Worker that has only queues', async () => {
    const onQueues = createWorker({ clusters: [LINKED] })
    const served = await startRelay(worker.url, async ({ url, headers }) => {
      const request = new Request(worker.url + url, { headers })
      const reply = await onQueues.fetch(request, { HEADROOM_SECRET: SECRET })
      return { status: reply.status, body: await reply.text() }
    })
    const found = await doctor({ workerUrl: served.url }).finally(served.stop)
    expect(found).toMatchObject(blames('Worker', 'init --upgrade'))
  })

  test('it tells apart the pages that stand in front of a proxy or a Worker', async () => {
    const ray = { 'cf-ray': '8f3a-AMS' }
    const access = { ...ray, 'cf-access-domain': 'example.com' }
    const pages = [
      ['tunnel', 530, ray],
      ['proxy', 502, ray],
      ['proxy', 503, {}],
      ['certificate', 526, ray],
      ['Access', 403, access],
      ['firewall', 403, ray],
      ['firewall', 403, {}],
      ['Access', 403, access, 'link'],
      ['firewall', 403, ray, 'link'],
      ['Worker', 429, ray, 'link'],
    ]
    const served = await startRelay(worker.url, ({ url }) => {
      const [, status, headers] = pages[/page-(\d+)/.exec(url)[1]]
      return { status, headers, body: '<html>An error page</html>' }
    })
    const clusters = pages.map(([, , , link], index) => ({
      name: `page-${index}`,
      ...(link ? { connect: true } : { url: `${served.url}/page-${index}` }),
    }))
    const found = await doctor({ clusters, workerUrl: served.url }).finally(served.stop)
    expect(found.failed).toEqual(pages.map(([hop]) => hop))
    expect(found.stdout).toContain('Ray ID 8f3a-AMS')
  })
})

test("over a link it passes, and finds what the proxy's rules do not cover", async () => {
  proxy = await startProxy(await underPrintedRbac(plane), SECRET, ['--connect', worker.url])
  await until(() =>
    plane.api.get(
      '/apis/coordination.k8s.io/v1/namespaces/headroom-system/leases/headroom-heartbeat',
    ),
  )
  const found = await doctor()
  expect(found).toMatchObject({ code: 0, stdout: expect.not.stringContaining('warning') })
  expect(found.stdout).toMatch(/ok +link.*ok +clock.*ok +RBAC.*ok +heartbeat/s)
  expect(await doctor({ clusters: [{ ...LINKED, manage: ['cloneset'] }] })).toMatchObject(
    blames('proxy rules', 'headroom cluster add rig'),
  )
})

test('it names a second cluster that has tried to take the name', async () => {
  const token = await clusterToken(SECRET, { name: 'rig', epoch: 0 })
  const headers = { [TOKEN_HEADER]: await dialKey(token), [IDENTITY_HEADER]: 'a-clone' }
  const [refusal] = await once(new WebSocket(`${worker.url}/link/rig`, { headers }), 'error')
  expect(refusal.message).toContain('409')
  expect(await doctor()).toMatchObject(blames('identity', 'the uid a-clone'))
})
