import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { wrapManifests } from '../../src/cli/release/wrap.ts'
import { MESSAGE } from '../../src/fleet/schema.ts'
import { longInteger, sortedJson } from '../../src/kube/json.ts'
import { openSource } from '../../src/release/source.ts'
import { headroom } from '../rig/headroom.ts'
import { temporaryFolder } from '../rig/processes.ts'

const object = (kind, name, fields = {}) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace: 'shop' },
  ...fields,
})
const wrap = (values, settings = {}) =>
  wrapManifests(
    'web',
    values.map((value, index) => ({ origin: `document ${index + 1}`, value })),
    settings,
  )
const configMaps = (count, data = {}) =>
  Array.from({ length: count }, (_, index) => object('ConfigMap', `c${index}`, { data }))
const secret = object('Secret', 'key', { stringData: { password: 'hunter2' } })
const inTier = (tier) => ({ matchLabels: { tier } })

/** The manifests that a hub reads from these chunks. */
async function unpack({ chunks, spec }) {
  const list = async ({ kind }, { name }, parse) =>
    chunks
      .filter(
        (chunk) => chunk.kind === kind && (name ?? chunk.metadata.name) === chunk.metadata.name,
      )
      .map((chunk) =>
        parse({ ...chunk, metadata: { ...chunk.metadata, uid: 'u', resourceVersion: '1' } }),
      )
  const source = await openSource({ list, get: async () => undefined }, spec)
  return (await Promise.all(source.map((read) => read()))).flat()
}

describe('wrapping manifests', () => {
  test('keeps them as they are, in order, and adds no setting of its own', async () => {
    const manifests = [object('Service', 'web'), object('ConfigMap', 'web', { data: { a: null } })]
    const { chunks, rollout } = await wrap(manifests)
    expect(chunks).toEqual([])
    expect(rollout).toEqual({
      apiVersion: 'kube-headroom.dev/v1alpha1',
      kind: 'FleetRollout',
      metadata: { name: 'web' },
      spec: { manifests },
    })
  })

  test('takes every setting of a base but its content, and refuses a misspelt one', async () => {
    const manifests = [object('Service', 'web')]
    const settings = {
      clusterSelector: inTier('edge'),
      substitute: true,
      dependsOn: ['dns'],
      drift: 'Warn',
      ignoreFields: [{ kind: 'Service', paths: ['/spec/type'] }],
      healthCheckExprs: [{ apiVersion: 'example.io/v1', kind: 'Gear', current: 'status.turning' }],
      overrides: [{ target: { kind: 'Service', name: 'web' }, merge: { spec: { type: null } } }],
    }
    const spec = { ...settings, manifests: ['replaced'], source: { digest: 'replaced' } }
    const { rollout } = await wrap(manifests, { base: { spec } })
    expect(rollout.spec).toEqual({ ...settings, manifests })
    const misspelt = { spec: { clusterSelecter: {} } }
    await expect(wrap(manifests, { base: misspelt })).rejects.toThrow('clusterSelecter')
  })

  test('takes a namespace and a message, and lists the Namespace once', async () => {
    const manifests = [object('Service', 'web')]
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } }
    const base = { metadata: { annotations: { team: 'a' } }, spec: { targetNamespace: 'other' } }
    const settings = { base, namespace: 'shop', createNamespace: true, message: 'Fix it' }
    const { rollout } = await wrap(manifests, settings)
    expect(rollout.metadata.annotations).toEqual({ team: 'a', [MESSAGE]: 'Fix it' })
    expect(rollout.spec).toEqual({ targetNamespace: 'shop', manifests: [namespace, ...manifests] })
    const own = { ...namespace, metadata: { name: 'shop', labels: { team: 'a' } } }
    expect((await wrap([own], settings)).manifests).toEqual([own])
  })

  test('merges identical twins, though only one names the namespace', async () => {
    const named = object('Service', 'web')
    const twins = [named, { ...named, metadata: { name: 'web' } }, named]
    expect((await wrap(twins, { namespace: 'shop' })).manifests).toEqual([named])
  })

  test.each([
    ['200 objects', configMaps(200)],
    ['a Secret without data', [object('Secret', 'key', { type: 'Opaque' })]],
  ])('keeps %s inline', async (_, manifests) => {
    expect((await wrap(manifests)).rollout.spec).toEqual({ manifests })
  })

  test.each([
    ['201 objects', configMaps(201), ['ConfigMap']],
    ['1.2 MB', configMaps(2, { a: 'é'.repeat(300_000) }), ['ConfigMap', 'ConfigMap']],
    [
      'a long integer',
      [object('Gear', 'g', { id: longInteger('9007199254740993') })],
      ['ConfigMap'],
    ],
    ["a Secret's data", [object('Service', 'web'), secret], ['Secret']],
  ])('puts %s in chunks, from which it comes back exactly', async (_, manifests, kinds) => {
    const wrapped = await wrap(manifests, { allowSecrets: true })
    expect(wrapped.chunks.map(({ kind }) => kind)).toEqual(kinds)
    expect(wrapped.rollout.spec).toEqual({ manifests: [], source: { digest: expect.any(String) } })
    expect(sortedJson(await unpack(wrapped))).toBe(sortedJson(manifests))
  })

  const hook = { name: 'test', annotations: { 'helm.sh/hook': 'test' } }
  test.each([
    ['nothing', [], 'holds no objects'],
    ['only a test hook', [object('Pod', 'test', { metadata: hook })], 'no object to apply'],
    ["a Secret's data", [object('Service', 'web'), secret], 'document 2: Secret shop/key'],
    ['an object without a name', [object('Service', undefined)], 'document 1: metadata.name'],
    [
      'twins that differ',
      [object('Service', 'web'), object('Service', 'web', { spec: {} })],
      'document 2: Service shop/web is also in document 1',
    ],
    ['a rollout', [object('FleetRollout', 'web')], '--base'],
    ['too many objects', configMaps(2001), 'limit of 2000 objects'],
    ['too many bytes', configMaps(17, { a: 'a'.repeat(2 ** 20) }), 'limit of 16 MiB'],
  ])('refuses %s', async (_, manifests, message) => {
    await expect(wrap(manifests)).rejects.toThrow(message)
  })
})

