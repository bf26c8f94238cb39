/**
 * What `headroom explain` and `headroom plan` print for one rollout: its verdict, the arithmetic of
 * its budget, the members that hold it up, what happens next, and the ways out.
 */
import { describeRemedy, listSome, plural } from '../../budget/index.ts'
import { RETRIED_REASONS } from '../../engine/index.ts'
import type { Rollout, Stage } from '../../protocol/api.ts'
import { areKnown } from './figures.ts'
import { printable } from './terminal.ts'

const MOST_LINES = 10

export function explainRollout(rollout: Rollout, now: number): string {
  const { cluster, verdict, reason, holders, stages, notes, waysOut, observed } = rollout
  // The summary leaves out the holders and ways out, which get lines of their own below.
  const summary = rollout.summary ?? rollout.message
  const lines = [
    `${formatTitle(rollout)} in ${cluster}: ${verdict}${reason === verdict ? '' : ` (${reason})`}`,
    summary,
    ...shorten(notes.filter((note) => !summary.includes(note))),
    rollout.revision && describeBudget(rollout),
    stages.length > 0 && `Stages: ${stages.map(formatStage).join(', ')}.`,
    holders.length > 0 && listHolders(rollout, now),
    describeNextStep(rollout),
    observed && `Headroom only observes it, because ${observed}.`,
    waysOut.length > 0 && listWaysOut(rollout),
  ]
  return printable(lines.filter(Boolean).join('\n'))
}

function formatTitle({ kind, namespace, name }: Rollout): string {
  return `${kind} ${namespace && namespace !== name ? `${namespace}/` : ''}${name}`
}

function formatStage({ name, state, failed, updated, total }: Stage): string {
  return `${name} ${failed ? 'failed' : state} (${updated}/${total})`
}

/** A sentence that would need an unknown figure is left out. */
function describeBudget(rollout: Rollout): string {
  const { revision, target, maxUnavailable, maxSurge, floor, ceiling, available, total, room } =
    rollout
  const sentences = [
    `Rolling to ${revision}${areKnown(rollout, 'target') ? `, with a target of ${target}` : ''}.`,
    areKnown(rollout, 'maxUnavailable', 'floor', 'available', 'room') &&
      `maxUnavailable is ${maxUnavailable} and the floor ${floor}: with ${available} available, ${room.down} may be taken down.`,
    areKnown(rollout, 'maxSurge', 'ceiling', 'total', 'room') &&
      `maxSurge is ${maxSurge} and the ceiling ${ceiling}: with ${total} in all, ${room.up} may be added.`,
  ]
  return sentences.filter(Boolean).join('\n')
}

function listHolders({ holders }: Rollout, now: number): string {
  const lines = holders.map(({ member, reason, until }) => {
    const end = until ? ` until ${until} (${formatTimeLeft(Date.parse(until) - now)})` : ''
    return `${member} ${reason}${end}`
  })
  return ['Held by:', ...shorten(lines)].join('\n  ')
}

function shorten(lines: string[]): string[] {
  const more = lines.length - MOST_LINES
  return more > 0 ? [...lines.slice(0, MOST_LINES), `and ${more} more`] : lines
}

/** A command stands alone on its line, so that it can be copied. An older Worker gives no `remedies`. */
function listWaysOut({ remedies, waysOut }: Rollout): string {
  const lines =
    remedies?.map(({ command, ...remedy }) =>
      command
        ? `${remedy.advice}${remedy.costsAvailability ? ' (costs availability)' : ''}:\n      ${command}`
        : describeRemedy(remedy),
    ) ?? waysOut
  return [lines.length === 1 ? 'Way out:' : 'Ways out:', ...lines].join('\n  - ')
}

function describeNextStep({ moves, holders, verdict, reason, observed }: Rollout): string {
  if (moves.length > 0) {
    const listed = listSome(moves, ({ action, member }) => `${action} ${member}`)
    return observed
      ? `The budget allows ${plural(moves.length, 'move')} that nobody is making: ${listed}.`
      : `Next: ${listed}.`
  }
  const isRetried = RETRIED_REASONS.includes(reason) || reason === 'ObjectsLeft'
  if (verdict === 'Complete' && !isRetried) return 'Nothing is left to do.'
  const [soonest] = holders.flatMap(({ until }) => until ?? []).sort()
  if (soonest) return `Next: nothing until one of these changes, at ${soonest} at the latest.`
  return !observed && isRetried
    ? 'Next: Headroom tries again by itself.'
    : 'Next: nothing, until somebody acts.'
}

function formatTimeLeft(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000))
  if (seconds < 120) return `in ${seconds} s`
  return seconds < 7200
    ? `in ${Math.round(seconds / 60)} min`
    : `in ${Math.round(seconds / 3600)} h`
}
