/** On Cloudflare's Free plan, no number of other passes may cost a cluster its ticks. */
import { expect, test } from 'vitest'
import { ClusterObject } from '../../src/worker/cluster-object.ts'
import { OBJECT_ROUTES } from '../../src/worker/object-routes.ts'
import { openWorker } from './worker.ts'

test("a tick sweeps by itself once the day's queue operations are used up, and its trigger fails", async () => {
  const { env, tick, logs } = await openWorker()
  env.SWEEPS.sendBatch = () => Promise.reject(new Error('the daily limit is exceeded (10253)'))
  await expect(tick()).rejects.toThrow('10253')
  expect(logs.map(({ cluster, cause, problems }) => [cluster, cause, problems]).sort()).toEqual([
    ['a', 'tick', []],
    ['b', 'tick', []],
  ])
})

/** One of `count` clusters on the Free plan, behind somebody else's proxy. Its object hibernates after each pass. */
async function openObject(count) {
  const clusters = Array.from({ length: count }, (_, index) => ({ name: `c${index}` }))
  const { deployment, env, clock, logs } = await openWorker({ clusters, subrequests: 50 })
  const stored = new Map()
  const storage = {
    get: async (key) => stored.get(key),
    put: async (key, value) => stored.set(key, value),
    getAlarm: async () => stored.get('alarm') ?? null,
    setAlarm: async (time) => stored.set('alarm', time),
  }
  async function wake(cause) {
    const state = { id: { name: 'c0' }, storage, getWebSockets: () => [] }
    const object = new ClusterObject({ ...deployment, controllers: [] }, undefined, state, env)
    const message = { cluster: 'c0', cause, expiresAt: clock.now + 60_000 }
    const body = JSON.stringify([{ message, delaySeconds: 0 }])
    await object.fetch(new Request(OBJECT_ROUTES.wake, { method: 'POST', body }))
    if (stored.delete('alarm')) await object.alarm()
  }
  return { wake, clock, listLogged: () => logs.map(({ event, cause = event }) => cause) }
}

// Each of 42 clusters has 2,143 requests a day. Rest takes 2,131 of them, which leaves 12.
test("an object that has had its day's share takes only ticks until midnight, even if it hibernates", async () => {
  const { wake, clock, listLogged } = await openObject(42)
  // Half is kept for sweeps, and a pass by `url` is billed two.
  for (let count = 0; count < 20; count++) await wake('change')
  await wake('tick')
  await wake('tick')
  clock.now += 86_400_000
  await wake('resync')
  expect(listLogged()).toEqual([
    ...Array(3).fill('change'),
    'allowance-spent',
    'tick',
    'tick',
    'resync',
  ])
})

test('a cluster that never rests is swept every ten minutes once its share is used up', async () => {
  const { wake, clock, listLogged } = await openObject(42)
  const sweptIn = []
  for (let minute = 0; minute <= 30; minute++, clock.now += 60_000) {
    const before = listLogged().length
    await wake('tick')
    if (listLogged().slice(before).includes('tick')) sweptIn.push(minute)
  }
  expect(sweptIn).toEqual([0, 1, 2, 3, 10, 20, 30])
  expect(listLogged().filter((event) => event !== 'tick')).toEqual(['allowance-spent'])
})
