/** The members that hold a rollout, with each cause told once however many members have it. */
import { listSome } from '../../budget/index.ts'
import type { Listed } from './listed.ts'

type Holder = Listed['holders'][number]

const MOST_NAMES = 50

/** A line for each cause, in the order of the holders. */
export function describeHolders(holders: Holder[], now: number): string[] {
  return groupByCause(holders).map(([cause, alike]) => {
    const [first] = alike
    const names = listSome(alike, ({ member }) => member, ', ', MOST_NAMES)
    const isSame = alike.every(({ reason }) => reason === first?.reason)
    const ends = [...new Set(alike.flatMap(({ until }) => until ?? []))].sort()
    const last = ends.at(-1)
    const end = last
      ? ` until ${last}${ends.length > 1 ? ' at the latest' : ''} (${formatTimeLeft(Date.parse(last) - now)})`
      : ''
    return `${alike.length > 1 ? 'each of ' : ''}${names} ${isSame ? first?.reason : cause}${end}`
  })
}

/** A summary names failed members with their causes in brackets. One that they share has its own line. */
export function omitSharedCauses(summary: string, holders: Holder[]): string {
  const shared = groupByCause(holders).flatMap(([, alike]) => (alike.length > 1 ? alike : []))
  return shared.reduce((text, { member, reason }) => {
    const bracket = reason.indexOf(' (')
    return bracket < 0 ? text : text.replaceAll(member + reason.slice(bracket), () => member)
  }, summary)
}

/** Each cluster has its own pods, whose generated names do not make it another cause. */
function groupByCause(holders: Holder[]): [string, Holder[]][] {
  const mask = ({ reason }: Holder): string =>
    reason.replace(/\b(pod [a-z0-9.-]+-)[bcdfghj-np-tv-xz24-9]{5}\b/g, '$1*')
  return [...Map.groupBy(holders, mask)]
}

function formatTimeLeft(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000))
  if (seconds < 120) return `in ${seconds} s`
  return seconds < 7200
    ? `in ${Math.round(seconds / 60)} min`
    : `in ${Math.round(seconds / 3600)} h`
}
