/** What needs a person, with each cause told once however many clusters it is in. */
import type { Rollout } from '../../../../protocol/api.ts'
import type { Cluster } from './clusters.ts'
import { needsAttention } from './condition.ts'
import { group, maskIncidentals, type Some } from './words.ts'
import type { Entry, World } from './world.ts'

type Holder = Rollout['holders'][number]

export function groupTroubledClusters(clusters: Cluster[]): Some<Cluster>[] {
  return group(clusters.filter(needsAttention), ({ name, health, problems }) => [
    health,
    maskIncidentals(problems[0] ?? '', name),
  ])
}

/** Whether it needs attention for a reason that is not already told of a cluster, or of the Worker. */
export function hasOwnTrouble(entry: Entry, { clusters }: World): boolean {
  if (!needsAttention(entry) || entry.tone === 'unknown') return false
  const troubled = entry.cells.filter(needsAttention)
  const isTold = (name: string): boolean =>
    needsAttention(clusters.get(name) ?? { tone: 'complete' })
  const isOnlyOutOfTouch =
    entry.tone === 'warning' &&
    troubled.length > 0 &&
    troubled.every(({ tone, cluster }) => tone === 'unknown' && isTold(cluster)) &&
    entry.cells.every(({ member }) => member?.standing === 'current')
  return !isOnlyOutOfTouch
}

/** Namesakes in several clusters that are in the same state for the same cause. */
export function groupEntries(entries: Entry[]): Some<Entry>[] {
  return group(entries, ({ rollout, tone, lastSeenAt }) => {
    const { cluster, kind, namespace, name, reason, holders, clusters } = rollout
    const mask = (text = ''): string => maskIncidentals(text, cluster, namespace, name)
    const cause = mask(listCauses(rollout)[0] ?? holders[0]?.reason)
    // A write that is refused has the same way out, whichever rollout it is for.
    const what = reason.startsWith('Write') ? [] : [kind, namespace, name, clusters && cluster]
    return [what, tone, reason, cause, lastSeenAt === undefined]
  })
}

export function groupHolders(holders: Holder[]): Some<Holder>[] {
  return group(holders, ({ member, state, reason }) => [state, maskIncidentals(reason, member)])
}

/** The sentences that the figures and the holders do not already say. */
export function listCauses({ causes = [], holders }: Rollout): string[] {
  const isTold = (type: string): boolean =>
    type === 'Progress' || (type === 'TooManyFailures' && holders.length > 0)
  return causes.filter(({ type }) => !isTold(type)).map(({ message }) => message)
}
