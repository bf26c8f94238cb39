import { bareLedger, decide, type Ledger, listSome } from '../../budget/index.ts'
import type { Plan, Turn } from '../../engine/contract/controller.ts'
import { withRejections } from '../../engine/status/conditions.ts'
import {
  type Approval,
  REMOVAL_APPROVAL,
  ROLLOUTS,
  STAGE_APPROVAL_PREFIX,
  UNDO,
} from '../../fleet/schema.ts'
import type { Metadata } from '../../kube/object.ts'
import { patch, type Write } from '../../kube/write.ts'
import { finalize } from './finalize.ts'
import type { RolloutSubject } from './read.ts'
import { ensureRevision, pruneRevisions } from './revisions.ts'
import { assess } from './situation.ts'
import { progressOf, reportLedger, statusOf } from './status.ts'
import type { Valid } from './validate.ts'
import { abandon, forgetTombstones, setFinalizer, waking, writeMove } from './writes.ts'

export function step(subject: RolloutSubject, turn: Turn): Plan {
  const { rollout, settings } = subject
  if (rollout.metadata.deletionTimestamp) return finalize(subject, turn)
  if ('spec' in settings) return roll(subject, settings, turn)

  const message = `${settings.problem}. Its clusters keep what they have. Way out: edit the FleetRollout.`
  const ledger = bareLedger('Stalled', 'InvalidSpec', message)
  return { ledger, status: reportLedger(rollout, ledger, turn.now) }
}

function roll(subject: RolloutSubject, valid: Valid, turn: Turn): Plan {
  const { rollout, revisions, bindings } = subject
  const before = statusOf(rollout)
  const stored = [valid.revision, ...revisions.map(({ metadata }) => metadata.name)]
  const lastGood = stored.find((name) => name === before.lastGoodRevision)
  const assessment = assess(subject, valid, lastGood, turn)
  const decision = decide(assessment.situation)
  const ledger = withRejections(explain(decision.ledger, subject, valid), turn.rejected)

  const byCluster = new Map(bindings.map((binding) => [binding.spec.cluster, binding]))
  const inUse = new Set([
    valid.revision,
    lastGood,
    before.previousGoodRevision,
    ...bindings.map(({ spec }) => spec.revision),
    ...turn.granted.map(({ revision }) => revision),
  ])
  return {
    ledger,
    stages: assessment.stages,
    prepare: [
      ...setFinalizer(rollout.metadata, true),
      ...ensureRevision(rollout.metadata, valid, revisions),
    ],
    moves: decision.moves.map((move) => {
      const write = writeMove(subject, valid, move, byCluster.get(move.member), turn.now)
      return { move, write: waking(subject, move.member, write) }
    }),
    upkeep: [
      ...abandon(subject, ledger.abandoned),
      ...forgetTombstones(subject),
      ...dropSpentApprovals(rollout.metadata, valid.revision, assessment.removal),
      ...pruneRevisions(revisions, inUse),
    ],
    status: reportLedger(rollout, ledger, turn.now, progressOf(ledger, assessment, before)),
  }
}

/** Adds what the budget cannot know: that a target of none is a mistake, and what was left behind. */
function explain(ledger: Ledger, subject: RolloutSubject, { spec, selected }: Valid): Ledger {
  if (ledger.verdict === 'Complete' && selected.length === 0 && spec.numberOfClusters !== 0) {
    const waysOut = ['correct spec.clusterSelector', 'label a cluster']
    const message = `No cluster of this hub matches the selector. Way out: ${waysOut.join(', or ')}.`
    return { ...ledger, verdict: 'Stalled', reason: 'NoClusters', message, waysOut }
  }
  const unclean = subject.tombstones
    .filter(({ isAbandoned }) => isAbandoned)
    .map(({ cluster }) => cluster)
    .filter((cluster) => subject.clusters.has(cluster))
  if (unclean.length === 0) return ledger
  const note = `Objects may be left behind on: ${listSome(unclean.sort(), String)}.`
  return { ...ledger, notes: [...ledger.notes, note], message: `${ledger.message} ${note}` }
}

/** Otherwise an approval would count again if the same release were made a second time. */
function dropSpentApprovals(
  rollout: Metadata,
  revision: string,
  removal: Approval | undefined,
): Write[] {
  const spent = Object.entries(rollout.annotations ?? {}).filter(([key, value]) =>
    key === REMOVAL_APPROVAL
      ? value !== removal?.value
      : (key === UNDO || key.startsWith(STAGE_APPROVAL_PREFIX)) && value !== revision,
  )
  if (spent.length === 0) return []
  const annotations = Object.fromEntries(spent.map(([key]) => [key, null]))
  return [patch(ROLLOUTS, rollout, { metadata: { annotations } })]
}