describe('overrides, with no cluster to ask', () => {
  const target = { kind: 'ConfigMap', name: 'c0' }
  const edit = (op, clusterSelector = undefined) => ({
    clusterSelector,
    target,
    patch: [{ op, path: '/data/a', value: 'b' }],
  })
  const wrapWith = (overrides) =>
    wrap([...configMaps(1), secret], { allowSecrets: true, base: { spec: { overrides } } })

  test.each([
    ['has no path to edit', [edit('replace', inTier('prod'))], 'overrides[0].patch[0]: cannot'],
    ['comes before its path', [edit('replace', inTier('a')), edit('add')], 'overrides[0].patch'],
    ['has no target', [{ target: { ...target, name: 'x' }, merge: {} }], 'matches no manifest'],
  ])('one that %s is refused', async (_, overrides, message) => {
    await expect(wrapWith(overrides)).rejects.toThrow(message)
  })

  test('one may build on an earlier one that has another selector', async () => {
    const overrides = [edit('add', inTier('prod')), edit('replace', { matchLabels: { eu: 'y' } })]
    expect((await wrapWith(overrides)).rollout.spec.overrides).toEqual(overrides)
  })

  test.each([
    { merge: { stringData: { password: 'hunter3' } } },
    { patch: [{ op: 'add', path: '/stringData/password', value: 'hunter3' }] },
    { patch: [{ op: 'test', path: '/data', value: { password: 'hunter3' } }] },
    { patch: [{ op: 'replace', path: '', value: { ...secret, data: { a: 'hunter3' } } }] },
  ])("a Secret's data is refused in %j", async (change) => {
    const error = await wrapWith([{ target: { kind: 'Secret', name: 'key' }, ...change }]).catch(
      String,
    )
    expect(error).toContain("overrides[0]: holds a Secret's data")
    expect(error).not.toContain('hunter')
  })
})

