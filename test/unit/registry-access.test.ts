/** Whom the hub asks for an artifact, and who is shown its login. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test } from 'vitest'
import { configSchema } from '../../src/protocol/config.ts'
import { RegistryClient } from '../../src/registry/client.ts'
import { files, PullingFleet, startMockRegistry } from '../fake/pulling.ts'
import { sendJson, startServer } from '../rig/http.ts'
import { LOGIN, startRegistry, startTokenService } from '../rig/registry.ts'

async function stopLater(starting) {
  const server = await starting
  onTestFinished(server.stop)
  return server
}

const ours = ({ requests }) =>
  requests.filter(({ headers }) => headers['user-agent'] === 'headroom')

describe.each([
  ['a registry that checks the login itself', async () => ({ login: true })],
  ['a registry with a token service', () => stopLater(startTokenService())],
])('%s', (_, prepare) => {
  test('lets the right login in, and any other is named as the cause without being shown', async () => {
    const registry = await stopLater(startRegistry(await prepare()))
    await registry.push('web:prod', files('v1'))
    const url = registry.url('web:prod')
    expect((await PullingFleet.start(url, { login: `${LOGIN}\n` })).values()).toBe('v1 v1')

    for (const [login, problem] of [
      [undefined, /no credentialsSecret|denies access/],
      ['ci:wrong-hush', /denies access .*401/],
      ['hush', /secret LOGIN must be USER:PASSWORD/],
      ['', /secret LOGIN is not set/],
    ]) {
      const fleet = await PullingFleet.start(url, { login })
      expect(fleet.ready).toMatch(/^False RegistryRefused: .*credentialsSecret/)
      expect(fleet.ready).toMatch(problem)
      expect(JSON.stringify([fleet.rollout, fleet.hub.events()])).not.toContain('hush')

      fleet.hub.secrets.LOGIN = LOGIN
      await fleet.tick()
      expect(fleet.values()).toBe(login === undefined ? '- -' : 'v1 v1')
    }
  })
})

test('a public repository behind a token service needs no login, and its token is only for pulling it', async () => {
  const tokens = await stopLater(startTokenService({ isPublic: true }))
  const registry = await stopLater(startRegistry(tokens))
  await registry.push('shop/web:prod', files('v1'))
  expect((await PullingFleet.start(registry.url('shop/web:prod'))).values()).toBe('v1 v1')
  expect(new Set(ours(tokens).map(({ url }) => decodeURIComponent(url)))).toEqual(
    new Set(['/token?service=registry&scope=repository:shop/web:pull']),
  )
})

test("twelve layers come from a registry's storage within the Free plan's subrequests, and no credential goes there", async () => {
  const storage = await stopLater(
    startServer(({ url }, response) => {
      const blob = readFileSync(join(registry.storage, url))
      response.writeHead(200, { 'content-length': blob.length }).end(blob)
    }),
  )
  const tokens = await stopLater(startTokenService())
  const middleware = { storage: [{ name: 'redirect', options: { baseurl: storage.url } }] }
  const registry = await stopLater(startRegistry({ settings: { ...tokens.settings, middleware } }))
  const spread = (count, value) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, n) => [`${n}.yaml`, `${files(value)['app.yaml']}#${n}`]),
    )
  await registry.push('web:prod', spread(12, 'v1'))
  const fleet = new PullingFleet(registry.url('web:prod'), {
    login: true,
    settings: { subrequests: 50 },
  })
  fleet.hub.requestQuota = 49
  await fleet.hub.sweep()
  await fleet.hub.sweep()
  await fleet.settle()
  expect(fleet.values()).toBe('v1 v1')
  expect(new Set(ours(storage).map(({ headers }) => headers.authorization))).toEqual(
    new Set([undefined]),
  )

  await registry.push('web:prod', spread(13, 'v2'))
  await fleet.hub.sweep()
  await fleet.settle()
  expect(fleet.ready).toMatch(
    /13 layers, and the limit with subrequests at 50 is 12; push their folder/,
  )
})

test('a server that a registry redirects to cannot ask for the login', async () => {
  const other = await stopLater(
    startServer((_, response) =>
      sendJson(response, {}, 401, { 'www-authenticate': `Bearer realm="${other.url}/token"` }),
    ),
  )
  const mock = await startMockRegistry()
  mock.push(files('v1'))
  mock.intercept = ({ url }, response) =>
    url.includes('/blobs/') &&
    response.writeHead(307, { location: `${other.url}/blob?key=hush` }).end()
  const fleet = await PullingFleet.start(mock.source, { login: true })
  expect(fleet.ready).toMatch(/^False RegistryRefused/)
  expect(fleet.ready).not.toContain('hush')
  expect(other.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
    ['/blob?key=hush', undefined],
  ])
})

test("an address in the artifact's own manifest is never asked", async () => {
  const other = await stopLater(startServer())
  const mock = await startMockRegistry()
  mock.push(files('v1'), { urls: [other.url] })
  expect((await PullingFleet.start(mock.source)).values()).toBe('v1 v1')
  expect(other.requests).toEqual([])
})

test('a registry that the configuration does not list is never asked', async () => {
  const [listed, other] = [await startMockRegistry(), await startMockRegistry()]
  other.push(files('v1'))
  const fleet = await PullingFleet.start(listed.source, {
    spec: { source: { oci: { url: other.source } } },
  })
  await fleet.tick()
  expect(fleet.ready).toMatch(/^False InvalidSpec: spec.source.oci.url: 127.0.0.1:\d+ is not among/)
  expect(other.requests).toEqual([])
})

describe('a registry on the internet, for which nothing is really sent', () => {
  async function resolve(host, answer) {
    const asked = []
    const fetch = async (url) => {
      asked.push(url)
      return answer()
    }
    const client = new RegistryClient(
      [{ host, credentialsSecret: 'LOGIN' }],
      { LOGIN },
      { runtime: { fetch } },
    )
    const { message } = await client
      .resolve({ host, repository: 'web', version: 'prod' })
      .catch((error) => error)
    return { asked, message }
  }
  const reply =
    (status, headers = {}) =>
    () =>
      new Response(null, { status, headers })

  test.each([
    ['registry.example.com:5000', 'https://registry.example.com:5000'],
    ['localhost.example.com', 'https://localhost.example.com'],
    ['127.0.0.1.example.com', 'https://127.0.0.1.example.com'],
    ['localhost:5000', 'http://localhost:5000'],
    ['[::1]:5000', 'http://[::1]:5000'],
  ])('%s is asked at %s', async (host, origin) => {
    expect((await resolve(host, reply(404))).asked).toEqual([`${origin}/v2/web/manifests/prod`])
  })

  test.each([
    [401, { 'www-authenticate': 'Bearer realm="http://auth.example.com/token"' }],
    [307, { location: 'http://registry.example.com/v2/' }],
    [307, { location: 'http://localhost/' }],
    [307, { location: 'link://hub/api/v1/secrets' }],
  ])('cannot lead away from https, with %i %j', async (status, headers) => {
    const { asked, message } = await resolve('registry.example.com', reply(status, headers))
    expect([asked.length, message]).toEqual([
      1,
      'registry.example.com points to an address that is not https',
    ])
  })

  test('cannot redirect for ever', async () => {
    const { message } = await resolve('registry.example.com', reply(302, { location: '/again' }))
    expect(message).toMatch(/redirects more than 3 times/)
  })
})

test.each([
  ['https://HOST/web:prod', 'must be oci://'],
  ['oci://HOST', 'must be oci://'],
  ['oci://HOST/web', 'must end in :TAG'],
  ['oci://ci:hush@HOST/web:prod', 'must hold no login'],
  ['oci:///web:prod', 'must have a host'],
  ['oci://HOST/Web:prod', 'must have a repository'],
  ['oci://HOST/../web:prod', 'must have a repository'],
  ['oci://HOST/web%2f:prod', 'must have a repository'],
  ['oci://HOST/web:prod?x=1', 'must have a tag'],
  ['oci://HOST/web:prod\n', 'must have a tag'],
  ['oci://HOST/web@sha256:abc', 'must have sha256:'],
])('the URL %j is refused by name', async (url, problem) => {
  const mock = await startMockRegistry()
  const source = { oci: { url: url.replace('HOST', new URL(mock.url).host) } }
  const fleet = await PullingFleet.start(mock.source, { spec: { source } })
  expect(fleet.ready).toContain(`InvalidSpec: spec.source.oci.url: ${problem}`)
  expect(fleet.ready).not.toContain('hush')
  expect(mock.requests).toEqual([])
})

test.each([
  [[{ host: 'https://registry.example.com' }], 'no scheme or path'],
  [[{ host: 'registry.example.com/shop' }], 'no scheme or path'],
  [[{ host: 'registry.example.com:99999' }], 'must be a host'],
  [[{ host: 'a.example.com' }, { host: 'A.example.com' }], 'each host once'],
  [[{ host: 'a.example.com', credentialsSecret: 'ci:hush' }], 'not its value'],
])('the configuration refuses the registries %j', (registries, problem) => {
  expect(configSchema.safeParse({ clusters: [], registries }).error.message).toContain(problem)
})
