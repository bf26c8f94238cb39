/** How far what the page knows of a cluster can be trusted, and if not, whose fault that is. */
import type { ClusterSummary } from '../../../../protocol/api.ts'
import type { Condition } from './condition.ts'
import {
  type ClusterRecord,
  computeInterval,
  READS_A_SECOND,
  type Records,
  WORKER_QUIET,
} from './records.ts'

const HEALTH = {
  /** The Worker is at fault, or the page has not kept up. */
  stale: { tone: 'unknown', label: 'Not up to date' },
  unanswered: { tone: 'unknown', label: 'Not read by the Worker' },
  unreachable: { tone: 'stuck', label: 'Unreachable' },
  hanging: { tone: 'unknown', label: 'Not answering' },
  partial: { tone: 'warning', label: 'Partly unreadable' },
  silent: { tone: 'warning', label: 'Silent' },
  reading: { tone: 'outdated', label: 'Not read yet' },
  ok: { tone: 'complete', label: 'Reachable' },
} as const satisfies Record<string, Condition>
export type Health = keyof typeof HEALTH

export interface Cluster extends ClusterSummary, Condition {
  health: Health
  problems: string[]
  heartbeatAt?: string | null
  /** Whether what it last gave can be taken for the present. */
  isCurrent: boolean
}

/** A read that takes longer than this, and than twice its usual time, is no longer waited for. */
const PATIENCE = WORKER_QUIET + 1000

export function judgeCluster(record: ClusterRecord, records: Records, now: number): Cluster {
  const health = findHealth(record, records, now)
  const { config, state, fault } = record
  const problems: Partial<Record<Health, string[]>> = {
    unanswered: [fault ?? ''],
    unreachable: state?.problems,
    partial: state?.problems,
  }
  return {
    ...config,
    ...HEALTH[health],
    health,
    problems: problems[health] ?? [],
    heartbeatAt: state?.heartbeat?.at,
    isCurrent: health === 'ok' || health === 'partial' || health === 'silent',
  }
}

function findHealth(record: ClusterRecord, records: Records, now: number): Health {
  const { state, askedAt = now, answeredAt = now, took } = record
  if (records.fault) return 'stale'
  if (record.fault) return 'unanswered'
  const patience = Math.max(PATIENCE, 2 * took)
  const isOverdue = now - askedAt > patience
  // A cluster is blamed only while the Worker is known to answer.
  if (isOverdue && now - records.heardAt > PATIENCE) return 'stale'
  if (state && !state.reachable) return 'unreachable'
  if (isOverdue) return 'hanging'
  if (!state) return 'reading'
  const round = record.isUrgent ? 0 : (records.clusters.size * 1000) / READS_A_SECOND
  if (now - answeredAt > 2 * Math.max(computeInterval(record), round) + patience) return 'stale'
  if (state.problems.length > 0) return 'partial'
  return state.heartbeat?.overdue ? 'silent' : 'ok'
}
