/** What freezes mean to the hub: they hold moves back, and the status names each that is in force. */
import {
  type Cause,
  earliest,
  type GateHold,
  remedy,
  type Status,
} from '../../engine/contract/index.ts'
import { type Freeze, findFreezes, formatUnfreeze } from '../../fleet/freeze.ts'
import type { FleetStatus } from '../../fleet/schema.ts'
import { timestamp } from '../../kube/object.ts'
import type { FleetRollout } from './rollout.ts'

/** What these functions need of an observed fleet. */
interface Placed {
  object: FleetRollout
  picked: ReadonlySet<string>
  bindings: ReadonlyMap<string, unknown>
  now: number
}

function listFreezesIn(
  { name, clusters, freezes }: FleetRollout,
  cluster: string,
  now: number,
): Freeze[] {
  if (freezes.length === 0) return []
  return findFreezes(freezes, { rollout: name, labels: clusters.get(cluster)?.labels }, now)
}

export function holdFrozen(
  rollout: FleetRollout,
  cluster: string,
  now: number,
): GateHold | undefined {
  const [freeze] = listFreezesIn(rollout, cluster, now)
  if (!freeze) return undefined
  return {
    cause: { type: 'Frozen', reason: freeze.reason },
    until: freeze.until,
    approval: true,
    remedies: [remedy('Unfreeze', { command: formatUnfreeze(freeze) })],
  }
}

/** Each freeze that covers a cluster which has the rollout or is to get it, with those clusters. */
function groupClusters({ object, picked, bindings, now }: Placed): [Freeze, string[]][] {
  const covered = new Map<Freeze, string[]>(object.freezes.map((freeze) => [freeze, []]))
  for (const cluster of [...new Set([...picked, ...bindings.keys()])].sort())
    for (const freeze of listFreezesIn(object, cluster, now)) covered.get(freeze)?.push(cluster)
  return [...covered].filter(([, clusters]) => clusters.length > 0)
}

export function showFreezes(fleet: Placed): NonNullable<FleetStatus['freezes']> {
  return groupClusters(fleet).map(([{ reason, until }, clusters]) => ({
    reason,
    until: until === undefined ? undefined : timestamp(until),
    clusters,
  }))
}

/** A freeze is told of also when no release waits, since it still keeps edits from being put back. */
export function withFreezes(fleet: Placed, status: Status): Status {
  const groups = groupClusters(fleet)
  const notes = groups.map(
    ([{ reason, until }, clusters]): Cause => ({ type: 'FrozenIn', clusters, reason, until }),
  )
  return {
    ...status,
    causes: [...status.causes, ...notes],
    notes: [...status.notes, ...notes.map((note) => [note])],
    nextDeadline: earliest([status.nextDeadline, ...groups.map(([{ until }]) => until)]),
  }
}
