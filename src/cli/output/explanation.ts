/**
 * What `headroom explain` and `headroom plan` print for one rollout: its verdict, the arithmetic of
 * its budget, the members that hold it up, what happens next, and the ways out.
 */
import { describeRemedy, listSome, plural } from '../../budget/index.ts'
import { RETRIED_REASONS } from '../../engine/index.ts'
import type { Stage } from '../../protocol/api.ts'
import { areKnown } from './figures.ts'
import { describeHolders, omitSharedCauses } from './holders.ts'
import { type Listed, needsPerson } from './listed.ts'
import { printable } from './terminal.ts'

const MOST_LINES = 10

/** Those that read the same in several clusters are told once, with the clusters. */
export function explainRollouts(rollouts: Listed[], now: number): string {
  const groups = Map.groupBy(rollouts, (one) => explainRollout({ ...one, cluster: '' }, now))
  return Array.from(groups.values(), (alike) => {
    const cluster = alike.map((one) => one.cluster).join(', ')
    return alike[0] && explainRollout({ ...alike[0], cluster }, now)
  }).join('\n\n')
}

export function explainRollout(rollout: Listed, now: number): string {
  const { cluster, verdict, reason, holders, stages, notes, waysOut, observed } = rollout
  // The summary leaves out the holders and ways out, which get lines of their own below.
  const summary = rollout.summary ?? rollout.message
  const isStock = rollout.controller === 'stock'
  const lines = [
    `${formatTitle(rollout)} in ${cluster}: ${verdict}${reason === verdict ? '' : ` (${reason})`}`,
    omitSharedCauses(summary, holders),
    ...shorten(notes.filter((note) => !summary.includes(note))),
    rollout.revision && describeBudget(rollout),
    stages.length > 0 && `Stages: ${stages.map(formatStage).join(', ')}.`,
    holders.length > 0 && listHolders(rollout, now),
    isStock ? describeStockOutlook(rollout) : describeNextStep(rollout),
    observed && !isStock && `Headroom only observes it, because ${observed}.`,
    waysOut.length > 0 && listWaysOut(rollout),
  ]
  return printable(lines.filter(Boolean).join('\n'))
}

function formatTitle({ kind, namespace, name }: Listed): string {
  return `${kind} ${namespace && namespace !== name ? `${namespace}/` : ''}${name}`
}

function formatStage({ name, state, failed, updated, total }: Stage): string {
  return `${name} ${failed ? 'failed' : state} (${updated}/${total})`
}

/** A sentence that would need an unknown figure is left out. */
function describeBudget(rollout: Listed): string {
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

/** Whatever holds a node that is not cordoned would only hold a drain. */
function listHolders({ holders, reason }: Listed, now: number): string {
  const heading = reason === 'NotCordoned' ? 'A drain would be held by:' : 'Held by:'
  return [heading, ...shorten(describeHolders(holders, now))].join('\n  ')
}

function shorten(lines: string[]): string[] {
  const more = lines.length - MOST_LINES
  return more > 0 ? [...lines.slice(0, MOST_LINES), `and ${more} more`] : lines
}

/** A command stands alone on its line, so that it can be copied. An older Worker gives no `remedies`. */
function listWaysOut({ remedies, waysOut }: Listed): string {
  const lines =
    remedies?.map(({ command, ...remedy }) =>
      command
        ? `${remedy.advice}${remedy.costsAvailability ? ' (costs availability)' : ''}:\n      ${command}`
        : describeRemedy(remedy),
    ) ?? waysOut
  return [lines.length === 1 ? 'Way out:' : 'Ways out:', ...lines].join('\n  - ')
}

function describeNextStep({ moves, holders, verdict, reason, observed }: Listed): string {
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

function describeStockOutlook(rollout: Listed): string | false {
  const { verdict, reason, holders } = rollout
  if (verdict === 'Complete') return reason !== 'NotCordoned' && 'Nothing is left to do.'
  const isStuck = needsPerson(rollout)
  const [soonest] = holders.flatMap(({ until }) => until ?? []).sort()
  if (isStuck && !soonest) return 'Next: nothing, until somebody acts.'
  const when = soonest ? ` Look again at ${soonest}.` : ''
  if (reason === 'Cordoned') return 'Next: a drain goes on, if one is running.'
  return `Next: ${isStuck ? 'it may not recover' : 'Kubernetes goes on'} by itself.${when}`
}
