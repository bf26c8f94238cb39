/** What the hub makes of the artifacts that oras and flux push to a real registry. */
import { linkSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { packTar } from 'modern-tar'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { readManifests } from '../../src/cli/documents.ts'
import { wrapManifests } from '../../src/cli/release/wrap.ts'
import { files, PullingFleet, startMockRegistry } from '../fake/pulling.ts'
import { configMap } from '../rig/fleet.ts'
import { runProcess } from '../rig/processes.ts'
import { gzipZeros, startRegistry, toYaml, writeFolder } from '../rig/registry.ts'

let registry
beforeAll(async () => {
  registry = await startRegistry()
})
afterAll(() => registry.stop())

let repositories = 0
const newName = () => `app-${++repositories}:prod`
const map = (name) => configMap('default', name, {})

describe('the same folder gives the content that headroom wrap makes of it', () => {
  const messy = {
    'deploy/z.yml': `\uFEFF# saved on Windows\r\n---\r\n---\r\n${toYaml([map('z')]).replaceAll('\n', '\r\n')}---\r\n`,
    'deploy/a.yaml': toYaml([{ apiVersion: 'v1', kind: 'List', items: [map('a'), map('z')] }]),
    'deploy/a/deep.json': JSON.stringify(map('deep')),
    'deploy/long.yaml': `${toYaml([map('long')])}count: 9223372036854775807\n`,
    'deploy/README.md': '# not a manifest',
    'deploy/.github/ci.yaml': 'on: push',
  }
  const visible = Object.keys(messy).filter((path) => !path.includes('.github'))
  const tar = async (flags) => {
    const cwd = writeFolder(messy)
    expect((await runProcess('tar', [flags, 'all', './deploy'], { cwd })).code).toBe(0)
    return cwd
  }

  test.each([
    ['flux', (name) => registry.pushWithFlux(name, messy)],
    ['oras, as files', (name) => registry.push(name, messy, { paths: visible })],
    ['oras, as a folder', (name) => registry.push(name, messy, { paths: ['./deploy/'] })],
    ['oras, as the working folder', (name) => registry.push(name, messy, { paths: ['.'] })],
    [
      'oras, as a tarball with a media type',
      async (name) =>
        registry.push(name, await tar('czf'), {
          paths: ['all:application/vnd.oci.image.layer.v1.tar+gzip'],
        }),
    ],
    [
      'oras, as a plain tar file',
      async (name) => {
        const cwd = await tar('cf')
        linkSync(join(cwd, 'all'), join(cwd, 'all.tar'))
        return registry.push(name, cwd, { paths: ['all.tar'] })
      },
    ],
  ])('%s', async (_, push) => {
    const name = newName()
    const artifact = await push(name)
    const fleet = new PullingFleet(registry.url(name))
    await fleet.hub.drain()
    const wrapped = await wrapManifests('web', await readManifests(writeFolder(messy), 1))
    expect(wrapped.manifests.map(({ metadata }) => metadata.name)).toEqual([
      'deep',
      'a',
      'z',
      'long',
    ])
    expect(fleet.source).toMatchObject({ artifact, digest: wrapped.spec.source.digest })
  })
})

test.each([
  ['a stream piped into flux', (name) => registry.pushWithFlux(name, files('v1')['app.yaml'])],
  [
    'a hidden folder that is pushed by name',
    (name) =>
      registry.push(name, { '.out/app.yaml': files('v1')['app.yaml'] }, { paths: ['.out'] }),
  ],
])('%s is released', async (_, push) => {
  const name = newName()
  await push(name)
  expect((await PullingFleet.start(registry.url(name))).values()).toBe('v1 v1')
})

test("the artifact's description is the release's message, and the same content again moves nothing", async () => {
  const name = newName()
  const manifests = [configMap('default', 'app', { value: 'v1' })]
  await registry.release(name, manifests, 'Add the cart')
  const fleet = await PullingFleet.start(registry.url(name))
  const bindings = fleet.hub.all('FleetBinding')
  const artifact = await registry.release(name, manifests, 'Built again')
  await fleet.tick()
  expect(fleet.source.artifact).toBe(artifact)
  expect(fleet.rollout.status.history).toMatchObject([{ message: 'Add the cart' }])
  expect(fleet.hub.all('FleetBinding')).toEqual(bindings)
  expect(fleet.hub.events('web').filter(({ reason }) => reason === 'Pulled')).toHaveLength(2)
})

test('a digest is pulled once, and its registry is never asked again', async () => {
  const name = newName()
  const artifact = await registry.push(name, files('v1'))
  await registry.push(name, files('v2'))
  const fleet = await PullingFleet.start(registry.url(`${name}@${artifact}`))
  expect(fleet.values()).toBe('v1 v1')
  await registry.stop()
  await fleet.tick()
  await registry.start()
  expect(fleet.source.failure).toBeUndefined()
})

describe('a bad artifact is refused by its cause, and the last good one stays', () => {
  const app = files('bad')['app.yaml']
  const archive = async (...headers) => {
    const entries = headers.map((header) =>
      header.type
        ? { header: { size: 0, ...header } }
        : { header: { size: app.length, ...header }, body: app },
    )
    return { 'all.tgz': gzipSync(await packTar(entries)) }
  }
  const cut = async () => ({
    'all.tar': (await packTar([{ header: { name: 'a.yaml', size: app.length }, body: app }])).slice(
      0,
      540,
    ),
  })

  async function expectRefused(fleet, problem) {
    await fleet.tick()
    expect(fleet.ready).toMatch(/^False ArtifactRefused: .*push a good artifact/)
    expect(fleet.ready).toContain(problem)
    expect(fleet.values()).toBe('v1 v1')
  }

  test.each([
    [
      () => archive({ name: 'a.yaml' }, { name: 'b', type: 'symlink', linkname: 'a.yaml' }),
      '"b" is a link',
    ],
    [() => archive({ name: '.b', type: 'link', linkname: 'a.yaml' }), '".b" is a link'],
    [() => archive({ name: 'pipe', type: 'fifo' }), '"pipe" is a fifo'],
    [() => archive({ name: 'x/../../a.yaml' }), 'the path "x/../../a.yaml" escapes'],
    [() => archive({ name: '/srv/a.txt' }), 'the path "/srv/a.txt" escapes'],
    [() => archive({ name: '..\\a.yaml' }), 'escapes'],
    [() => archive({ name: `${'long/'.repeat(60)}../a.yaml` }), 'escapes'],
    [() => ({ '../app.yaml': app }), 'the path "../app.yaml" escapes'],
    [() => archive({ name: 'a.yaml' }, { name: './a.yaml' }), 'it holds "a.yaml" twice'],
    [() => ({ 'all.tgz': gzipZeros(10_000) }), 'expands to more than the limit of 24 MiB'],
    [
      () => ({
        'a.tgz': gzipSync(Buffer.alloc(13 * 2 ** 20)),
        'b.tgz': gzipSync(Buffer.alloc(14 * 2 ** 20)),
      }),
      'expands to more than',
    ],
    [() => ({ 'all.tgz': gzipZeros(1) }), 'its archive cannot be read'],
    [() => ({ 'all.tgz': app.repeat(20) }), 'its archive cannot be read'],
    [cut, 'its archive cannot be read'],
    [
      () => archive({ name: 'a.yaml' }, { name: 'x/kustomization.yaml' }),
      'push what kustomize build prints',
    ],
    [
      () => ({ 'Chart.yaml': 'name: web', 'app.yaml': app }),
      'push what helm template RELEASE prints',
    ],
    [() => ({ 'notes.txt': app }), 'it holds no .yaml, .yml or .json files'],
    [() => ({ 'app.yaml': '# nothing\n---\n' }), 'its files hold no objects'],
    [() => ({ 'app.yaml': `${app}---\na: [` }), 'app.yaml, line'],
    [
      () => ({ 'app.yaml': Buffer.from(`\uFEFF${app}`, 'utf16le') }),
      'cannot read "app.yaml" as UTF-8',
    ],
    [() => ({ 'app.yaml': app, 'values.yaml': 'replicas: 2' }), 'values.yaml: apiVersion'],
    [() => ({ 'a.yaml': app, 'b.yaml': files('other')['app.yaml'] }), 'is also in a.yaml'],
    [() => ({ 'a.yaml': toYaml([configMap('No_Such', 'app', {})]) }), 'metadata.namespace'],
    [
      () => ({ 'a.json': JSON.stringify(Array.from({ length: 2001 }, (_, n) => map(`m${n}`))) }),
      'limit of 2000 objects',
    ],
  ])('files %#', async (make, problem) => {
    const mock = await startMockRegistry()
    mock.push(files('v1'))
    const fleet = await PullingFleet.start(mock.source)
    mock.push(await make())
    await expectRefused(fleet, problem)
  })

  test.each([
    [{ manifests: [] }, 'it is an index'],
    [{ layers: [{ mediaType: 'x', digest: '../../other', size: 1 }] }, 'layers[0].digest'],
    [
      { layers: [{ mediaType: 'tar+gzip', digest: `sha256:${'0'.repeat(64)}`, size: 2 ** 30 }] },
      'larger than the limit',
    ],
    [{ padding: 'x'.repeat(2 ** 20) }, 'its manifest is larger than 1 MiB'],
  ])('manifest %#', async (manifest, problem) => {
    const mock = await startMockRegistry()
    mock.push(files('v1'))
    const fleet = await PullingFleet.start(mock.source)
    mock.pushManifest(manifest)
    await expectRefused(fleet, problem)
  })

  test('a link in a folder that oras has pushed', async () => {
    const name = newName()
    await registry.push(name, files('v1'))
    const fleet = await PullingFleet.start(registry.url(name))
    const folder = writeFolder({ 'deploy/app.yaml': app })
    symlinkSync('app.yaml', join(folder, 'deploy/link.yaml'))
    await registry.push(name, folder, { paths: ['deploy'] })
    await expectRefused(fleet, '"deploy/link.yaml" is a link')
  })

  test('it is fetched once, and again only after an edit, which may be the fix', async () => {
    const mock = await startMockRegistry()
    mock.push({ ...files('v1'), 'extra.yaml': toYaml([map('extra')]) })
    const overrides = [
      { target: { kind: 'ConfigMap', name: 'extra' }, merge: { data: { a: 'b' } } },
    ]
    const fleet = await PullingFleet.start(mock.source, { spec: { overrides } })
    mock.push(files('v2'))
    await expectRefused(fleet, 'spec.overrides[0].target: matches no manifest')
    mock.requests.length = 0
    await fleet.tick()
    expect(mock.requests.map(({ method }) => method)).toEqual(['HEAD'])

    fleet.edit({ overrides: null })
    await fleet.settle()
    expect([fleet.values(), fleet.ready]).toEqual(['v2 v2', expect.stringMatching(/^True/)])
  })
})
