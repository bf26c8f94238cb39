/** The one contract of the two schedulers, each in workerd, in front of mock clusters that a test can hold up. */
import { afterAll, describe, expect, test } from 'vitest'
import { sendJson, startServer } from '../rig/http.ts'
import { until } from '../rig/index.ts'
import { useWorker } from './link.ts'
import { emptyCluster } from './worker.ts'

describe.for(['objects', 'queues'])('on the %s', (scheduler) => {
  /** For each cluster that is being held up, the requests that wait. */
  const held = new Map()
  const hold = (name) => held.set(name, []).get(name)
  const release = (name) => {
    const waiting = held.get(name)
    held.delete(name)
    for (const answer of waiting) answer()
  }
  const started = startServer((request, response) => {
    const [, name] = request.url.split('/')
    const answer = () =>
      name === 'monitor' ? sendJson(response, {}) : emptyCluster(Date.now())(request, response)
    // A tick asks whether it may rest before its pass begins.
    if (held.has(name) && !request.url.endsWith('/rest')) held.get(name).push(answer)
    else answer()
  })
  afterAll(async () => (await started).stop())
  const worker = useWorker(async () => {
    const { url } = await started
    const clusters = ['a', 'b', 'c'].map((name) => ({ name, url: `${url}/${name}` }))
    return { clusters, scheduler, secrets: { HEADROOM_DEAD_MAN_URL: `${url}/monitor` } }
  })
  const resync = (body) =>
    worker.api('/api/v1/resync', { method: 'POST', body: JSON.stringify(body) })

  test('a tick sweeps each cluster once, and then the monitor is told', async () => {
    await worker.tick()
    const { requests } = await started
    await until(() => requests.some(({ url }) => url === '/monitor'))
    for (const name of ['a', 'b', 'c']) {
      await until(() => worker.passesOf(name).length > 0)
      expect(worker.passesOf(name)).toMatchObject([{ cause: 'tick', problems: [] }])
    }
  })

  test('a resync gets a pass over just what it names', async () => {
    worker.logs.length = 0
    const scope = { cluster: 'b', controller: 'cloneset', namespace: 'shop' }
    await resync(scope)
    await until(() => worker.logs.length > 0)
    expect(worker.logs).toMatchObject([{ ...scope, cause: 'resync' }])
  })

  test('wake-ups during a pass start no second one, hold up no other cluster, and become one pass after it', async () => {
    worker.logs.length = 0
    const waiting = hold('a')
    await worker.tick()
    await until(() => waiting.length > 0 && worker.passesOf('b').length === 1)
    const atFirst = waiting.length
    for (const namespace of ['shop', 'bank']) await resync({ cluster: 'a', namespace })
    await resync({ cluster: 'c' })
    await until(() => worker.passesOf('c').length === 2)
    expect(waiting).toHaveLength(atFirst)

    release('a')
    await until(() => worker.passesOf('a').length === 2)
    expect(worker.passesOf('a').map(({ cause, namespace }) => [cause, namespace])).toEqual([
      ['tick', undefined],
      ['resync', undefined],
    ])
  })

  test('a request past the rate gets its pass after a delay', async () => {
    worker.logs.length = 0
    const burst = Array.from({ length: 30 }, () => resync({ cluster: 'b', namespace: 'shop' }))
    await Promise.all(burst)
    await until(() => worker.passesOf('b').some(({ namespace }) => namespace === undefined))
  })
})
