/** Headroom as it is deployed: a separate proxy with the generated RBAC, and `headroom doctor`. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { createApi } from '../rig/api.ts'
import { cloneSetIn } from '../rig/clonesets.ts'
import {
  borrowControlPlane,
  freePort,
  headroom,
  install,
  startHeadroom,
  startKubelet,
  until,
} from '../rig/index.ts'
import { asProxyAccount, newSecret, startProxy } from '../rig/proxy.ts'
import { startRelay } from '../rig/relay.ts'

const SECRET = newSecret()

let plane
let kubelet
let proxy
let account

const applyManifests = async (...args) =>
  plane.kubectl(['apply', '-f', '-'], (await headroom(['manifests', ...args])).stdout)

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane, ['cloneset'])
  await applyManifests('--rbac', '--manage', 'cloneset')
  kubelet = await startKubelet(plane)
  account = await asProxyAccount(plane)
  proxy = await startProxy(account, SECRET, ['--manage', 'cloneset'])
})

afterAll(async () => {
  kubelet?.stop()
  await proxy?.stop()
  await plane?.stop()
})

async function doctor(cluster = {}, secret = SECRET) {
  const file = join(plane.folder, `${crypto.randomUUID()}.json`)
  writeFileSync(
    file,
    JSON.stringify({
      clusters: [{ name: 'rig', url: proxy.origin + proxy.path, manage: ['cloneset'], ...cluster }],
    }),
  )
  const { code, stdout } = await headroom(['doctor', '--config', file], {
    env: { HEADROOM_SECRET: secret },
  })
  return {
    code,
    stdout,
    failed: Array.from(stdout.matchAll(/^ {2}failed {2}([^:]+):/gm), ([, hop]) => hop),
  }
}

test('a rollout finishes through a proxy that holds only the generated RBAC, and uninstall leaves it running', async () => {
  const config = { clusters: [{ name: 'rig', url: proxy.origin + proxy.path }] }
  const worker = await startHeadroom(plane, ['--manage', 'cloneset'], {
    config,
    env: { HEADROOM_SECRET: SECRET },
  })
  const set = cloneSetIn(plane, 'least')
  await set.create({ replicas: 2, updateStrategy: { maxSurge: 2 } })
  await set.reaches('Complete')
  await set.release('app:v2')
  await set.reaches('Complete')
  await worker.sweeps(1)
  await worker.stop()
  expect(worker.passes.flatMap(({ problems }) => problems)).toEqual([])
  expect(worker.lines.join('\n')).not.toContain(SECRET)
  expect(await doctor()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('ok      heartbeat'),
  })

  const ours = async () =>
    (await plane.api.list('/apis/coordination.k8s.io/v1/leases')).filter(({ metadata }) =>
      metadata.name.startsWith('headroom-'),
    )
  const uninstall = (...args) => headroom(['uninstall', '--kubeconfig', plane.kubeconfig, ...args])
  expect((await uninstall('--dry-run')).stdout).toContain(
    'would delete Lease least/headroom-cloneset-',
  )
  expect(await ours()).toHaveLength(2)
  expect((await uninstall()).code).toBe(0)
  expect([await ours(), await set.images()]).toEqual([[], { 'app:v2': 2 }])
})

test("the proxy's account can read no Secret, and write neither another's Lease nor a workload in kube-system", async () => {
  const api = createApi(account)
  const statusOf = async (...request) => (await api.request(...request)).status
  const leases = '/apis/coordination.k8s.io/v1/namespaces/default/leases?dryRun=All'
  const configMaps = (namespace) => `/api/v1/namespaces/${namespace}/configmaps?dryRun=All`
  expect(await statusOf('GET', '/api/v1/secrets')).toBe(403)
  await until(async () =>
    expect(await statusOf('POST', leases, { metadata: { name: 'kube-scheduler' } })).toBe(403),
  )
  expect(await statusOf('POST', leases, { metadata: { name: 'headroom-x' } })).toBe(201)
  expect(await statusOf('POST', configMaps('kube-system'), { metadata: { name: 'x' } })).toBe(403)
  expect(await statusOf('POST', configMaps('default'), { metadata: { name: 'x' } })).toBe(201)
  api.close()
})

test("the proxy's Deployment meets the restricted Pod Security Standard, with its sidecar", async () => {
  await plane.kubectl([
    'label',
    'namespace',
    'headroom-system',
    'pod-security.kubernetes.io/enforce=restricted',
  ])
  await applyManifests('--proxy', '--tunnel', '--cluster', 'rig', '--manage', 'cloneset')
  const { spec } = (
    await plane.api.get('/apis/apps/v1/namespaces/headroom-system/deployments/headroom-proxy')
  ).spec.template
  const pod = await plane.api.create('/api/v1/namespaces/headroom-system/pods?dryRun=All', {
    metadata: { name: 'p' },
    spec,
  })
  expect(pod.spec.containers).toMatchObject([
    {
      args: expect.arrayContaining(['--context=rig=', '--manage=cloneset']),
      securityContext: { readOnlyRootFilesystem: true },
    },
    { name: 'cloudflared' },
  ])
})

describe.concurrent('doctor names the failing hop', () => {
  const behind = async (around) => {
    const relay = await startRelay(proxy.origin, around)
    return doctor({ url: relay.url + proxy.path }).finally(relay.stop)
  }

  test('an address where nothing listens, or that lacks its path', async () => {
    expect((await doctor({ url: `http://127.0.0.1:${await freePort()}` })).failed).toEqual([
      'address',
    ])
    expect(await doctor({ url: proxy.origin })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('ends in /clusters/rig'),
    })
  })

  test('a login page in the way', async () => {
    const login = { status: 302, headers: { location: 'https://team.cloudflareaccess.com/login' } }
    expect((await behind(() => login)).failed).toEqual(['Access'])
  })

  test('a token that has been revoked', async () => {
    expect(await doctor({ epoch: 1 })).toMatchObject({
      failed: ['token'],
      stdout: expect.stringContaining('headroom token rig'),
    })
  })

  test('a clock that is a minute out', async () => {
    const skewed = async (_, forward) => {
      const reply = await forward()
      return {
        ...reply,
        headers: { ...reply.headers, date: new Date(Date.now() + 60_000).toUTCString() },
      }
    }
    expect((await behind(skewed)).failed).toEqual(['clock'])
  })

  test("a controller that the proxy's rules, the RBAC or the CRDs do not cover", async () => {
    const manage = ['cloneset', 'sandbox-disruption']
    expect((await doctor({ manage })).failed).toEqual(['proxy rules'])
    const through = async (who) => {
      const wider = await startProxy(who, SECRET, ['--manage', manage.join(',')])
      return doctor({ manage, url: wider.origin + wider.path }).finally(wider.stop)
    }
    expect((await through(account)).failed).toEqual(['RBAC'])
    expect((await through(plane)).failed).toEqual(['CRDs'])
  })
})

test('doctor warns of a live upstream controller', async () => {
  await cloneSetIn(plane, 'contested').create()
  await plane.api.create('/api/v1/namespaces', { metadata: { name: 'kruise-system' } })
  const spec = { renewTime: new Date().toISOString().replace('Z', '000Z') }
  await plane.api.create('/apis/coordination.k8s.io/v1/namespaces/kruise-system/leases', {
    metadata: { name: 'kruise-manager' },
    spec,
  })
  expect((await doctor()).stdout).toContain('warning upstream: Kruise holds its Lease')
})