describe.concurrent('headroom wrap', () => {
  test('reads standard input as kubectl would, and prints what kubectl reads the same way', async () => {
    const input = `---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, labels: {a: "on", b: "0644", c: "0o7", d: 2026-01-01}}
spec: {enableServiceLinks: no, volumes: [{configMap: {defaultMode: 0644}}]}
---
`
    const base = join(temporaryFolder(), 'base.yaml')
    writeFileSync(base, 'kind: FleetRollout\nspec: {numberOfClusters: 2}')
    const args = ['wrap', 'fleetrollout/web', '-f', '-', '--base', base]
    const { code, stdout } = await headroom(args, { input })
    expect(code).toBe(0)
    for (const version of ['1.1', '1.2']) {
      expect(parse(stdout, { version }).spec).toMatchObject({
        numberOfClusters: 2,
        manifests: [
          {
            metadata: { labels: { a: 'on', b: '0644', c: '0o7', d: '2026-01-01' } },
            spec: { enableServiceLinks: false, volumes: [{ configMap: { defaultMode: 420 } }] },
          },
        ],
      })
    }
  })

  test('finds a Secret inside a list, and prints none of it', async () => {
    const items = [object('Secret', 'key', { stringData: { password: 'hunter2' } })]
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items })
    const { code, stdout, stderr } = await headroom(['wrap', 'web', '-f', '-'], { input })
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' })
    expect(stderr).toContain('Secret shop/key is refused')
    expect(stderr).not.toContain('hunter2')
  })

  test('reads a folder, and warns of each hook that it leaves out', async () => {
    const folder = temporaryFolder()
    const metadata = { name: 'clean', annotations: { 'helm.sh/hook': 'pre-delete' } }
    writeFileSync(join(folder, 'a.json'), JSON.stringify(object('Service', 'web')))
    writeFileSync(join(folder, 'b.json'), JSON.stringify(object('Pod', 'clean', { metadata })))
    const { stdout, stderr } = await headroom(['wrap', 'web', '-f', folder])
    expect(parse(stdout).spec.manifests.map(({ kind }) => kind)).toEqual(['Service', 'Pod'])
    expect(stderr).toContain('warning: the Helm hook Pod clean (pre-delete) is left out')
  })

  test('with --config, lists together all that the selected clusters would refuse', async () => {
    const [config, base] = ['headroom.json', 'base.json'].map((name) =>
      join(temporaryFolder(), name),
    )
    const cluster = (name, rest = {}) => ({ name, hub: 'eu', labels: { tier: 'prod' }, ...rest })
    const clusters = [
      cluster('eu', { vars: { region: 'eu' }, fleet: { kinds: ['all'] } }),
      cluster('us'),
      cluster('asia', { fleet: { namespaces: ['blog'] } }),
      cluster('lab', { labels: {} }),
    ]
    writeFileSync(config, JSON.stringify({ clusters }))
    const spec = { substitute: true, clusterSelector: inTier('prod') }
    writeFileSync(base, JSON.stringify({ kind: 'FleetRollout', spec }))
    const region = `$${'{cluster.vars.region}'}`
    const input = JSON.stringify([...configMaps(1, { region }), object('LimitRange', 'caps')])
    const args = ['wrap', 'web', '-f', '-', '--base', base, '--config', config]
    const { code, stdout, stderr } = await headroom(args, { input })
    expect({ code, stdout }).toEqual({ code: 1, stdout: '' })
    expect(stderr.trim().split('\n  ').slice(1)).toEqual([
      `us, asia: ${region} is not set for this cluster`,
      expect.stringMatching(/^us, asia: LimitRange caps: .* see --fleet-kinds$/),
      expect.stringMatching(/^asia: ConfigMap c0: the namespace shop is not allowed/),
    ])
  })

  test.each([
    [['web', '-f', '-'], 1, 'larger than 64 MiB'],
    [['web', '-f', '-', '--base', '-'], 2, 'only once'],
    [['web'], 2, '-f FILE'],
    [['Web!', '-f', '-'], 2, 'NAME: must be'],
  ])('refuses %j with a flood of input', async (args, code, message) => {
    const result = await headroom(['wrap', ...args], { input: '#'.repeat(65 * 2 ** 20) })
    expect(result).toMatchObject({ code, stderr: expect.stringContaining(message) })
  })
})
