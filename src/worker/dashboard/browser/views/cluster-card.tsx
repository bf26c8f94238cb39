/** A cluster's health, or that of several which have the same trouble, and the rollouts that it hides. */
import type { VNode } from 'preact'
import { linkTo } from '../live/address.ts'
import type { Cluster, Health } from '../model/clusters.ts'
import { needsAttention } from '../model/condition.ts'
import { plural, type Some } from '../model/words.ts'
import { Command, Resync } from './actions.tsx'
import { usePage } from './page.ts'
import { Badge, Clock, ClusterLink, ClusterLinks, Names, RolloutName, useFirst } from './parts.tsx'

const MEANINGS: Partial<Record<Health, string>> = {
  stale: 'The page has had no fresh answer from the Worker, so this says nothing of the cluster.',
  unanswered: 'The fault is in the Worker, and says nothing of the cluster.',
  unreachable: 'The Worker answers, but cannot read it. Nothing rolls there meanwhile.',
  hanging: 'The Worker answers, but is still waiting for it.',
  partial: 'Some of its rollouts may be missing or out of date here.',
  silent: 'It can be read, but no sweep has finished there lately, so its rollouts may not move.',
}

export function ClusterCard({ alike }: { alike: Some<Cluster> }): VNode {
  const { world } = usePage()
  const [cluster] = alike
  const { name, tone, health } = cluster
  const names = alike.map((one) => one.name)
  const subject = alike.length > 1 ? `clusters like ${name}` : name
  const [problems, more] = useFirst(cluster.problems, 3, `problems of ${subject}`)
  const own = new Set(names)
  const hidden = world.entries
    .filter(({ cells, rollout, tone, lastSeenAt }) =>
      own.has(rollout.cluster) && (tone === 'unknown' || lastSeenAt !== undefined)
        ? true
        : cells.some((cell) => cell.tone === 'unknown' && own.has(cell.cluster)),
    )
    .map(({ path, rollout }) => (
      <a key={path} href={linkTo(path)}>
        <RolloutName rollout={rollout} />
      </a>
    ))
  return (
    <article class={`card cluster ${tone}`}>
      <header>
        <div class="title">
          <h3>
            {alike.length > 1 ? plural(alike.length, 'cluster') : <ClusterLink name={name} />}
          </h3>
          <Badge {...cluster} />
          {alike.length === 1 && <ClusterFacts cluster={cluster} />}
        </div>
        {alike.length === 1 && <Resync cluster={name} />}
      </header>
      {needsAttention(cluster) && (
        <div class="halves">
          <div class="story">
            {alike.length > 1 && <ClusterLinks names={names} what={subject} />}
            {problems.map((problem) => (
              <p key={problem} class="problem">
                {problem}
              </p>
            ))}
            {more}
            <p class="muted">{MEANINGS[health]}</p>
            {hidden.length > 0 && (
              <p class="muted">
                Cannot be confirmed: <Names names={hidden} what={`rollouts in ${subject}`} />
              </p>
            )}
          </div>
          <div class="ways-out">
            <p class="label">
              To find the failing hop <span>in the Worker's folder</span>
            </p>
            <Command text={`headroom doctor ${name}`} />
          </div>
        </div>
      )}
    </article>
  )
}

function ClusterFacts({ cluster }: { cluster: Cluster }): VNode {
  const { name, hub, labels, manage, heartbeatAt } = cluster
  const isHub = [...usePage().world.clusters.values()].some((other) => other.hub === name)
  const facts = [
    isHub ? 'Hub' : hub ? `Member of ${hub}` : 'Cluster',
    ...Object.entries(labels).map(([label, value]) => `${label}=${value}`),
    ...(manage.length > 0 ? [`manages ${manage.join(', ')}`] : []),
  ]
  return (
    <p class="facts">
      {facts.map((fact) => (
        <span key={fact}>{fact}</span>
      ))}
      {heartbeatAt !== undefined && (
        <span>
          {heartbeatAt === null ? (
            'no heartbeat yet'
          ) : (
            <>
              heartbeat <Clock at={heartbeatAt} />
            </>
          )}
        </span>
      )}
    </p>
  )
}
