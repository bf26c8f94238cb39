/** What a rollout's JSON means to somebody on call. */
import type { Rollout, Stage } from '../../../../protocol/api.ts'
import { type Cell, judgeFinished, PODS_FAILING } from './cells.ts'
import type { Condition } from './condition.ts'
import { spellOut } from './words.ts'

/**
 * The verdict says whether Headroom can go on by itself. A person also wants to know of members that
 * are down while a deadline runs, so those count as stuck from the first crash.
 */
export function judgeRollout(rollout: Rollout, cells: Cell[] = []): Condition {
  const { verdict, reason, tally, remedies = [], abandoned } = rollout
  if (rollout.unread) return { tone: 'unknown', label: 'Unreadable' }
  const isRollback = reason === 'RolledBack' || reason === 'RollingBack'
  if (verdict === 'Failed') return { tone: 'stuck', label: isRollback ? spellOut(reason) : verdict }
  const finished = judgeFinished(cells)
  const isHeldByRequest = verdict === 'Stalled' && /^(Write|Read|Refused|Invalid)/.test(reason)
  if (finished && finished.tone !== 'complete' && !isHeldByRequest) return finished
  if (verdict === 'Stalled') return { tone: 'stuck', label: verdict }

  const broken = tally
    .filter(({ state }) => state === 'down' || state === 'failed')
    .reduce((sum, { count }) => sum + count, 0)
  if (broken > 0)
    return verdict === 'Complete'
      ? { tone: 'warning', label: `Complete, ${broken} failed` }
      : { tone: 'stuck', label: `${broken} down` }
  if (cells.some(({ label }) => label === PODS_FAILING.label)) return PODS_FAILING
  if (isRollback || ['Retrying', 'Unreachable', 'ObjectsLeft'].includes(reason))
    return { tone: 'warning', label: spellOut(reason) }
  if (remedies.some(({ action }) => action === 'Approve'))
    return { tone: 'approval', label: 'Needs approval' }
  if (cells.some(({ member }) => member?.drift)) return { tone: 'warning', label: 'Drifted' }

  if (verdict === 'Progressing') return { tone: 'moving', label: verdict }
  if (verdict === 'Paused' || reason === 'Frozen') return { tone: 'paused', label: reason }
  if (verdict === 'Waiting') return { tone: 'waiting', label: spellOut(reason) }
  if (abandoned.length > 0)
    return { tone: 'warning', label: `Complete, ${abandoned.length} abandoned` }
  return { tone: 'complete', label: spellOut(reason) }
}

const STAGE_STATES: Record<Stage['state'], Condition> = {
  passed: { tone: 'complete', label: 'Done' },
  soaking: { tone: 'waiting', label: 'Soaking' },
  rolling: { tone: 'moving', label: 'Rolling' },
  'awaiting-approval': { tone: 'approval', label: 'Needs approval' },
  pending: { tone: 'outdated', label: 'Pending' },
}

/** `cells` are those of the stage's own clusters. */
export function judgeStage({ state, failed }: Stage, cells: Cell[] = []): Condition {
  const finished = judgeFinished(cells)
  if (failed) return { tone: 'stuck', label: 'Failed' }
  if (finished && (finished.tone !== 'complete' || state === 'pending')) return finished
  if (state === 'rolling' && cells.some(({ tone }) => tone === 'stuck'))
    return { tone: 'stuck', label: 'Stalled' }
  if (state === 'rolling' && cells.length > 0 && !cells.some(({ tone }) => tone === 'moving'))
    return { tone: 'waiting', label: 'Waiting' }
  return STAGE_STATES[state]
}
