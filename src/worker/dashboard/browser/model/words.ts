/** Small pieces of wording, and the grouping of things that have one cause. */

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}

/** "StageSoaking" becomes "Stage soaking". */
export function spellOut(reason: string): string {
  return reason.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)
}

/** A revision is its rollout's name and a hash. Beside that name, the hash is enough. */
export function shortenRevision(revision: string, rollout: string): string {
  return revision.startsWith(`${rollout}-`) ? revision.slice(rollout.length + 1) : revision
}

/** The two largest units, as in "4m 10s". */
export function formatDuration(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000))
  const parts = [
    { count: seconds / 86_400, unit: 'd' },
    { count: (seconds / 3600) % 24, unit: 'h' },
    { count: (seconds / 60) % 60, unit: 'm' },
    { count: seconds % 60, unit: 's' },
  ]
  const first = parts.findIndex(({ count, unit }) => count >= 1 || unit === 's')
  return parts
    .slice(first, first + 2)
    .map(({ count, unit }) => `${Math.floor(count)}${unit}`)
    .join(' ')
}

/** Addresses, ports, times, and the random endings that Kubernetes gives to names. */
const INCIDENTAL =
  /\d+(?:\.\d+){3}|:\d{2,5}\b|\d{4}-\d\d-\d\dT\S+|(?:-[bcdfghj-np-tv-xz24-9]{5,10})+\b/g

/** A message less what differs between two places that have the same trouble, such as their names. */
export function maskIncidentals(message: string, ...names: (string | null)[]): string {
  return message
    .replace(/[\w-]+/g, (word) => (names.includes(word) ? '*' : word))
    .replace(INCIDENTAL, '*')
}

export type Some<T> = [T, ...T[]]

/** Items with the same key, in the order in which the keys first appear. */
export function group<T>(items: readonly T[], key: (item: T) => unknown): Some<T>[] {
  return [...Map.groupBy(items, (item) => JSON.stringify(key(item))).values()] as Some<T>[]
}

export function compareNames(a: string, b: string): number {
  return a < b ? -1 : Number(a > b)
}
