/** Releases that CI pushes to a real registry, pulled by the Worker in workerd onto a real hub. */

import { randomBytes } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { configMap, rolloutOn } from '../rig/fleet.ts'
import { headroom, install, startHeadroom } from '../rig/headroom.ts'
import { borrowControlPlane } from '../rig/pool.ts'
import { runProcess, until } from '../rig/processes.ts'
import { gzipZeros, LOGIN, startRegistry, toYaml } from '../rig/registry.ts'

const WEBHOOK_SECRET = randomBytes(24).toString('hex')
let plane
let open
let locked
let worker

const files = (name, value) => ({ 'app.yaml': toYaml([configMap('default', name, { value })]) })
const readValue = async (name) =>
  (await plane.api.get(`/api/v1/namespaces/default/configmaps/${name}`)).data.value
const runs = (name, value) => until(async () => expect(await readValue(name)).toBe(value))
const run = (...args) => headroom([...args, '--kubeconfig', plane.kubeconfig])

/** The most memory that any workerd below a process has ever had. */
function peakMiB(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8')
  if (/^Name:\s*workerd/.test(status)) return Number(/VmHWM:\s*(\d+)/.exec(status)[1]) / 1024
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? []
  return Math.max(0, ...children.map(peakMiB))
}

async function track(name, url) {
  const rollout = rolloutOn([plane], name)
  await rollout.create({ source: { oci: { url } } })
  return rollout
}

async function startWorker(interval) {
  await worker?.stop()
  const registries = [
    { host: open.host },
    { host: locked.host, credentialsSecret: 'REGISTRY_LOGIN' },
  ]
  worker = await startHeadroom(plane, ['--hub', plane.name, '--fleet-kinds', 'default,Secret'], {
    config: { registries },
    env: { REGISTRY_LOGIN: LOGIN, HEADROOM_WEBHOOK_SECRET: WEBHOOK_SECRET },
    connect: true,
    interval,
  })
}

beforeAll(async () => {
  ;[plane, open, locked] = await Promise.all([
    borrowControlPlane({ name: 'hub' }),
    startRegistry(),
    startRegistry({ login: true }),
  ])
  await install(plane)
})

afterAll(() => Promise.all([worker, open, locked, plane].map((part) => part?.stop())))

describe.concurrent('with a tick every second', () => {
  beforeAll(() => startWorker(1))

  test('each push with flux is released, and then only the tag is asked for', async () => {
    await open.pushWithFlux('flux:prod', files('flux', 'v1'))
    const rollout = await track('flux', open.url('flux:prod'))
    await runs('flux', 'v1')

    const revision = 'main@sha1:2222222'
    const artifact = await open.pushWithFlux('flux:prod', files('flux', 'v2'), { revision })
    await runs('flux', 'v2')
    expect((await rollout.reaches('Complete')).source).toMatchObject({
      artifact,
      message: revision,
    })

    const asked = () => open.requests().filter((request) => request.includes('/flux/'))
    const { length } = asked()
    await worker.sweeps(2)
    expect(new Set(asked().slice(length))).toEqual(new Set(['HEAD /v2/flux/manifests/prod']))
  })

  test("oras pushes behind a login, and a Secret's data is kept in Secrets", async () => {
    const metadata = { name: 'locked', namespace: 'default' }
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata, stringData: { key: 'hush' } }
    await locked.push('locked:prod', { ...files('locked', 'v1'), 'key.yaml': toYaml([secret]) })
    const rollout = await track('locked', locked.url('locked:prod'))
    const status = await rollout.reaches('Complete')
    const placed = await plane.api.get('/api/v1/namespaces/default/secrets/locked')
    expect(placed.data).toEqual({ key: btoa('hush') })

    const selector = `labelSelector=kube-headroom.dev/content=${status.source.digest.slice(7, 47)}`
    const chunks = (plural) =>
      plane.api.list(`/api/v1/namespaces/headroom-releases/${plural}?${selector}`)
    expect([(await chunks('secrets')).length, (await chunks('configmaps')).length]).toEqual([1, 0])
    for (const hidden of ['open-sesame', btoa(LOGIN), 'hush'])
      expect(JSON.stringify(status) + worker.lines.join()).not.toContain(hidden)
  })

  test('a release of several chunks arrives whole', async () => {
    const values = Array.from({ length: 4 }, () => randomBytes(400_000).toString('base64'))
    const maps = values.map((value, n) => configMap('default', `large-${n}`, { value }))
    await open.pushWithFlux('large:prod', { 'all.json': JSON.stringify(maps) })
    await (await track('large', open.url('large:prod'))).reaches('Complete')
    for (const [n, value] of values.entries())
      expect((await readValue(`large-${n}`)) === value).toBe(true)
  })

  test('a tag that is gone changes nothing, and the commands work from what the hub has', async () => {
    await open.push('gone:prod', files('gone', 'v1'))
    const rollout = await track('gone', open.url('gone:prod'))
    const { revision } = await rollout.reaches('Complete')
    await open.remove('gone:prod')
    expect(await rollout.reaches('ArtifactNotFound', /the tag prod is not found/)).toMatchObject({
      revision,
    })
    expect(await readValue('gone')).toBe('v1')
    expect((await run('explain', 'fleetrollout/gone')).stdout).toContain('push a good artifact')
    expect((await run('render', 'gone', '--cluster', 'hub')).stdout).toContain('value: v1')

    await open.push('gone:prod', files('gone', 'v2'))
    await runs('gone', 'v2')
    await rollout.reaches('Complete')
  })

  test('workerd refuses an archive of two gigabytes without expanding it', async () => {
    await open.push('bomb:prod', { 'all.tar.gz': gzipZeros(2048) })
    const rollout = await track('bomb', open.url('bomb:prod'))
    await rollout.reaches('ArtifactRefused', /expands to more than the limit of 24 MiB/)
    expect(peakMiB(worker.pid)).toBeGreaterThan(0)
    expect(peakMiB(worker.pid)).toBeLessThan(1024)
  })

  test('a registry that is not listed is refused by name, also by a command with no configuration', async () => {
    const rollout = await track('unlisted', open.url('flux:prod').replace('127.0.0.1', 'localhost'))
    const problem = /spec.source.oci.url: localhost:\d+ is not among the registries/
    await rollout.reaches('InvalidSpec', problem)
    expect((await run('explain', 'fleetrollout/unlisted')).stdout.replace(/\s+/g, ' ')).toMatch(
      problem,
    )
  })
})

test('between ticks, the webhook in the docs starts the release', async () => {
  await open.push('hook:prod', files('hook', 'v1'))
  await track('hook', open.url('hook:prod'))
  await runs('hook', 'v1')
  await startWorker(3600)
  await until(() => worker.passes.some(({ cause }) => cause === 'tick'))

  await open.push('hook:prod', files('hook', 'v2'))
  const page = readFileSync(new URL('../../docs/registry.md', import.meta.url), 'utf8')
  const [command] = /^signature=[^`]+/m.exec(page)
  const env = { WORKER: worker.url, HEADROOM_WEBHOOK_SECRET: WEBHOOK_SECRET, no_proxy: '*' }
  expect(await runProcess('sh', ['-ec', command], { env })).toMatchObject({ code: 0 })
  await runs('hook', 'v2')
})
