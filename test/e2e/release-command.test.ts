/** The commands that give a hub its content and read it back: wrap, release, undo and render. */
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { parseAllDocuments } from 'yaml'
import { configMap, ROLLOUTS, rolloutOn } from '../rig/fleet.ts'
import {
  borrowControlPlane,
  headroom,
  install,
  startHeadroom,
  temporaryFolder,
} from '../rig/index.ts'

const MESSAGE = 'kube-headroom.dev/message'
const REGION = `$${'{cluster.vars.region}'}`
const CONFIG = {
  clusters: [
    { name: 'rig', hub: 'rig', vars: { region: 'eu' }, fleet: { kinds: ['default', 'Secret'] } },
  ],
}
let plane
let worker

beforeAll(async () => {
  plane = await borrowControlPlane({ controllers: false })
  await install(plane)
  worker = await startHeadroom(plane, [], { config: CONFIG })
})
afterAll(async () => {
  await worker?.stop()
  await plane?.stop()
})

function toFile(value) {
  const file = join(temporaryFolder(), 'file.json')
  writeFileSync(file, JSON.stringify(value))
  return file
}
const base = (spec) => ['--base', toFile({ kind: 'FleetRollout', spec })]
const run = (...args) => headroom([...args, '--kubeconfig', plane.kubeconfig])
const release = (name, objects, ...args) => run('release', name, '-f', toFile(objects), ...args)
const get = (name) => plane.api.get(`${ROLLOUTS}/${name}`)
const placed = (path) => plane.api.get(`/api/v1/namespaces/${path}`)
const secret = (name) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData: { password: 'hunter2' },
})

async function applyAs(manager, name, objects, ...args) {
  const { stdout } = await headroom(['wrap', name, '-f', toFile(objects), ...args])
  const flags = ['--server-side', '--force-conflicts', `--field-manager=${manager}`]
  await plane.kubectl(['apply', ...flags, '-f', '-'], stdout)
  return (await get(name)).spec
}

describe.concurrent('on a hub', () => {
  test("wrap's stream keeps nulls inline, and moves a rollout to chunks and back", async () => {
    const manifests = [configMap('default', 'stream', { blank: null })]
    const merge = { data: { blank: null } }
    const overrides = [{ target: { kind: 'ConfigMap', name: 'stream' }, merge }]
    const settings = base({ numberOfClusters: 0, overrides })
    expect(await applyAs('first', 'stream', manifests, ...settings)).toMatchObject({
      manifests,
      overrides,
    })
    const chunked = await applyAs(
      'ci',
      'stream',
      [...manifests, secret('stream')],
      '--allow-secrets',
    )
    expect(chunked).toMatchObject({ manifests: [], source: { digest: expect.any(String) } })
    const inline = await applyAs('ci', 'stream', manifests)
    expect(inline.manifests).toEqual(manifests)
    expect(inline).not.toHaveProperty('source')
  })

  test('a release in chunks is rendered, replaced, undone, and the undone one not repeated', async () => {
    const v1 = [configMap(undefined, 'web', { region: REGION }), secret('web')]
    const strategy = { maxUnavailable: 2 }
    const flags = ['-n', 'shop', '--create-namespace', '--allow-secrets', '--message', 'First']
    await applyAs('kubectl', 'web', v1, ...flags, ...base({ substitute: true, strategy }))
    const { revision } = await rolloutOn([plane], 'web').reaches('Complete')
    const first = await get('web')

    const rendered = await run('render', 'web', '--cluster', 'rig', '--config', toFile(CONFIG))
    expect(parseAllDocuments(rendered.stdout).map((document) => document.toJS())).toEqual([
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } },
      configMap('shop', 'web', (await placed('shop/configmaps/web')).data),
      {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'web', namespace: 'shop' },
        data: { password: '***' },
      },
    ])
    expect(await run('render', 'web', '--cluster', 'rig')).toEqual(rendered)

    const v2 = [configMap('shop', 'web', { region: 'none' })]
    const ignoreFields = [{ kind: 'Service', paths: ['/spec/type'] }]
    expect(await release('web', v2, '--wait', ...base({ ignoreFields }))).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Complete: '),
      stderr: expect.stringContaining('spec.substitute is removed'),
    })
    const { source: _, targetNamespace: __, substitute: ___, ...settings } = first.spec
    const second = await get('web')
    expect(second.spec).toEqual({ ...settings, manifests: v2, ignoreFields })
    expect(second.metadata.annotations?.[MESSAGE]).toBeUndefined()

    expect(await run('undo', 'web')).toMatchObject({ code: 0 })
    expect(await rolloutOn([plane], 'web').reaches('Complete')).toMatchObject({ revision })
    const undone = await get('web')
    expect(undone.spec).toEqual({ ...first.spec, manifests: undefined })
    expect(undone.metadata.annotations[MESSAGE]).toBe('First')
    expect((await placed('shop/configmaps/web')).data).toEqual({ region: 'eu' })

    const repeat = (...args) => release('web', v2, ...base({ ignoreFields }), ...args)
    expect(await repeat()).toMatchObject({ code: 1, stderr: expect.stringContaining('was undone') })
    expect((await get('web')).spec).toEqual(undone.spec)
    expect(await repeat('--force')).toMatchObject({ code: 0 })
    expect((await get('web')).spec).toEqual(second.spec)
  })

  test('release --wait says that it awaits approval, and a later release keeps the gate', async () => {
    const stages = [{ name: 'prod', approval: true }]
    await release('gated', [secret('gated')], '--allow-secrets', ...base({ strategy: { stages } }))
    await rolloutOn([plane], 'gated').reaches('AwaitingApproval')
    const waited = await release(
      'gated',
      [secret('gated')],
      '--allow-secrets',
      '--wait',
      '--timeout',
      '1s',
    )
    expect(waited.code).toBe(3)
    const [, command = ''] = /Awaiting approval: .*\n +headroom (.*)/.exec(waited.stdout) ?? []
    expect(await run(...command.split(' '))).toMatchObject({ code: 0 })
    await rolloutOn([plane], 'gated').reaches('Complete')
    expect((await placed('default/secrets/gated')).data).toEqual({ password: btoa('hunter2') })
    expect(JSON.stringify(await get('gated'))).not.toMatch(/hunter2|aHVudGVyMg/)
  })

  test('a release that a cluster refuses fails --wait, and with --config is never written', async () => {
    const objects = [configMap('kube-system', 'refused', {})]
    const checked = await release('refused', objects, '--config', toFile(CONFIG))
    expect(checked).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--fleet-namespaces'),
    })
    expect((await plane.api.request('GET', `${ROLLOUTS}/refused`)).status).toBe(404)
    expect(await release('refused', objects, '--wait')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('--fleet-namespaces'),
    })
  })
})
