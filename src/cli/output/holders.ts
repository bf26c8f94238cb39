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
  let text = summary
  for (const [cause, alike] of groupByCause(holders, ({ reason }) => reason)) {
    if (alike.length === 1) continue
    // A list of names ends with one of them, or with "and 25 more".
    const mentions = [...alike, { member: 'more', reason: cause }].flatMap(({ member, reason }) =>
      [reason, cause].map((told) => ({ member, bracket: / \(.*\)$/s.exec(told)?.[0] ?? '' })),
    )
    for (const { member, bracket } of mentions)
      text = text.replaceAll(member + bracket, () => member)
  }
  return text
}

function formatTimeLeft(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000))
  if (seconds < 120) return `in ${seconds} s`
  return seconds < 7200
    ? `in ${Math.round(seconds / 60)} min`
    : `in ${Math.round(seconds / 3600)} h`
}
