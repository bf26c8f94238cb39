/** `headroom undo`: returns a CloneSet or a FleetRollout to an earlier revision. */
import { defineCommand } from '../command.ts'
import { editRollout, WAIT_OPTIONS } from '../connect/fleet-rollout.ts'
import { undoCloneSet } from '../connect/undo-cloneset.ts'
import { findNamedCloneSet, PLACE_OPTIONS } from '../named-release.ts'
import { printable } from '../output/terminal.ts'
import { planUndo } from '../release/undo.ts'

export const undo = defineCommand({
  summary:
    'Return a CloneSet or a FleetRollout to an earlier revision, within budget. A cluster that has run it skips soaks, approvals and windows',
  argument: '<[KIND/]NAME>',
  options: {
    to: {
      type: 'string',
      value: 'REVISION',
      help: 'One that headroom history lists, or its hash. Default: the last good one',
    },
    ...PLACE_OPTIONS,
    timeout: {
      ...WAIT_OPTIONS.timeout,
      help: "How long to wait for Headroom to see a FleetRollout's latest spec",
    },
  },
  examples: [
    'headroom undo cloneset/web -n shop',
    'headroom undo web --context hub   # a FleetRollout',
    'headroom undo web --to web-5d0c41f9a2',
  ],
  async run(flags, target = '') {
    const set = findNamedCloneSet(target, flags)
    if (!set) return editRollout(target, flags, (rollout, hub) => planUndo(rollout, hub, flags.to))
    console.log(printable(await undoCloneSet(set.connection, set.namespace, set.name, flags.to)))
    return 0
  },
})
