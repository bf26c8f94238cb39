/** All about one rollout. Its address is a link that can be shared. */
import type { VNode } from 'preact'
import { linkTo } from '../live/address.ts'
import { needsAttention } from '../model/condition.ts'
import type { Entry } from '../model/world.ts'
import { CopyButton, Resync } from './actions.tsx'
import { ClusterCard } from './cluster-card.tsx'
import { PendingChanges } from './diff.tsx'
import { Gauge, Stages } from './figures.tsx'
import { FleetClusters, Freezes, History } from './fleet.tsx'
import { usePage } from './page.ts'
import { Badge, RolloutName, Section } from './parts.tsx'
import { Facts } from './rollout-card.tsx'
import { Story } from './story.tsx'

export function RolloutPage({ entry }: { entry?: Entry }): VNode {
  const { world, address } = usePage()
  const cluster = world.clusters.get(address.cluster ?? '')
  const trouble = cluster && needsAttention(cluster) && !world.fault && (
    <Section title="Its cluster">
      <ClusterCard alike={[cluster]} />
    </Section>
  )
  const back = (
    <a class="back" href={linkTo('/')}>
      ‹ All rollouts
    </a>
  )
  if (!entry) {
    const isMissing = cluster?.health === 'ok' || cluster?.health === 'silent'
    const isReading = !world.fault && !trouble && !isMissing
    return (
      <>
        {back}
        <h1>
          {isMissing
            ? 'There is no such rollout'
            : isReading
              ? 'Reading…'
              : 'This rollout cannot be read'}
        </h1>
        {isMissing && (
          <p class="muted">
            {cluster.name} has no <code>{address.rollout}</code>. It may have been deleted.
          </p>
        )}
        {trouble}
      </>
    )
  }

  const { rollout, tone, path } = entry
  const { stages, approvals = [], freezes = [], history = [] } = rollout
  return (
    <>
      {back}
      <header class="masthead">
        <div class="title">
          <h1>
            <RolloutName rollout={rollout} />
          </h1>
          <Badge {...entry} />
          <Facts entry={entry} />
        </div>
        <CopyButton label="Copy link" text={location.origin + path} />
        <Resync cluster={rollout.cluster} rollout={rollout} />
      </header>
      {trouble}
      <Section title="Status">
        <div class={`card rollout ${tone}`}>
          {stages.length > 0 && <Stages entry={entry} />}
          <div class="halves">
            <Story entry={entry} />
            <Gauge entry={entry} />
          </div>
        </div>
      </Section>
      {freezes.length > 0 && <Freezes freezes={freezes} />}
      {approvals.map((approval) => (
        <PendingChanges key={approval.message} rollout={rollout} approval={approval} />
      ))}
      {rollout.clusters && <FleetClusters entry={entry} />}
      {history.length > 0 && <History history={history} rollout={rollout.name} />}
    </>
  )
}
