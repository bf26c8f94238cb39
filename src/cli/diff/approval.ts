/** Tells whoever approves a release what the approval lets happen. */
import type { Approval } from '../../fleet/schema.ts'
import { errorMessage, rejected } from '../../kube/errors.ts'
import type { Reader } from '../../kube/reader.ts'
import { compareRollout, describeComparison } from '../../release/diff/index.ts'
import type { StoredFleetRollout } from '../connect/fleet-rollout.ts'
import { printProblems } from '../output/terminal.ts'
import { NO_LIMITS } from './print.ts'

/**
 * `rollout` is the very one that the approval is conditional on. It never throws: an approver may
 * lack the right to read a release's content, and the approval names its revision either way.
 */
export async function summarizeApproval(
  hub: Reader,
  rollout: StoredFleetRollout,
  { stage, value }: Approval,
): Promise<string[]> {
  try {
    const request = { stage, limits: NO_LIMITS }
    const comparison = await compareRollout(hub, rollout.metadata.name, rollout, request)
    const clusters = comparison.clusters.filter(
      ({ isWanted }) => isWanted === (stage !== undefined),
    )
    if (clusters.length === 0 || (stage !== undefined && comparison.target.revision !== value))
      throw rejected('the hub has not recorded enough; try headroom diff with --config')
    const [problem] = clusters.flatMap(({ problems }) => problems)
    if (problem) throw rejected(problem)
    const { summary, notes } = describeComparison(
      { ...comparison, clusters },
      { ...NO_LIMITS, patchLength: 0 },
    )
    printProblems(notes.map((note) => `note: ${note}`))
    return summary
  } catch (error) {
    printProblems([`warning: cannot show what this approves: ${errorMessage(error)}`])
    return []
  }
}
