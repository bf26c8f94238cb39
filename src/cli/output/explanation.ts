import * as z from 'zod'
import { listSome, plural } from '../../budget/index.ts'
import type { Rollout } from '../../protocol/api.ts'
import { check, formatTable, type Options } from '../command.ts'

export const OUTPUT_OPTION = {
  output: {
    type: 'string',
    short: 'o',
    value: 'json',
    help: 'Print JSON: an array with one entry a rollout',
  },
} as const satisfies Options

export function wantsJson(flags: { output?: string }): boolean {
  return check('--output', z.enum(['json', 'text']).optional(), flags.output) === 'json'
}

/** Messages quote what clusters say, and a control character in one must not reach the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, ' ')
}

const URGENCY: Rollout['verdict'][] = [
  'Failed',
  'Stalled',
  'Waiting',
  'Progressing',
  'Paused',
  'Complete',
]
const BAR = 20
const HOLDERS_SHOWN = 10

function formatTitle({ kind, namespace, name }: Rollout): string {
  return `${kind} ${namespace && namespace !== name ? `${namespace}/` : ''}${name}`
}

/** The stuck ones first. */
export function formatStatusTable(rollouts: Rollout[]): string {
  const rows = rollouts
    .toSorted((a, b) => URGENCY.indexOf(a.verdict) - URGENCY.indexOf(b.verdict))
    .map((rollout) => [
      rollout.cluster,
      rollout.namespace ?? '-',
      `${rollout.kind.toLowerCase()}/${rollout.name}`,
      drawProgress(rollout),
      `${rollout.available} (floor ${rollout.floor})`,
      rollout.observed ? `${rollout.verdict} (observed)` : rollout.verdict,
      rollout.reason === rollout.verdict ? '' : rollout.reason,
    ])
  return printable(
    formatTable([
      ['CLUSTER', 'NAMESPACE', 'ROLLOUT', 'PROGRESS', 'AVAILABLE', 'VERDICT', 'REASON'],
      ...rows,
    ]),
  )
}

/** Solid for members that are available on the new revision, and shaded for those on their way. */
function drawProgress({ tally, target }: Rollout): string {
  const current = tally.filter(({ standing }) => standing === 'current')
  const all = current.reduce((sum, { count }) => sum + count, 0)
  const done = current.find(({ state }) => state === 'available')?.count ?? 0
  const cells = (count: number): number =>
    target === 0 ? 0 : Math.floor((Math.min(count, target) * BAR) / target)
  return `${'█'.repeat(cells(done)).padEnd(cells(all), '▒').padEnd(BAR, '·')} ${done}/${target}`
}

/** The arithmetic, who holds each slot and until when, what happens next, and the way out. */
export function explanation(rollout: Rollout, now: number): string {
  const { cluster, verdict, reason, message, holders, stages, waysOut, observed } = rollout
  const held = holders
    .slice(0, HOLDERS_SHOWN)
    .map(
      ({ member, reason, until }) =>
        `  ${member} ${reason}${until ? ` until ${until} (${relative(Date.parse(until) - now)})` : ''}`,
    )
  if (holders.length > HOLDERS_SHOWN) held.push(`  and ${holders.length - HOLDERS_SHOWN} more`)
  const lines = [
    `${formatTitle(rollout)} in ${cluster}: ${verdict}${reason === verdict ? '' : ` (${reason})`}`,
    // The way out gets a line of its own below.
    waysOut.length > 0 ? message.replace(/ Way out: .*$/s, '') : message,
    rollout.revision && arithmetic(rollout),
    stages.length > 0 &&
      `Stages: ${stages.map(({ name, state, updated, total }) => `${name} ${state} (${updated}/${total})`).join(', ')}.`,
    held.length > 0 && `Held by:\n${held.join('\n')}`,
    whatIsNext(rollout),
    observed && `Headroom only observes it, because ${observed}.`,
    waysOut.length > 0 && `Way out: ${waysOut.join(', or ')}.`,
  ]
  return printable(lines.filter(Boolean).join('\n'))
}

function arithmetic({
  revision,
  target,
  maxUnavailable,
  maxSurge,
  floor,
  ceiling,
  available,
  total,
  room,
}: Rollout): string {
  return [
    `Rolling to ${revision}, with a target of ${target}.`,
    `maxUnavailable is ${maxUnavailable} and the floor ${floor}: with ${available} available, ${room.down} may be taken down.`,
    `maxSurge is ${maxSurge} and the ceiling ${ceiling}: with ${total} in all, ${room.up} may be added.`,
  ].join('\n')
}

function whatIsNext({ moves, holders, verdict, observed }: Rollout): string {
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

function relative(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000))
  if (seconds < 120) return `in ${seconds} s`
  return seconds < 7200
    ? `in ${Math.round(seconds / 60)} min`
    : `in ${Math.round(seconds / 3600)} h`
}

export function printProblems(problems: string[]): void {
  for (const problem of problems) console.error(`headroom: ${printable(problem)}`)
}
