/** A finished op is history: its ledger is what its status recorded, by us or by upstream. */
import {
  type Cause,
  type Figures,
  kubectl,
  remedy,
  type StatusParts,
} from '../../engine/contract/index.ts'
import { findCondition } from '../../kube/conditions.ts'
import type { Op } from './op.ts'

const ENDINGS = ['Complete', 'SandboxesFailed', 'Aborted', 'TooManyFailures'] as const

export function recallEnd(op: Op): StatusParts {
  const { status } = op
  const { replicas: total = 0, updatedReplicas: updated = 0, failedReplicas: failed = 0 } = status
  const verdict = status.phase === 'Failed' ? 'Failed' : 'Complete'
  const ready = findCondition(status.conditions, 'Ready')
  const reason = ENDINGS.find((ending) => ending === ready?.reason)
  const cause: Cause =
    reason && ready?.message
      ? { type: 'StoredMessage', message: ready.message }
      : { type: 'SandboxesUpdated', updated, total, failed }
  const available = total - failed
  const tally: Figures['tally'] = [
    { standing: 'current', state: 'available', count: updated },
    { standing: 'current', state: 'failed', count: failed },
    { standing: 'outdated', state: 'available', count: available - updated },
  ]
  return {
    verdict,
    reason: reason ?? verdict,
    causes: [cause],
    remedies:
      verdict === 'Failed' ? [remedy('RecreateOp', { command: kubectl('delete', op) })] : [],
    figures: {
      target: total,
      ceiling: total,
      total,
      available,
      tally: tally.filter(({ count }) => count > 0),
    },
  }
}
