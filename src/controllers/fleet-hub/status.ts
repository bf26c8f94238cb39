import type { Ledger } from '../../budget/index.ts'
import type { Action } from '../../engine/contract/controller.ts'
import { conditionsOf, newsOf, statusChange } from '../../engine/status/conditions.ts'
import { ROLLOUTS, type Status, statusSchema } from '../../fleet/schema.ts'
import { withTransitionTimes } from '../../kube/conditions.ts'
import type { JsonObject } from '../../kube/json.ts'
import type { KubeObject } from '../../kube/object.ts'
import type { Assessment } from './situation.ts'

export function statusOf(rollout: KubeObject): Status {
  return statusSchema.safeParse(rollout.status).data ?? {}
}

/** Without `progress` nothing is being rolled out, and the fields that describe that go. */
export function reportLedger(
  rollout: KubeObject,
  ledger: Ledger,
  now: number,
  progress: JsonObject = { revision: null, stage: null, stages: null, pendingApprovals: null },
): Action | undefined {
  const { metadata } = rollout
  const before = statusOf(rollout).conditions
  const status = {
    ...progress,
    observedGeneration: metadata.generation,
    conditions: withTransitionTimes(conditionsOf(ledger, metadata.generation), before, now),
  }
  const news = newsOf(ledger, before, { resource: ROLLOUTS, metadata })
  return statusChange(ROLLOUTS, rollout, status, news)
}

export function progressOf(
  ledger: Ledger,
  { stages, pending }: Assessment,
  before: Status,
): JsonObject {
  const { revision, verdict } = ledger
  const updated =
    ledger.tally.find(({ standing, state }) => standing === 'current' && state === 'available')
      ?.count ?? 0
  const isNewlyGood = verdict === 'Complete' && updated > 0 && revision !== before.lastGoodRevision
  const underWay = stages.find(({ state }) => state !== 'passed')
  return {
    revision,
    ...(isNewlyGood && {
      lastGoodRevision: revision,
      previousGoodRevision: before.lastGoodRevision,
    }),
    clusters: ledger.target,
    updatedClusters: updated,
    availableClusters: ledger.available,
    stage: (verdict !== 'Complete' && underWay?.name) || null,
    stages: stages.length > 0 ? stages : null,
    pendingApprovals: pending.length > 0 ? pending : null,
  }
}
