/** A rollout in brief, with its namesakes in other clusters that are in the same state for the same cause. */
import type { VNode } from 'preact'
import { linkTo } from '../live/address.ts'
import { plural, type Some, shortenRevision, spellOut } from '../model/words.ts'
import type { Entry } from '../model/world.ts'
import { Resync } from './actions.tsx'
import { Gauge, Stages } from './figures.tsx'
import { Badge, Clock, ClusterLink, Names, RolloutName } from './parts.tsx'
import { Story } from './story.tsx'

export function RolloutCard({ alike }: { alike: Some<Entry> }): VNode {
  const [entry] = alike
  const { rollout, path, tone } = entry
  const isOneName = alike.every((other) => other.rollout.name === rollout.name)
  const places = alike.map(({ path, rollout: { cluster, name } }) => (
    <a key={path} href={linkTo(path)}>
      {isOneName ? cluster : `${name} in ${cluster}`}
    </a>
  ))
  return (
    <article class={`card rollout ${tone}`}>
      <header>
        <div class="title">
          <h3>
            <a href={linkTo(path)}>
              <RolloutName rollout={rollout} />
            </a>
          </h3>
          <Badge {...entry} />
          <Facts entry={entry} />
        </div>
        <Resync cluster={rollout.cluster} rollout={rollout} />
      </header>
      {alike.length > 1 && (
        <p class="places">
          <b>
            The same{' '}
            {isOneName ? `in ${plural(alike.length, 'cluster')}` : `for ${alike.length} rollouts`}:
          </b>{' '}
          <Names names={places} what={`rollouts like ${rollout.name} in ${rollout.cluster}`} />
        </p>
      )}
      <div class="halves">
        <Story entry={entry} isBrief />
        <div>{rollout.stages.length > 0 ? <Stages entry={entry} /> : <Gauge entry={entry} />}</div>
      </div>
    </article>
  )
}

export function Facts({ entry: { rollout, label, lastSeenAt } }: { entry: Entry }): VNode {
  const { kind, cluster, name, revision, reason, history } = rollout
  const message = history?.find((release) => release.revision === revision)?.message
  const isReasonTold = label.endsWith(spellOut(reason)) || reason === 'AwaitingApproval'
  return (
    <p class="facts">
      {lastSeenAt !== undefined && (
        <span class="last-seen">
          Last seen <Clock at={lastSeenAt} />
        </span>
      )}
      {!isReasonTold && <span>{spellOut(reason)}</span>}
      <span>
        {kind} in <ClusterLink name={cluster} />
      </span>
      {revision && (
        <span>
          <code>{shortenRevision(revision, name)}</code> {message}
        </span>
      )}
    </p>
  )
}
