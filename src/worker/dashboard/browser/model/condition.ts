/** The one scale on which the page ranks, colours, counts and filters everything that it shows. */

/** The most pressing first. */
export const TONES = [
  'stuck',
  'unknown',
  'warning',
  'approval',
  'moving',
  'waiting',
  'paused',
  'outdated',
  'complete',
] as const
export type Tone = (typeof TONES)[number]

export interface Condition {
  tone: Tone
  /** A word or two, so that nothing is told by colour alone. */
  label: string
}

export function rank({ tone }: { tone: Tone }): number {
  return TONES.indexOf(tone)
}

export function needsAttention(condition: { tone: Tone }): boolean {
  return rank(condition) <= rank({ tone: 'approval' })
}

export function findWorst<T extends { tone: Tone }>(conditions: T[]): T | undefined {
  return conditions.reduce<T | undefined>(
    (worst, one) => (worst && rank(worst) <= rank(one) ? worst : one),
    undefined,
  )
}

/** What was last seen, and cannot be confirmed. Trouble stays trouble, and the rest becomes unknown. */
export function asLastSeen({ tone, label }: Condition): Condition {
  return { tone: tone === 'stuck' ? tone : 'unknown', label: `Last seen: ${label}` }
}
