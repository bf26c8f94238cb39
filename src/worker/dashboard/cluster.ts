/** A cluster's card: whether it can be read, its heartbeat, its problems and its settings. */
import { html } from 'hono/html'
import type { ClusterState } from '../../protocol/api.ts'
import type { Cluster } from '../../protocol/config.ts'
import { type Markup, renderResyncButton, renderTime } from './markup.ts'

const MOST_PROBLEMS = 3

/** Without `state`, it gives the placeholder that is shown until the cluster has been read. */
export function renderClusterCard(
  { name, labels, manage, hub }: Cluster,
  state?: ClusterState,
): Markup {
  const { health, words } = describeHealth(state)
  const problems = state?.problems ?? []
  const facts = [
    ...Object.entries(labels).map(([label, value]) => `${label}=${value}`),
    ...(hub ? [hub === name ? 'hub' : `member of ${hub}`] : []),
    ...(manage.length > 0 ? [`manages ${manage.join(', ')}`] : []),
  ]
  return html`<article class="cluster" data-cluster="${name}" data-health="${health}">
  <header><h3><a href="/?cluster=${name}">${name}</a></h3>${renderResyncButton({ cluster: name }, name)}</header>
  <p class="health">${words}</p>
  ${problems.slice(0, MOST_PROBLEMS).map((problem) => html`<p class="problem">${problem}</p>`)}
  ${problems.length > MOST_PROBLEMS && html`<p class="problem">and ${problems.length - MOST_PROBLEMS} more</p>`}
  <p class="facts">${facts.join(' · ')}</p>
</article>`
}

function describeHealth(state: ClusterState | undefined): {
  health: string
  words: Markup | string
} {
  if (!state) return { health: 'loading', words: 'Reading…' }
  const { reachable, heartbeat, problems } = state
  if (!reachable) return { health: 'unreachable', words: 'Unreachable' }
  if (heartbeat?.overdue) {
    const words = heartbeat.at
      ? html`Silent: last heartbeat ${renderTime(heartbeat.at)}`
      : 'Silent: no heartbeat yet'
    return { health: 'silent', words }
  }
  if (problems.length > 0) return { health: 'partial', words: 'Partly unreadable' }
  const words = heartbeat?.at
    ? html`Heartbeat ${renderTime(heartbeat.at)}`
    : 'Reachable, observe mode'
  return { health: 'ok', words }
}
