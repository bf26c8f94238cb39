/** `headroom approve`: grants an approval that a FleetRollout's status asks for, by annotating the rollout. */

import type { Approval } from '../../fleet/schema.ts'
import { findCondition } from '../../kube/conditions.ts'
import { rejected } from '../../kube/errors.ts'
import { defineCommand } from '../command.ts'
import {
  type Edit,
  editRollout,
  HUB_OPTIONS,
  type StoredFleetRollout,
  WAIT_OPTIONS,
} from '../connect/fleet-rollout.ts'
import { summarizeApproval } from '../diff/approval.ts'
import { printable } from '../output/terminal.ts'
import { UsageError } from '../usage.ts'

interface ApprovalChoice {
  stage?: string
  removal?: boolean
  revision?: string
}

export const approve = defineCommand({
  summary: 'Grant the approval that a FleetRollout is waiting for, for its present revision only',
  argument: '<NAME>',
  options: {
    stage: { type: 'string', value: 'STAGE', help: 'Approve this stage and nothing else' },
    removal: { type: 'boolean', help: 'Approve its removal from many clusters and nothing else' },
    revision: { type: 'string', value: 'REVISION', help: 'Refuse if it has any other revision' },
    ...HUB_OPTIONS,
    ...WAIT_OPTIONS,
  },
  examples: [
    'headroom approve web --context hub',
    'headroom approve fleetrollout/web --stage prod',
  ],
  run(flags, target) {
    if (flags.stage !== undefined && flags.removal)
      throw new UsageError('give --stage or --removal, not both')
    // The edit is retried after a conflict. By then the rollout may be waiting for another approval,
    // which the user has not seen, so only the one from the first attempt may be granted.
    let seen: Approval | undefined
    let summary: string[] | undefined
    return editRollout(target, flags, async (rollout, hub) => {
      const approval = chooseApproval(rollout, flags)
      seen ??= approval
      if (seen.annotation !== approval.annotation || seen.value !== approval.value)
        throw rejected(`${target} has just changed; look at it again before you approve`)
      // It is made first, since clusters start to change as soon as the approval lands.
      summary ??= await summarizeApproval(hub, rollout, approval)
      const edit = grant(rollout, approval)
      return { ...edit, outcome: [edit.outcome, ...summary].join('\n  ') }
    })
  },
})

function chooseApproval(
  { metadata, status }: StoredFleetRollout,
  { stage, removal, revision }: ApprovalChoice,
): Approval {
  const refuse = (why: string): Error => rejected(printable(`fleetrollout/${metadata.name} ${why}`))
  if (revision !== undefined && revision !== status.revision && revision !== status.targetRevision)
    throw refuse(`is at revision ${status.revision ?? '(none)'}, not ${revision}; review that one`)

  const { pendingApprovals: pending = [] } = status
  if (pending.length === 0) {
    const state = findCondition(status.conditions, 'Ready')?.reason ?? 'unknown'
    throw refuse(
      `is not waiting for an approval (state: ${state}); see what it is doing with: headroom explain fleetrollout/${metadata.name}`,
    )
  }
  const isNamed = stage !== undefined || removal
  const [chosen, ...others] = isNamed ? pending.filter((one) => one.stage === stage) : pending
  if (chosen && others.length === 0) return chosen
  const choices = pending.map((one) => `\n  ${formatFlag(one)}: ${one.message}`).join('')
  const why = chosen ? 'is waiting for more than one approval' : 'is not waiting for that approval'
  throw refuse(`${why}; choose from:${choices}`)
}

function formatFlag({ stage }: Approval): string {
  return stage === undefined ? '--removal' : `--stage ${stage}`
}

function grant({ metadata }: StoredFleetRollout, { annotation, value, message }: Approval): Edit {
  if (metadata.annotations?.[annotation] === value)
    return { outcome: `approved already: ${message}` }
  const changes = { metadata: { annotations: { [annotation]: value } } }
  return { changes, outcome: `approved: ${message}` }
}
