/** Counts what Cloudflare would bill a fleet at rest, and holds the plan's arithmetic to that. */
import { expect, test } from 'vitest'
import { estimateBill } from '../../src/cli/install/cloudflare-plan.ts'
import { countDayAtRest } from '../../src/worker/schedule/free-plan.ts'
import { measureHourAtRest } from './rest-cost.ts'

test('thirty clusters at rest are billed no more than the plan says, and fit the Free plan', async () => {
  const hour = await measureHourAtRest(30)
  expect([hour.ticks, hour.alarms, hour.rested]).toEqual([30 * 60, 30 * 6, 30 * 54])
  // The cron also asks the hub at each tick, which is a call and a reply.
  expect(24 * (hour.billed - 60 * 1.05)).toBeLessThanOrEqual(30 * countDayAtRest(60).requests)
  expect(24 * hour.billed).toBeLessThan(100_000)
  expect(estimateBill(1000, 60)).toBeLessThan(30)
})
