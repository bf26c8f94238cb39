/** Follows a release by its FleetRollout's status, and prints a line whenever that changes. */
import { setTimeout as sleep } from 'node:timers/promises'
import { RETRIED_REASONS } from '../../engine/index.ts'
import { RETRY } from '../../fleet/history.ts'
import { Client } from '../../kube/client.ts'
import { findCondition } from '../../kube/conditions.ts'
import { Failure, rejected } from '../../kube/errors.ts'
import { findRollout, type Hub, type StoredFleetRollout } from '../connect/fleet-rollout.ts'
import { printable, printProblems } from '../output/terminal.ts'
import { EXIT } from '../waiting.ts'

const POLL_EVERY = 1000

interface Progress {
  lines: string[]
  /** Absent while the release may still move. */
  code?: number
}

/** Resolves to the exit code. Throws if the rollout is deleted, or given another release. */
export async function follow(
  hub: Hub,
  { name, revision, deadline }: { name: string; revision: string; deadline: number },
): Promise<number> {
  let shown: string[] = []
  for (;;) {
    const { lines, code } = await readProgress(hub, name, revision)
    for (const line of lines) if (!shown.includes(line)) console.log(printable(line))
    shown = lines
    if (code === EXIT.stuck)
      printProblems([
        `the release has stopped; see why with: headroom explain fleetrollout/${name}`,
      ])
    if (code !== undefined) return code
    if (Date.now() >= deadline) {
      printProblems([`fleetrollout/${name} was not complete within --timeout; the release goes on`])
      return EXIT.timedOut
    }
    await sleep(Math.min(POLL_EVERY, deadline - Date.now()))
  }
}

async function readProgress(hub: Hub, name: string, revision: string): Promise<Progress> {
  try {
    // A client gives up on a server for good after one outage, so each read has its own.
    const rollout = await findRollout({ ...hub, client: new Client(hub.connection) }, name)
    if (!rollout || rollout.metadata.deletionTimestamp)
      throw rejected(`fleetrollout/${name} has been deleted`)
    return judge(rollout, revision)
  } catch (error) {
    if (!(error instanceof Failure && error.kind === 'transient')) throw error
    return { lines: [`Cannot read the hub for the moment: ${error.message}`] }
  }
}

function judge({ metadata, status }: StoredFleetRollout, revision: string): Progress {
  const { name, generation, annotations } = metadata
  const ready = findCondition(status.conditions, 'Ready')
  const isToRetry = annotations?.[RETRY] && annotations[RETRY] === status.history?.[0]?.startedAt
  if (!ready || status.observedGeneration !== generation || isToRetry)
    return { lines: ['Waiting for Headroom to see the release.'] }
  if (status.revision !== undefined && status.revision !== revision)
    throw rejected(`fleetrollout/${name} has been changed to revision ${status.revision} meanwhile`)

  const approvals = (status.pendingApprovals ?? []).map(({ stage, message }) => {
    const flag = stage === undefined ? '--removal' : `--stage ${stage}`
    return `Awaiting approval: ${message}\n  headroom approve ${name} ${flag} --revision ${revision}`
  })
  const lines = [`${ready.reason}: ${ready.message}`, ...approvals]
  if (ready.status === 'True') return { lines, code: EXIT.complete }
  const isStuck = findCondition(status.conditions, 'Stalled')?.status === 'True'
  const willPass = RETRIED_REASONS.includes(ready.reason ?? '') || approvals.length > 0
  return { lines, code: status.targetRevision || (isStuck && !willPass) ? EXIT.stuck : undefined }
}
