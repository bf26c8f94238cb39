/** What deleting a FleetRollout does to its bindings. Only a freeze holds that back. */
import * as z from 'zod'
import { type Cleanup, describeHold } from '../../engine/contract/index.ts'
import { leavingSince } from '../../fleet/bindings.ts'
import { BINDINGS, specSchema } from '../../fleet/schema.ts'
import { remove } from '../../kube/write.ts'
import { holdFrozen } from './freezes.ts'
import type { FleetRollout } from './rollout.ts'
import { abandon, requeueing, withdraw } from './writes.ts'

const { deletionPolicy, strategy } = specSchema.shape

/** A rollout whose spec is refused can still be deleted. What cannot be read then deletes nothing. */
const partingSchema = z.object({
  deletionPolicy: deletionPolicy.catch('Orphan'),
  strategy: strategy.catch(strategy.parse(undefined)),
})

export function cleanup(rollout: FleetRollout, now: number): Cleanup | 'done' {
  const remaining = rollout.bindings.filter(({ metadata }) => !metadata.deletionTimestamp)
  if (remaining.length === 0) return 'done'
  const spec = partingSchema.safeParse(rollout.storedSpec).data ?? partingSchema.parse({})
  const left: Cleanup = { writes: [], holders: [] }
  const overdue: string[] = []
  for (const binding of remaining) {
    const { cluster } = binding.spec
    const until = (leavingSince(binding) ?? Infinity) + spec.strategy.deletionTimeoutSeconds * 1000
    const frozen = spec.deletionPolicy === 'Delete' && holdFrozen(rollout, cluster, now)
    if (frozen && until === Infinity) {
      const reason = describeHold(frozen.cause)
      left.holders.push({ member: cluster, state: 'available', reason, until: frozen.until })
    } else if (until === Infinity) {
      const write =
        spec.deletionPolicy === 'Delete'
          ? withdraw(binding, now)
          : remove(BINDINGS, binding.metadata)
      left.writes.push(requeueing(rollout, cluster, write))
    } else if (now >= until) overdue.push(cluster)
    else {
      const detail = binding.status?.message
      left.holders.push({
        member: cluster,
        state: 'leaving',
        reason: `is being deleted${detail ? ` (${detail})` : ''}`,
        until,
      })
    }
  }
  return { ...left, writes: [...left.writes, ...abandon(rollout, overdue)] }
}
