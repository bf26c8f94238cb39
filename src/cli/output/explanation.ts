/**
 * What `headroom explain` and `headroom plan` print for one rollout: its verdict, the arithmetic of
 * its budget, the members that hold it up, what happens next, and the ways out.
 */
import { listSome, plural } from '../../budget/index.ts'
import type { Rollout } from '../../protocol/api.ts'
import { areKnown } from './figures.ts'
import { printable } from './terminal.ts'

const HOLDERS_SHOWN = 10

export function explainRollout(rollout: Rollout, now: number): string {
  const { cluster, verdict, reason, holders, stages, waysOut, observed } = rollout
  const lines = [
    `${formatTitle(rollout)} in ${cluster}: ${verdict}${reason === verdict ? '' : ` (${reason})`}`,
    // The summary leaves out the holders and ways out, which get lines of their own below.
    rollout.summary ?? rollout.message,
    rollout.revision && describeBudget(rollout),
    stages.length > 0 &&
      `Stages: ${stages.map(({ name, state, updated, total }) => `${name} ${state} (${updated}/${total})`).join(', ')}.`,
    holders.length > 0 && listHolders(rollout, now),
    describeNextStep(rollout),
    observed && `Headroom only observes it, because ${observed}.`,
    waysOut.length > 0 && `Way out: ${waysOut.join(', or ')}.`,
  ]
  return printable(lines.filter(Boolean).join('\n'))
}

function formatTitle({ kind, namespace, name }: Rollout): string {
  return `${kind} ${namespace && namespace !== name ? `${namespace}/` : ''}${name}`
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
  const lines = holders.slice(0, HOLDERS_SHOWN).map(({ member, reason, until }) => {
    const end = until ? ` until ${until} (${formatTimeLeft(Date.parse(until) - now)})` : ''
    return `${member} ${reason}${end}`
  })
  if (holders.length > HOLDERS_SHOWN) lines.push(`and ${holders.length - HOLDERS_SHOWN} more`)
  return ['Held by:', ...lines].join('\n  ')
}

function describeNextStep({ moves, holders, verdict, observed }: Rollout): string {
  if (moves.length > 0) {
    const listed = listSome(moves, ({ action, member }) => `${action} ${member}`)
    return observed
      ? `The budget allows ${plural(moves.length, 'move')} that nobody is making: ${listed}.`
      : `Next: ${listed}.`
  }
  if (verdict === 'Complete') return 'Nothing is left to do.'
  const [soonest] = holders.flatMap(({ until }) => until ?? []).sort()
  return soonest
    ? `Next: nothing until one of these changes, at ${soonest} at the latest.`
    : 'Next: nothing, until somebody acts.'
}

function formatTimeLeft(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000))
  if (seconds < 120) return `in ${seconds} s`
  return seconds < 7200
    ? `in ${Math.round(seconds / 60)} min`
    : `in ${Math.round(seconds / 3600)} h`
}
