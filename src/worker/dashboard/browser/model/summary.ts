/** The counts in the page's header and title. They are of everything, whatever the filter. */
import { needsAttention, TONES, type Tone } from './condition.ts'
import { group, plural } from './words.ts'
import type { World } from './world.ts'

export interface Count {
  tone: Tone
  text: string
  /** The filter that shows what is counted. */
  query: string
}

const ROLLOUTS: Partial<Record<Tone, string>> = {
  warning: 'with a warning',
  approval: 'to approve',
}

export function summarize({ fault, entries, clusters }: World): Count[] {
  if (fault) return [{ tone: 'stuck', text: 'No contact with the Worker', query: '' }]
  const troubled = group([...clusters.values()].filter(needsAttention), ({ health }) => health).map(
    ([{ tone, label, health }, ...others]) => ({
      tone,
      text: `${plural(others.length + 1, 'cluster')} ${label[0]?.toLowerCase()}${label.slice(1)}`,
      query: health,
    }),
  )
  const counts = TONES.flatMap((tone) => {
    const count = entries.filter((entry) => entry.tone === tone).length
    return count > 0 ? { tone, text: `${count} ${ROLLOUTS[tone] ?? tone}`, query: tone } : []
  })
  return [
    ...counts.filter(needsAttention),
    ...troubled,
    ...counts.filter((one) => !needsAttention(one)),
  ]
}

/** As in "(1 stuck, 2 clusters unreachable) web · Headroom", for a tab that is not in front. */
export function formatTitle(world: World, subject?: string): string {
  const alerts = summarize(world)
    .filter(needsAttention)
    .map(({ text }) => text)
  return `${alerts.length > 0 ? `(${alerts.join(', ')}) ` : ''}${subject ? `${subject} · ` : ''}Headroom`
}
