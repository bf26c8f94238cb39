/** Prints a diff: each group of clusters with its patches, and then the summary. */
import type { ClusterGroup, DiffLimits, ObjectDiff, RolloutDiff } from '../../release/diff/index.ts'
import { printable } from '../output/terminal.ts'

/** A terminal or a file takes all of it. */
export const NO_LIMITS: DiffLimits = {
  contentBytes: Infinity,
  patchLength: Infinity,
  objects: Infinity,
  effort: 1e8,
}

const HEADINGS = {
  add: ' (added to the rollout)',
  remove: ' (removed from the rollout)',
  update: '',
  none: '',
}

/** Every line that is no part of a patch starts with `#`, so that tools which colour diffs can read it. */
export function printDiff({ groups, settings, summary, revision }: RolloutDiff): void {
  for (const group of groups) if (group.effect !== 'none') printGroup(group)
  const changed = settings.length > 0 ? [`the rollout itself: change ${settings.join(', ')}`] : []
  comment(`Summary of revision ${revision}`)
  for (const line of [...changed, ...summary]) comment(`  ${line}`)
}

function printGroup({ clusters, effect, objects }: ClusterGroup): void {
  comment(`=== ${clusters.join(', ')}${HEADINGS[effect]} ===`)
  for (const object of objects) printObject(object)
  console.log()
}

function printObject({ action, object, note, patch }: ObjectDiff): void {
  comment(`${action} ${object}${note ? ` (${note})` : ''}`)
  if (patch === undefined) return
  const path = printable(object.replace(' ', '/'))
  const from = action === 'create' ? '/dev/null' : `a/${path}`
  const to = action === 'delete' ? '/dev/null' : `b/${path}`
  process.stdout.write(`--- ${from}\n+++ ${to}\n${patch}`)
}

function comment(text: string): void {
  console.log(`# ${printable(text)}`)
}
