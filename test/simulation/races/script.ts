import { comeToRest } from '../rest.ts'
import { simulate } from '../schedule.ts'

/** The sender dies, and copies of its request land after these delays. */
export const dies = (...lands) => ({ lands, failure: 'death', wait: 0 })
export const REFUSED = { lands: [], failure: 403, wait: 1 }
export const landsAfter = (delay) => ({ lands: [delay], wait: 1 })
export const answeredAfter = (delay) => ({ lands: [1], wait: delay })

/**
 * Runs one interleaving that is written out, under the same checks as a seeded schedule. No pass
 * runs unless `play` starts it. `play` may return a check to make once everything is at rest.
 */
export function runRace(play, trace = undefined) {
  return simulate(1, trace, async (sim) => {
    sim.delivers = () => false
    const checkRest = await play(sim, {
      /** Gives the next request that matches, as a trace prints it, this fate. */
      next: (pattern, fate) => sim.script.push({ pattern, fate }),
      /** Starts a pass, and lets some time go by. */
      pass(duration = 200, { cluster = Object.keys(sim.stores)[0], skew = 0 } = {}) {
        sim.notify(cluster, skew)
        return sim.clock.run(duration)
      },
    })
    await sim.clock.run()
    for (const { pattern } of sim.script) sim.fail('script', `no request matched ${pattern}`)
    await comeToRest(sim)
    if (!sim.failure) checkRest?.()
  })
}
