/** Turns a ledger's causes and remedies into sentences. Nothing ever reads these back. */
import type { BudgetCause, Holder, NamedMember, Remedy } from './types.ts'

/** Enough names to act on, and few enough for a condition's message. */
const NAMED = 5

/** The first few items, and how many more there are. */
export function listSome<T>(
  items: readonly T[],
  show: (item: T) => string,
  separator = ', ',
  most = NAMED,
): string {
  const named = items.slice(0, most).map(show).join(separator)
  return items.length > most ? `${named}${separator}and ${items.length - most} more` : named
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : noun.endsWith('x') ? 'es' : 's'}`
}

export function describeHolder({ member, reason, until }: Holder): string {
  if (until === undefined) return `${member} ${reason}`
  return `${member} ${reason} until ${new Date(until).toISOString().slice(0, 19)}Z`
}

export function describeMember({ id, detail }: NamedMember): string {
  return detail ? `${id} (${detail})` : id
}

/** Items by their cause. Each cluster has its own pods, whose generated names do not make it another cause. */
export function groupByCause<T>(items: readonly T[], tell: (item: T) => string): [string, T[]][] {
  const mask = (item: T): string =>
    tell(item).replace(/\b(pod [a-z0-9.-]+-)[bcdfghj-np-tv-xz24-9]{5}\b/g, '$1*')
  return Array.from(Map.groupBy(items, mask), ([masked, alike]) => {
    const [only, ...others] = new Set(alike.map(tell))
    return [only === undefined || others.length > 0 ? masked : only, alike]
  })
}

/** Each cause once, after the members that have it: "eu, us (no ready pod); ap (refused)". */
export function listMembers(members: readonly NamedMember[]): string {
  return listSome(
    groupByCause(members, ({ detail = '' }) => detail),
    ([detail, alike]) => describeMember({ id: listSome(alike, ({ id }) => id), detail }),
    '; ',
  )
}

export function describeBudgetCause(cause: BudgetCause): string {
  switch (cause.type) {
    case 'Progress': {
      const { updated, target, noun, outcome, available, floor, ceiling } = cause
      return `${updated} of ${plural(target, noun)} ${outcome}, ${available} available (floor ${floor}, ceiling ${ceiling}).`
    }
    case 'Holders':
      return `${listSome(cause.holders, describeHolder, '; ')}.`
    case 'Paused':
      return 'Paused.'
    case 'CreateRefused':
      return `Creating a ${cause.noun} was refused: ${cause.error}.`
    case 'MovesHeld':
      return `Every move is held: ${cause.error}.`
    case 'TooManyFailures':
      return `Stopped: ${cause.failed.length} failed and maxFailures is ${cause.maxFailures}: ${listSome(cause.failed, describeMember)}.`
    case 'WrittenOff':
      return `${cause.isInTheWay ? 'Written off, but still in the way' : 'Failed and written off'}: ${listMembers(cause.failed)}.`
    case 'OutdatedKept': {
      const kept = plural(cause.count, `outdated ${cause.noun}`)
      return cause.by === 'partition'
        ? `The partition keeps ${kept}.`
        : `Left until deleted by hand: ${kept}.`
    }
    case 'TooFewCandidates':
      return `The target needs ${plural(cause.missing, `more ${cause.noun}`)} than there are.`
    case 'NoRoomToStart':
      return `No ${cause.noun} may be started.`
    case 'NoRoom':
      return cause.canSurge
        ? 'Floor and ceiling leave no room.'
        : `The floor leaves no room, and no extra ${cause.noun} can be added to make any.`
    case 'ZeroCountsAsOne':
      return `${cause.askedForSurge ? `No ${cause.noun} can be added, so ` : ''}maxSurge is 0; maxUnavailable is 0 too, and counts as 1 so that there is room to move.`
    case 'Abandoned':
      return `Abandoned while still being deleted: ${listSome(cause.members, String)}.`
  }
}

/** As in "approve it (run: headroom approve web)" or "raise maxSurge (spec.strategy.maxSurge)". */
export function describeRemedy({ advice, field, command, costsAvailability }: Remedy): string {
  const how = command ? `run: ${command}` : field
  const remarks = [how, how && costsAvailability && 'costs availability'].filter(Boolean)
  return remarks.length > 0 ? `${advice} (${remarks.join('; ')})` : advice
}

/** A whole message: what is the case, and then what to do about it. */
export function composeMessage(sentences: readonly string[], waysOut: readonly string[]): string {
  const closing = waysOut.length > 0 ? [`Way out: ${waysOut.join(', or ')}.`] : []
  return [...sentences, ...closing].join(' ')
}
