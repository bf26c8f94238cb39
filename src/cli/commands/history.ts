/** `headroom history`: the releases of a FleetRollout or a CloneSet, newest first. */
import type { HistoryEntry } from '../../protocol/history.ts'
import { defineCommand, type FlagValues } from '../command.ts'
import { openHub, readRollout } from '../connect/fleet-rollout.ts'
import { readCloneSetHistory } from '../connect/read-cloneset.ts'
import { findNamedCloneSet, PLACE_OPTIONS } from '../named-release.ts'
import { OUTPUT_OPTION, wantsJson } from '../output/format.ts'
import { alignColumns } from '../output/status-table.ts'
import { printable } from '../output/terminal.ts'
import { readFleetHistory } from '../release/history.ts'
import { parseRolloutName } from '../rollout-name.ts'

export const history = defineCommand({
  summary: 'List the last ten releases of a FleetRollout or a CloneSet, and how each ended',
  argument: '<[KIND/]NAME>',
  options: {
    ...PLACE_OPTIONS,
    output: { ...OUTPUT_OPTION.output, help: 'Print JSON: an array of releases, newest first' },
  },
  examples: ['headroom history web --context hub', 'headroom history cloneset/web -n shop -o json'],
  async run(flags, target = '') {
    const isJson = wantsJson(flags)
    const entries = await readEntries(target, flags)
    console.log(isJson ? JSON.stringify(entries.map(toJson), null, 2) : formatHistory(entries))
    return 0
  },
})

async function readEntries(
  target: string,
  flags: FlagValues<typeof PLACE_OPTIONS>,
): Promise<HistoryEntry[]> {
  const set = findNamedCloneSet(target, flags)
  if (set) return readCloneSetHistory(set.connection, set.namespace, set.name)
  const name = parseRolloutName(target)
  const hub = openHub(flags)
  return readFleetHistory(await readRollout(hub, name), hub.client)
}

/** The five fields that scripts rely on are always there. */
function toJson({ revision, message, startedAt, endedAt, ...rest }: HistoryEntry): object {
  return { revision, message: message ?? null, startedAt, endedAt: endedAt ?? null, ...rest }
}

function formatHistory(entries: HistoryEntry[]): string {
  if (entries.length === 0) return 'No release has been recorded yet.'
  const oneLine = (text = ''): string => printable(text).replaceAll('\n', ' ')
  const [headings, ...rows] = alignColumns([
    ['REVISION', 'STARTED', 'ENDED', 'OUTCOME', 'MESSAGE'],
    ...entries.map(({ revision, startedAt, endedAt = '-', outcome, message }) =>
      [revision, startedAt, endedAt, outcome, message].map(oneLine),
    ),
  ]).split('\n')
  const details = entries.map(({ cause, returnedTo }) =>
    [cause, returnedTo && `Went back to ${returnedTo}.`].flatMap((text) =>
      text ? `  ${oneLine(text)}` : [],
    ),
  )
  return [headings, ...rows.flatMap((row, index) => [row, ...(details[index] ?? [])])].join('\n')
}
