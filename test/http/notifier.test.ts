/** The proxy's notifier: which changes become change events, and how it recovers a watch. */
import { expect, onTestFinished, test } from 'vitest'
import { openContexts } from '../../src/cli/connect/kubeconfig.ts'
import { PODS } from '../../src/kube/resources.ts'
import { Notifier } from '../../src/proxy/notifier.ts'
import { sendJson } from '../rig/http.ts'
import { until, writeKubeconfig } from '../rig/index.ts'
import { serve } from './worker.ts'

/** A notifier between a scripted API server and a Worker that answers with `answer`. */
async function openNotifier(answer = undefined) {
  const watches = []
  const api = await serve(({ url }, response) => {
    const from = new URL(url, api.url).searchParams.get('resourceVersion')
    if (from === null)
      return sendJson(response, { metadata: { resourceVersion: `list-${watches.length}` } })
    response.flushHeaders()
    watches.push({ from, response })
  })
  const worker = await serve(answer)
  const logs = []
  const [{ upstream }] = openContexts({
    kubeconfig: writeKubeconfig([{ name: 'a', url: api.url, token: 't' }]),
  })
  const rules = [{ controller: 'cloneset', resource: PODS, verbs: ['watch'] }]
  const notifier = new Notifier({
    cluster: 'a',
    token: 'token',
    upstream,
    rules,
    worker: worker.url,
    log: (entry) => logs.push(entry),
  })
  notifier.start()
  onTestFinished(() => notifier.stop())
  await until(() => watches.length === 1)
  return {
    notifier,
    watches,
    logs,
    requests: worker.requests,
    emit: (...events) =>
      watches.at(-1).response.write(events.map((event) => `${JSON.stringify(event)}\n`).join('')),
    /** Waits for this many change events, and gives the namespace of each. */
    async waitForEvents(count) {
      await until(() => worker.requests.length >= count)
      return worker.requests.map(({ body }) => JSON.parse(body).namespace ?? 'all')
    },
  }
}

const change = (namespace, resourceVersion, type = 'MODIFIED') => ({
  type,
  object: { metadata: { namespace, resourceVersion } },
})

test('gathers a burst of changes into one signed change event that says where to look', async () => {
  const { emit, waitForEvents, requests } = await openNotifier()
  emit(...Array.from({ length: 100 }, (_, index) => change('shop', `${index}`)))
  await waitForEvents(1)
  emit(change('shop', '100'), change('bank', '101'))
  expect(await waitForEvents(2)).toEqual(['shop', 'all'])
  expect(requests[0]).toMatchObject({
    url: '/webhooks/resync?cluster=a',
    body: '{"controller":"cloneset","namespace":"shop"}',
    headers: { 'webhook-signature': expect.stringMatching(/^v1,/) },
  })
})

test("sends no change event for a bookmark or for the Worker's own write", async () => {
  const { notifier, emit, waitForEvents } = await openNotifier()
  notifier.noteOwnWrite({ body: Buffer.from('{"metadata":{"resourceVersion":"7"}}') })
  emit(change('ours', '7'), change(undefined, '8', 'BOOKMARK'), change('theirs', '9'))
  expect(await waitForEvents(1)).toEqual(['theirs'])
})

test('goes on from the last version when a watch ends', async () => {
  const { emit, watches } = await openNotifier()
  emit(change(undefined, '8', 'BOOKMARK'))
  watches[0].response.end()
  await until(() => watches.length === 2)
  expect(watches.map(({ from }) => from)).toEqual(['list-0', '8'])
})

test.for([
  [
    'a 410',
    (response) => response.end(`${JSON.stringify({ type: 'ERROR', object: { code: 410 } })}\n`),
  ],
  ['a line that is not JSON', (response) => response.write('<html>\n')],
  [
    'a connection lost within a line',
    (response) => response.write('{"ty', () => response.destroy()),
  ],
])('starts afresh after %s, with a change event for whatever it missed', async ([, fail]) => {
  const { emit, waitForEvents, watches } = await openNotifier()
  fail(watches[0].response)
  await waitForEvents(1)
  await until(() => watches.length === 2)
  emit(change('shop', '9'))
  expect(await waitForEvents(2)).toEqual(['all', 'shop'])
  expect(watches[1].from).toBe('list-1')
})

test('sends a change event again until it is taken, follows no redirect and logs the cause once', async () => {
  const elsewhere = await serve()
  let refusals = 2
  const { emit, waitForEvents, logs } = await openNotifier((_, response) =>
    sendJson(response, {}, refusals-- > 0 ? 307 : 202, { location: elsewhere.url }),
  )
  emit(change('shop', '1'))
  expect(await waitForEvents(3)).toEqual(['shop', 'shop', 'shop'])
  expect(logs).toEqual([{ event: 'cue-failed', cluster: 'a', problem: 'HTTP 307' }])
  expect(elsewhere.requests).toEqual([])
})
