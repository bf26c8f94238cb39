/** Measures how the time of one budget decision grows with the number of members. */
import { decide } from '../../src/budget/index.ts'
import { median, record } from './measure.ts'

/** In the middle of a rollout, with members in no order and a twentieth of them starting. */
function timeDecision(target) {
  const members = Array.from({ length: target }, (_, index) => {
    const scattered = (index * 7919) % target
    const isStarting = index % 20 === 0
    return {
      id: `pod-${scattered}`,
      standing: isStarting || index % 3 === 0 ? 'current' : 'outdated',
      health: isStarting ? 'starting' : 'serving',
      since: 0,
      changedAt: (scattered * 31) % 1000,
    }
  })
  const policy = {
    target,
    maxUnavailable: '10%',
    maxSurge: '10%',
    rounding: 'up',
    update: 'replace',
    revision: 'v2',
    lastGood: 'v1',
    spares: (index) => `new-${index}`,
  }
  const times = Array.from({ length: 11 }, () => {
    const start = performance.now()
    decide({ members, policy, now: 1000 })
    return performance.now() - start
  })
  return median(times)
}

export function run() {
  const [small, large] = [timeDecision(100_000), timeDecision(1_000_000)]
  const allowed = (10 * Math.log(1e6)) / Math.log(1e5)
  record('Budget core, 100,000 members', `${small.toFixed(0)} ms`, small < 100)
  record(
    'Ten times as many',
    `${large.toFixed(0)} ms, ${(large / small).toFixed(1)} times, where n log n is ${allowed.toFixed(0)}`,
    large / small <= allowed,
  )
}
