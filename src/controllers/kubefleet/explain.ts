import { bareLedger, type Ledger, listSome, plural } from '../../budget/index.ts'
import { timestamp } from '../../kube/object.ts'
import type { Placement } from './read.ts'
import type { Roster } from './roster.ts'
import type { Obstacle, Settings } from './settings.ts'

/** How long KubeFleet is given to get from one of its writes to the next. */
const GRACE = 30_000

/** The ledger of a placement that an obstacle has held up from `since` on. */
export function halted(obstacle: Obstacle, since: number, now: number): Ledger {
  const { reason, message, wayOut, mayPass } = obstacle
  const until = since + GRACE
  if (mayPass && now < until) {
    const text = `${message}. Waiting for KubeFleet until ${timestamp(until)}. Way out: ${wayOut}.`
    return { ...bareLedger('Waiting', reason, text), waysOut: [wayOut], nextDeadline: until }
  }
  const text = `${message}. The bindings are left as they are. Way out: ${wayOut}.`
  return { ...bareLedger('Stalled', reason, text), waysOut: [wayOut] }
}

/** Adds to a ledger what the budget cannot know: the snapshot, and what KubeFleet itself is doing. */
export function explain(
  decided: Ledger,
  placement: Placement,
  { wanted }: Settings,
  roster: Roster,
): Ledger {
  const ledger = withBlockedSpares(decided, roster)
  const notes = placement.offLimits ? upstreamNotes(ledger, roster) : []
  if (wanted !== undefined && wanted < roster.target) {
    const surplus = plural(roster.target - wanted, 'cluster')
    notes.push(`The policy asks for ${wanted}, and the scheduler has yet to drop ${surplus}.`)
  }
  return {
    ...ledger,
    notes: [...ledger.notes, ...notes],
    message: [`Snapshot ${ledger.revision}:`, ledger.message, ...notes].join(' '),
  }
}

/** A cluster that fell out of the target with its old binding is still waiting for its new one. */
function withBlockedSpares(ledger: Ledger, { spares }: Roster): Ledger {
  const blocked = spares.flatMap(({ id, gate }) => (gate ? { id, gate } : []))
  if (ledger.verdict !== 'Complete' || !blocked[0]) return ledger
  const waysOut = blocked.slice(0, 3).flatMap(({ gate }) => gate.wayOut ?? [])
  const who = listSome(blocked, ({ id, gate }) => `${id} ${gate.message}`, '; ')
  return {
    ...ledger,
    verdict: 'Stalled',
    reason: blocked[0].gate.reason,
    message: `${ledger.message} ${who}. Way out: ${waysOut.join(', or ')}.`,
    holders: blocked.map(({ id, gate }) => ({ member: id, state: 'absent', reason: gate.message })),
    waysOut,
  }
}

/** Where KubeFleet, which is the one rolling this placement, waits although Headroom would not. */
function upstreamNotes({ verdict, abandoned, notes }: Ledger, { spares }: Roster): string[] {
  if (verdict === 'Complete') return []
  return [
    notes.length > 0 && 'KubeFleet makes no such room, and waits.',
    abandoned.length > 0 && 'KubeFleet has no deletion timeout, and still counts those bindings.',
    spares.some(({ gate }) => gate) && 'KubeFleet holds the whole placement for a blocked cluster.',
  ].filter((note) => note !== false)
}
