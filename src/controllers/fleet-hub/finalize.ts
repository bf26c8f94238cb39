import * as z from 'zod'
import { decide } from '../../budget/index.ts'
import type { Plan, Turn } from '../../engine/contract/controller.ts'
import { withRejections } from '../../engine/status/conditions.ts'
import { BINDINGS, type Binding, specSchema } from '../../fleet/schema.ts'
import { remove } from '../../kube/write.ts'
import { memberOf } from './members.ts'
import type { RolloutSubject } from './read.ts'
import { policyOf } from './situation.ts'
import { reportLedger } from './status.ts'
import { abandon, setFinalizer, waking, withdraw } from './writes.ts'

const { deletionPolicy, strategy } = specSchema.shape

/** A rollout whose spec is refused can still be deleted. */
const partingSchema = z.object({
  deletionPolicy: deletionPolicy.catch('Orphan'),
  strategy: strategy.catch(strategy.parse(undefined)),
})

/** Deletion is a rollout to a target of none, which neither a pause nor a gate holds back. */
export function finalize(subject: RolloutSubject, turn: Turn): Plan {
  const { rollout, bindings, clusters } = subject
  const { now, granted, refused } = turn
  const spec = partingSchema.safeParse(rollout.spec).data ?? partingSchema.parse({})
  const decision = decide({
    members: bindings.map((one) => memberOf(one, undefined, clusters.has(one.spec.cluster))),
    policy: { ...policyOf({ ...spec, paused: false }), target: 0, revision: '' },
    granted,
    refused,
    now,
  })
  const ledger = withRejections(decision.ledger, turn.rejected)
  const byCluster = new Map(bindings.map((binding) => [binding.spec.cluster, binding]))
  const isOver = granted.length === 0 && bindings.every((one) => one.metadata.deletionTimestamp)
  return {
    ledger,
    moves: decision.moves.map((move) => {
      const binding = byCluster.get(move.member) as Binding
      const write =
        spec.deletionPolicy === 'Delete'
          ? withdraw(binding, now)
          : remove(BINDINGS, binding.metadata)
      return { move, write: waking(subject, move.member, write) }
    }),
    upkeep: isOver ? setFinalizer(rollout.metadata, false) : abandon(subject, ledger.abandoned),
    status: reportLedger(rollout, ledger, now),
  }
}
