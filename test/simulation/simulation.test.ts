import { describe, expect, test } from 'vitest'
import { REQUEST_FAULTS } from './faults.ts'
import { PLATFORM_FAULTS } from './objects/faults.ts'
import { RACES } from './races/index.ts'
import { runRace } from './races/script.ts'
import { runSchedule, SCHEDULERS } from './schedule.ts'
import { WORLDS } from './worlds/index.ts'

const SEEDS = 50

async function traceOf(world, seed, scheduler) {
  const lines = []
  const trace = (line, body) => lines.push(`${line} ${body}`)
  await runSchedule(world, seed, { trace, scheduler })
  return lines
}

describe.for(Object.keys(WORLDS))('the %s world', (name) => {
  test('keeps both promises under faults', async () => {
    const seen = new Set()
    for (let seed = 1; seed <= SEEDS; seed++) {
      const { failure, counts } = await runSchedule(WORLDS[name], seed)
      expect(failure, `npm run simulate -- --world ${name} --seed ${seed}`).toBeUndefined()
      for (const what of Object.keys(counts)) seen.add(what)
    }
    expect([...seen]).toEqual(
      expect.arrayContaining([
        ...Object.keys(REQUEST_FAULTS),
        'take-downs to the floor',
        'ticks that rested',
      ]),
    )
    expect(PLATFORM_FAULTS.filter((fault) => !seen.has(fault))).toEqual([])
  })

  test.for(SCHEDULERS)('replays a seed exactly on the %s', async (scheduler) => {
    const first = await traceOf(WORLDS[name], 1, scheduler)
    expect(await traceOf(WORLDS[name], 2, scheduler)).not.toEqual(first)
    expect(await traceOf(WORLDS[name], 1, scheduler)).toEqual(first)
  })
})

test.for(Object.keys(RACES))('both promises hold when %s', async (name) => {
  expect((await runRace(RACES[name])).failure).toBeUndefined()
})
