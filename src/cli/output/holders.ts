/** The members that hold a rollout, with each cause told once however many members have it. */
import { groupByCause, listSome } from '../../budget/index.ts'
import type { Listed } from './listed.ts'

type Holder = Listed['holders'][number]

const MOST_NAMES = 50

/** A line for each cause, in the order of the holders. */
export function describeHolders(holders: Holder[], now: number): string[] {
  return groupByCause(holders, ({ reason }) => reason).map(([cause, alike]) => {
    const names = listSome(alike, ({ member }) => member, ', ', MOST_NAMES)
    const ends = [...new Set(alike.flatMap(({ until }) => until ?? []))].sort()
    const last = ends.at(-1)
    const end = last
      ? ` until ${last}${ends.length > 1 ? ' at the latest' : ''} (${formatTimeLeft(Date.parse(last) - now)})`
      : ''
    return `${alike.length > 1 ? 'each of ' : ''}${names} ${cause}${end}`
  })
}

/** A summary names failed members with their causes in brackets. One that they share has its own line. */
export function omitSharedCauses(summary: string, holders: Holder[]): string {
  const shared = groupByCause(holders, ({ reason }) => reason).flatMap(([cause, alike]) =>
    alike.length > 1 ? [cause, ...alike.map(({ reason }) => reason)] : [],
  )
  const brackets = new Set(shared.flatMap((reason) => / \(.*\)$/s.exec(reason) ?? []))
  return [...brackets].reduce((text, bracket) => text.replaceAll(bracket, ''), summary)
}

function formatTimeLeft(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000))
  if (seconds < 120) return `in ${seconds} s`
  return seconds < 7200
    ? `in ${Math.round(seconds / 60)} min`
    : `in ${Math.round(seconds / 3600)} h`
}
