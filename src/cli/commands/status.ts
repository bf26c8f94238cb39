/** `headroom status`: lists rollouts once, keeps the list up to date, or waits for them to finish. */
import { setTimeout as sleep } from 'node:timers/promises'
import { isStuck, RETRIED_REASONS } from '../../engine/index.ts'
import { defineCommand } from '../command.ts'
import { openNamedReader } from '../connect/named-rollout.ts'
import { readPlacements } from '../connect/placed.ts'
import { READER_OPTIONS } from '../connect/rollout-reader.ts'
import { explainRollouts } from '../output/explanation.ts'
import { OUTPUT_OPTION, wantsJson } from '../output/format.ts'
import { type Listing, needsPerson } from '../output/listed.ts'
import { formatPlacements } from '../output/placements.ts'
import { formatStatusTable, formatStuckTable } from '../output/status-table.ts'
import { printProblems } from '../output/terminal.ts'
import { EXIT, parseDuration } from '../waiting.ts'

const REFRESH = 1000
const CLEAR_SCREEN = '\x1b[H\x1b[2J'

export const status = defineCommand({
  summary: 'List rollouts, the stuck ones first',
  argument: '[KIND/NAME]',
  options: {
    ...READER_OPTIONS,
    ...OUTPUT_OPTION,
    stock: {
      type: 'boolean',
      help: 'List the stuck Deployments, StatefulSets, DaemonSets, Jobs, disruption budgets and nodes instead',
    },
    watch: { type: 'boolean', short: 'w', help: 'Keep the list up to date' },
    wait: {
      type: 'boolean',
      help: 'Exit 0 once all are complete, 1 if one has stalled or failed, 3 on timeout',
    },
    timeout: {
      type: 'string',
      value: 'DURATION',
      help: 'With --wait: such as 90s or 10m. Default: none',
    },
  },
  examples: [
    'headroom status --watch',
    'headroom status --stock -n shop',
    'headroom status cloneset/web -n shop --wait --timeout 10m',
  ],
  async run(flags, target) {
    const isJson = wantsJson(flags)
    const deadline = Date.now() + parseDuration(flags.timeout)
    const read = await openNamedReader(flags, target)
    let shown = ''
    const isOverview = target === undefined && !flags.stock && !isJson
    const show = async (listing: Listing): Promise<void> => {
      const { problems } = listing
      const placements = isOverview ? await readPlacements(flags, listing) : []
      const onlyStuck = flags.stock && target === undefined
      const text = [
        (listing.rollouts.length > 0 || placements.length === 0) &&
          format(listing, { isJson, onlyStuck }),
        placements.length > 0 && formatPlacements(placements),
      ]
        .filter(Boolean)
        .join('\n\n')
      if (text + problems === shown) return
      shown = text + problems
      console.log(flags.watch && process.stdout.isTTY && !isJson ? CLEAR_SCREEN + text : text)
      printProblems(problems)
    }

    // Each ledger is computed from the spec as it is now, so an earlier generation's success never counts.
    for (;;) {
      const report = await read()
      const isOnce = !flags.wait && !flags.watch
      const code = isOnce
        ? Number(report.problems.length > 0)
        : chooseExitCode(report, flags.wait, Date.now() >= deadline)
      if (code !== undefined || flags.watch) await show(report)
      if (code === undefined) await sleep(REFRESH)
      else {
        const unfinished = isOnce
          ? []
          : report.rollouts.filter(({ verdict }) => verdict !== 'Complete')
        if (unfinished.length > 0) console.error(`\n${explainRollouts(unfinished, Date.now())}`)
        return code
      }
    }
  },
})

function format(
  { rollouts: all, problems }: Listing,
  { isJson, onlyStuck }: { isJson: boolean; onlyStuck?: boolean },
): string {
  const rollouts = onlyStuck ? all.filter(needsPerson) : all
  if (isJson) return JSON.stringify(rollouts, null, 2)
  if (!onlyStuck) return rollouts.length > 0 ? formatStatusTable(rollouts) : 'No rollouts.'
  if (rollouts.length > 0) return formatStuckTable(rollouts)
  return problems.length > 0 ? 'Not known: not everything could be read.' : 'Nothing is stuck.'
}

/** For `--wait` and `--watch`. Undefined means that the command should go on. */
function chooseExitCode(
  { rollouts, problems }: Listing,
  wait: boolean | undefined,
  isLate: boolean,
): number | undefined {
  if (!wait) return isLate ? EXIT.complete : undefined
  if (rollouts.some((rollout) => isStuck(rollout) && !RETRIED_REASONS.includes(rollout.reason)))
    return EXIT.stuck
  if (problems.length === 0 && rollouts.every(({ verdict }) => verdict === 'Complete'))
    return EXIT.complete
  return isLate ? EXIT.timedOut : undefined
}
