import { type Command, defineCommand } from '../command.ts'
import { editRollout, HUB_OPTIONS } from '../connect/fleet-rollout.ts'

export const pause = pausing(true, 'Hold a FleetRollout where it is', 'headroom pause web')
export const resume = pausing(false, 'Let a paused FleetRollout go on', 'headroom resume web')

function pausing(paused: boolean, summary: string, example: string): Command {
  return defineCommand({
    summary,
    positionals: ['NAME'],
    options: HUB_OPTIONS,
    examples: [`${example} --context hub`],
    run: (flags, [target]) =>
      editRollout(target, flags, ({ spec }) =>
        (spec.paused ?? false) === paused
          ? { outcome: paused ? 'is paused already' : 'is not paused' }
          : { changes: { spec: { paused } }, outcome: paused ? 'paused' : 'resumed' },
      ),
  })
}
