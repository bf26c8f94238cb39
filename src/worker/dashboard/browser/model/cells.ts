/** A cell of the grid: what one rollout is in one cluster. */
import type { Rollout, RolloutCluster } from '../../../../protocol/api.ts'
import type { Cluster } from './clusters.ts'
import type { Condition } from './condition.ts'

export interface Cell extends Condition {
  cluster: string
  revision: string | null
  /** For a cluster of a fleet, what its hub knows of it. */
  member?: RolloutCluster
}

const STATES: Record<Exclude<RolloutCluster['state'], 'available' | 'absent'>, Condition> = {
  failed: { tone: 'stuck', label: 'Failed' },
  down: { tone: 'stuck', label: 'Down' },
  stalled: { tone: 'stuck', label: 'Stalled' },
  unreachable: { tone: 'unknown', label: 'Unreachable' },
  unknown: { tone: 'moving', label: 'No report yet' },
  starting: { tone: 'moving', label: 'Updating' },
  leaving: { tone: 'moving', label: 'Removing' },
  soaking: { tone: 'waiting', label: 'Soaking' },
}

export const PODS_FAILING: Condition = { tone: 'stuck', label: 'Pods failing' }

/** `findCluster` gives what the page has found out from a cluster itself. */
export function listFleetCells(
  { clusters = [], freezes = [], stages }: Rollout,
  findCluster: (name: string) => Cluster | undefined,
): Cell[] {
  const frozen = new Set(freezes.flatMap((freeze) => freeze.clusters))
  const gated = stages.find(({ state }) => state === 'awaiting-approval')

  const judge = (member: RolloutCluster): Condition => {
    const { name, state, standing, stage, drift } = member
    if (state === 'starting' && member.arePodsFailing) return PODS_FAILING
    if (state !== 'available' && state !== 'absent') return STATES[state]
    if (drift) return { tone: 'warning', label: 'Drifted' }
    if (frozen.has(name)) return { tone: 'paused', label: 'Frozen' }
    if (standing === 'current') return { tone: 'complete', label: 'Healthy' }
    if (standing === 'unwanted') return { tone: 'outdated', label: 'To be removed' }
    if (gated && gated.name === stage) return { tone: 'approval', label: 'Needs approval' }
    if (state === 'absent') return { tone: 'outdated', label: 'Not installed' }
    return { tone: 'outdated', label: standing ? 'Not updated' : 'Left as it is' }
  }

  return clusters.map((member) => {
    const reported = judge(member)
    const own = findCluster(member.name)
    // The hub has only the cluster's last report, and nothing renews that while passes fail there.
    const isOutOfTouch = own && ['unreachable', 'hanging', 'silent'].includes(own.health)
    const isDoubted = isOutOfTouch && reported.tone !== 'stuck'
    const condition: Condition = isDoubted ? { tone: 'unknown', label: own.label } : reported
    return { ...condition, cluster: member.name, revision: member.revision, member }
  })
}

/**
 * For clusters that have all been healthy on the release, "Done" and what has become of them since.
 * The hub goes on calling such a stage rolling, since no later one may start.
 */
export function judgeFinished(cells: Cell[]): Condition | undefined {
  const hasFinished = ({ member }: Cell): boolean =>
    member?.standing === 'current' && member.hasBeenHealthy
  if (cells.length === 0 || !cells.every(hasFinished)) return undefined
  const down = cells.filter(({ tone }) => tone === 'stuck').length
  const doubted = cells.filter(({ tone }) => tone === 'unknown')
  const lost = doubted.length
  const word = doubted.every(({ label }) => label === 'Unreachable') ? 'unreachable' : 'unconfirmed'
  const since = [down > 0 && `${down} down`, lost > 0 && `${lost} ${word}`].filter(Boolean)
  const tone = down > 0 ? 'stuck' : lost > 0 ? 'warning' : 'complete'
  return { tone, label: ['Done', ...since].join(', ') }
}
