import { expect, test } from 'vitest'
import { MemoryPool } from '../../src/engine/index.ts'

const MIB = 2 ** 20

/** On a clock that only sleeping moves. */
function startPool(onSleep = (_now) => {}) {
  const clock = { now: 0 }
  const sleep = async (milliseconds) => {
    clock.now += milliseconds
    onSleep(clock.now)
  }
  return { clock, pool: new MemoryPool({ fetch: undefined, now: () => clock.now, sleep }) }
}

test('a pass that is alone may have any amount, and others then have none', () => {
  const { pool } = startPool()
  expect(pool.open('a').reserve(500 * MIB)).toBe(true)
  expect(pool.open('b').reserve(MIB)).toBe(false)
})

test('a cluster has one large share at a time, and small ones beside it', () => {
  const { pool } = startPool()
  expect(pool.open('a').reserve(20 * MIB)).toBe(true)
  expect(pool.open('a').reserve(20 * MIB)).toBe(false)
  expect(pool.open('a').reserve(MIB)).toBe(true)
  expect(pool.open('b').reserve(20 * MIB)).toBe(true)
})

test('a pass that waits gets what another gives back', async () => {
  const { pool, clock } = startPool((now) => now === 3000 && first.release())
  const first = pool.open('a')
  first.reserve(40 * MIB)
  expect(await pool.open('b').waitFor(40 * MIB)).toBe(true)
  expect(clock.now).toBe(3000)
  expect(pool.open('c').reserve(40 * MIB)).toBe(false)
})

test('a pass gives up waiting, and the share of one that was killed lapses', async () => {
  const { pool, clock } = startPool()
  pool.open('killed').reserve(40 * MIB)
  expect(await pool.open('b').waitFor(40 * MIB)).toBe(false)
  clock.now = 120_000
  expect(pool.open('b').reserve(40 * MIB)).toBe(true)
})
