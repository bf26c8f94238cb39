/** Checks that a way out is one: a user does what a stuck rollout says, and it must get moving. */
import { describeRemedy } from '../../src/budget/index.ts'
import { renderMessage } from '../../src/engine/status/render.ts'
import { comeToRest } from './rest.ts'

const MOST_ATTEMPTS = 3

/**
 * `world.waysOut` has a function for each remedy's action, which is given the remedy and the
 * rollout's name, and goes by the remedy's own `field`, `command` or `member`. It returns false if
 * that way out only asks the user to wait. A remedy that a world cannot follow fails the check.
 */
export async function followWaysOut(sim, world) {
  for (let attempt = 0; attempt < MOST_ATTEMPTS && !sim.failure; attempt++) {
    const stuck = [...sim.ledgers].filter(
      ([, { verdict, remedies }]) => verdict !== 'Complete' && remedies.length > 0,
    )
    if (stuck.length === 0) return
    const [name, before] = sim.random.pick(stuck)
    const remedy = sim.random.pick(before.remedies)
    const fail = (problem) =>
      sim.fail(
        'way out',
        `${name}: "${describeRemedy(remedy)}" ${problem}. ${renderMessage(before)}`,
      )
    const follow = world.waysOut[remedy.action]
    if (!follow) return fail('cannot be followed')

    sim.note?.(`user: ${describeRemedy(remedy)}`)
    const moves = sim.moves
    if (follow(remedy, name) === false) continue
    sim.count(`followed ${remedy.action}`)
    await comeToRest(sim)
    const after = sim.ledgers.get(name)
    const isWhereItWas =
      after?.reason === before.reason && renderMessage(after) === renderMessage(before)
    const hasOnlyNewFigures = after?.reason === before.reason && sim.moves === moves
    if (isWhereItWas && sim.moves === moves) return fail('changed nothing')
    if (hasOnlyNewFigures && remedy.action.startsWith('Raise')) return fail('moved nothing')
    if (!sim.failure) await world.checkRest()
  }
}
