/** What the proxy makes of discovery and of dry runs, in front of a scripted API server. */
import { expect, test } from 'vitest'
import { openContexts } from '../../src/cli/connect/kubeconfig.ts'
import { allowedBy, allowedRules } from '../../src/fleet/allowed.ts'
import { createProxy } from '../../src/proxy/app.ts'
import { sendJson } from '../rig/http.ts'
import { writeKubeconfig } from '../rig/index.ts'
import { serve } from './worker.ts'

async function openWideProxy(handle = undefined) {
  const { url, requests } = await serve(handle)
  const kubeconfig = writeKubeconfig([{ name: 'a', url, token: 'own' }])
  const [{ upstream }] = openContexts({ kubeconfig })
  const rules = allowedRules(allowedBy({ kinds: ['all'] }))
  const written = []
  const onWrite = (reply) => written.push(reply)
  const app = createProxy([{ name: 'a', token: 't', rules, upstream, onWrite }])
  const send = (path, { headers = {}, ...init } = {}) =>
    app.request(`/clusters/a${path}`, {
      ...init,
      headers: { authorization: 'Bearer t', ...headers },
    })
  return { send, requests, written }
}

test.for([
  [404, []],
  [502, [{ versions: [{ groupVersion: 'example.io/v1' }] }]],
])('a bare 404 for a group becomes %i if the groups are %j', async ([status, groups]) => {
  const { send } = await openWideProxy(({ url }, response) =>
    url === '/apis'
      ? sendJson(response, { kind: 'APIGroupList', groups })
      : response.writeHead(404).end('404 page not found'),
  )
  expect((await send('/apis/example.io/v1')).status).toBe(status)
})

test.for([
  [503, 503, {}],
  [502, 200, {}],
  [404, 200, { resources: [] }],
  [403, 200, { resources: [{ name: 'gears', namespaced: true }] }],
])('a list with no namespace gets %i if discovery gives %i %j', async ([status, code, body]) => {
  const { send, requests } = await openWideProxy((_, response) => sendJson(response, body, code))
  expect((await send('/apis/example.io/v1/gears')).status).toBe(status)
  expect(requests.map(({ url }) => url)).toEqual(['/apis/example.io/v1'])
})

test('an Accept header that is not the one for metadata is not passed on', async () => {
  const { send, requests } = await openWideProxy()
  await send('/api/v1/namespaces/shop/pods', { headers: { accept: 'application/yaml' } })
  expect(requests[0].headers.accept).toBe('application/json')
})

test("a dry run is not taken for one of the Worker's own writes", async () => {
  const { send, written } = await openWideProxy()
  const path = '/api/v1/namespaces/shop/configmaps/a'
  await send(`${path}?dryRun=All`, { method: 'PATCH', body: '{}' })
  await send(path, { method: 'DELETE', body: '{"dryRun":["All"]}' })
  expect(written).toEqual([])
  await send(path, { method: 'PATCH', body: '{}' })
  expect(written).toHaveLength(1)
})
