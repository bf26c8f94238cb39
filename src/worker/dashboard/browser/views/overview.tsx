/** The first page, and a cluster's own: what needs attention, what is under way, and then everything. */
import type { VNode } from 'preact'
import { groupEntries, groupTroubledClusters, hasOwnTrouble } from '../model/attention.ts'
import { needsAttention, rank } from '../model/condition.ts'
import { type Selection, select } from '../model/filter.ts'
import { plural } from '../model/words.ts'
import type { World } from '../model/world.ts'
import { ClusterCard } from './cluster-card.tsx'
import { Grid } from './grid.tsx'
import { usePage } from './page.ts'
import { Section, useFirst } from './parts.tsx'
import { RolloutCard } from './rollout-card.tsx'

export function Overview(): VNode {
  const { world, address } = usePage()
  const shown = address.cluster === undefined ? undefined : world.clusters.get(address.cluster)
  const selection = select(world, address.query, shown ? [shown.name] : address.chosen)
  // A card tells of the whole rollout, whichever of its cells the filter has kept.
  const paths = new Set(selection.entries.map(({ path }) => path))
  const entries = world.entries.filter(({ path }) => paths.has(path))
  // A hub's trouble bears on every cluster of its fleet.
  const hubs = new Set([...selection.clusters, ...(shown ? [shown] : [])].map(({ hub }) => hub))
  const selected = new Set(selection.clusters)
  const clusters = [...world.clusters.values()].filter(
    (one) => !world.fault && one !== shown && (selected.has(one) || hubs.has(one.name)),
  )

  const troubled = [
    ...groupEntries(entries.filter((entry) => hasOwnTrouble(entry, world))).map((alike) => ({
      tone: alike[0].tone,
      card: <RolloutCard key={alike[0].path} alike={alike} />,
    })),
    ...groupTroubledClusters(clusters).map((alike) => ({
      tone: alike[0].tone,
      card: <ClusterCard key={alike[0].name} alike={alike} />,
    })),
  ].sort((a, b) => rank(a) - rank(b))
  const underWay = groupEntries(
    entries.filter((one) => !needsAttention(one) && one.tone !== 'complete'),
  )

  return (
    <>
      <h1 class="unseen">{shown ? `Cluster ${shown.name}` : 'All rollouts'}</h1>
      {shown && (
        <Section title="Cluster">
          <ClusterCard key={shown.name} alike={[shown]} />
        </Section>
      )}
      <Cards title="Needs attention" most={20} cards={troubled.map(({ card }) => card)} />
      {troubled.length + underWay.length === 0 && !address.query && isAllWell(world, selection) && (
        <p class="banner mark complete">
          Nothing needs attention in {shown?.name ?? plural(selection.clusters.length, 'cluster')}.
        </p>
      )}
      <Cards
        title="Under way"
        most={4}
        cards={underWay.map((alike) => <RolloutCard key={alike[0].path} alike={alike} />)}
      />
      {selection.clusters.length > 0 && <Grid selection={selection} />}
      {selection.entries.length === 0 && world.configured !== undefined && (
        <p class="empty">{explainEmptiness(world, address.query)}</p>
      )}
    </>
  )
}

function Cards({
  title,
  most,
  cards,
}: {
  title: string
  most: number
  cards: VNode[]
}): VNode | null {
  const [first, more] = useFirst(cards, most, title.toLowerCase(), 20)
  if (cards.length === 0) return null
  return (
    <Section title={title}>
      {first}
      {more}
    </Section>
  )
}

function isAllWell(world: World, { clusters, entries }: Selection): boolean {
  const hubs = clusters.flatMap(({ hub }) => world.clusters.get(hub ?? '') ?? [])
  const areRead = [...clusters, ...hubs].every(({ health }) => health === 'ok')
  return clusters.length > 0 && areRead && !entries.some(needsAttention)
}

function explainEmptiness({ clusters }: World, query: string): string {
  const unread = [...clusters.values()].filter(
    ({ health }) => health !== 'ok' && health !== 'silent',
  )
  if (clusters.size === 0) return "The Worker's configuration lists no cluster."
  const found = query ? `No rollout matches “${query}”` : 'No rollout has been found'
  return unread.length === 0
    ? `${found}.`
    : `${found}, but there may be some in the ${plural(unread.length, 'cluster')} not read in full.`
}
