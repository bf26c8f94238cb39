import { describe, expect, test } from 'vitest'
import { REQUEST_FAULTS } from './faults.ts'
import { RACES } from './races/index.ts'
import { runRace } from './races/script.ts'
import { runSchedule } from './schedule.ts'
import { WORLDS } from './worlds/index.ts'

const SEEDS = 50

async function traceOf(world, seed) {
  const lines = []
  await runSchedule(world, seed, (line, body) => lines.push(`${line} ${body}`))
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
      expect.arrayContaining([...Object.keys(REQUEST_FAULTS), 'take-downs to the floor']),
    )
  })

  test('replays a seed exactly', async () => {
    const first = await traceOf(WORLDS[name], 1)
    expect(await traceOf(WORLDS[name], 2)).not.toEqual(first)
    expect(await traceOf(WORLDS[name], 1)).toEqual(first)
  })
})

test.for(Object.keys(RACES))('both promises hold when %s', async (name) => {
  expect((await runRace(RACES[name])).failure).toBeUndefined()
})
