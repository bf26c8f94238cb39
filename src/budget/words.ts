import type { Holder } from './types.ts'

/** Enough to act on, and short enough for a condition. */
const NAMED = 5

export function listSome<T>(
  items: readonly T[],
  show: (item: T) => string,
  separator = ', ',
): string {
  const named = items.slice(0, NAMED).map(show).join(separator)
  return items.length > NAMED ? `${named}${separator}and ${items.length - NAMED} more` : named
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : noun.endsWith('x') ? 'es' : 's'}`
}

export function describeHolder({ member, reason, until }: Holder): string {
  if (until === undefined) return `${member} ${reason}`
  return `${member} ${reason} until ${new Date(until).toISOString().slice(0, 19)}Z`
}
