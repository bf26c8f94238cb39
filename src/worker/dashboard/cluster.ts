import { html } from 'hono/html'
import type { ClusterState } from '../../protocol/api.ts'
import type { Cluster } from '../../protocol/config.ts'
import { type Markup, moment, resyncButton } from './markup.ts'

const MOST_PROBLEMS = 3

/** Without a state, the card that stands in until the cluster has been read. */
export function clusterCard({ name, labels, manage, hub }: Cluster, state?: ClusterState): Markup {
  const { health, words } = healthOf(state)
  const problems = state?.problems ?? []
  const facts = [
    ...Object.entries(labels).map(([label, value]) => `${label}=${value}`),
    ...(hub ? [hub === name ? 'hub' : `member of ${hub}`] : []),
    ...(manage.length > 0 ? [`manages ${manage.join(', ')}`] : []),
  ]
  return html`<article class="cluster" data-cluster="${name}" data-health="${health}">
  <header><h3><a href="/?cluster=${name}">${name}</a></h3>${resyncButton({ cluster: name }, name)}</header>
  <p class="health">${words}</p>
  ${problems.slice(0, MOST_PROBLEMS).map((problem) => html`<p class="problem">${problem}</p>`)}
  ${problems.length > MOST_PROBLEMS && html`<p class="problem">and ${problems.length - MOST_PROBLEMS} more</p>`}
  <p class="facts">${facts.join(' · ')}</p>
</article>`
}

function healthOf(state: ClusterState | undefined): { health: string; words: Markup | string } {
  if (!state) return { health: 'loading', words: 'Reading…' }
  const { reachable, heartbeat, problems } = state
  if (!reachable) return { health: 'unreachable', words: 'Unreachable' }
  if (heartbeat?.overdue) {
    const words = heartbeat.at
      ? html`Silent: last heartbeat ${moment(heartbeat.at)}`
      : 'Silent: no heartbeat yet'
    return { health: 'silent', words }
  }
  if (problems.length > 0) return { health: 'partial', words: 'Read only in part' }
  const words = heartbeat?.at ? html`Heartbeat ${moment(heartbeat.at)}` : 'Reachable, observe mode'
  return { health: 'ok', words }
}
