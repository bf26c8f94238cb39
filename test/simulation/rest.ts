/** Lets a simulation run on without faults, until nothing more will happen by itself. */
import { renderMessage } from '../../src/engine/status/render.ts'
import { describe } from './network.ts'
import { INJECTED, INTERVAL } from './simulation.ts'

const MOST_TICKS = 60
/** Longer than any timeout that a world sets. */
const LONG_AFTER = 3_600_000

/**
 * Ticks until no ledger has a deadline or is progressing, and a tick much later writes nothing.
 * Ticks between a quiet one and the next deadline are left out.
 */
export async function comeToRest(sim) {
  const { clock } = sim
  sim.delivers = ({ cause, cursor }) => cause === 'tick' || cause === 'resync' || cursor
  await clock.run()
  let isLongAfter = false
  for (let ticks = 0; ticks < MOST_TICKS; ticks++) {
    await clock.run(INTERVAL - (clock.now % INTERVAL))
    const before = sim.writes
    sim.ledgers.clear()
    sim.tick()
    await clock.run()
    const ledgers = [...sim.ledgers.values()]
    const deadline = Math.min(...ledgers.map(({ nextDeadline }) => nextDeadline ?? Infinity))
    const isQuiet = sim.writes === before
    if (sim.failure || (isQuiet && isLongAfter && deadline === Infinity)) return
    const isMoving = !isQuiet && ledgers.some(({ verdict }) => verdict === 'Progressing')
    isLongAfter = deadline === Infinity && !isMoving
    if (isLongAfter) await clock.run(LONG_AFTER)
    else if (isQuiet) await clock.run(Math.max(0, deadline - clock.now))
  }
  sim.fail('restless', `not at rest after ${MOST_TICKS} ticks; last: ${describe(sim.lastWrite)}`)
}

/** Once requests get through again, no rollout may be left stalled or failed by one that did not. */
export function checkErrorsHaveGone(sim) {
  // A world may cut a cluster off for good.
  if (sim.unreachable.size > 0) return
  for (const [name, ledger] of sim.ledgers) {
    // What a release was rolled back for is history, and stays.
    const causes = ledger.causes.filter(({ type }) => type !== 'RolledBack')
    const message = renderMessage({ ...ledger, causes })
    if (INJECTED.test(message) || message.includes('not from the Kubernetes API'))
      sim.fail(
        'stuck',
        `${name} still tells of an error that is over. ${ledger.verdict}: ${message}`,
      )
  }
}
