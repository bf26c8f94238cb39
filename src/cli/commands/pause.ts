/** `headroom pause` and `headroom resume`: set and clear a FleetRollout's `spec.paused`. */
import { defineCommand, type Subcommand } from '../command.ts'
import { editRollout, HUB_OPTIONS } from '../connect/fleet-rollout.ts'

export const pause = definePauseCommand(
  true,
  'Hold a FleetRollout where it is',
  'headroom pause web',
)
export const resume = definePauseCommand(
  false,
  'Let a paused FleetRollout go on',
  'headroom resume web',
)

function definePauseCommand(paused: boolean, summary: string, example: string): Subcommand {
  return defineCommand({
    summary,
    argument: '<NAME>',
    options: HUB_OPTIONS,
    examples: [`${example} --context hub`],
    run: (flags, target) =>
      editRollout(target, flags, ({ spec }) =>
        (spec.paused ?? false) === paused
          ? { outcome: paused ? 'is paused already' : 'is not paused' }
          : { changes: { spec: { paused } }, outcome: paused ? 'paused' : 'resumed' },
      ),
  })
}
