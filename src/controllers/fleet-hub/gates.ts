/** What holds a cluster back although the budget has room. A new gate goes in the list at the end. */
import { commandLine, type RolloutGate, remedy, type WayOut } from '../../engine/contract/index.ts'
import type { ObservedFleet } from './observe.ts'

type FleetGate = RolloutGate<ObservedFleet>

/** Nothing at all moves meanwhile: binding other clusters would make the removal look smaller. */
const massRemoval: FleetGate = {
  passesRollback: false,
  defers: true,
  holds(_, { object, removal }) {
    if (!removal || removal.isApproved) return undefined
    const remedies = [
      remedy('CorrectSelector', { field: 'spec.clusterSelector' }),
      approve(object.name),
    ]
    return { cause: { type: 'AwaitingRemovalApproval' }, approval: true, remedies }
  },
}

const earlierStage: FleetGate = {
  passesRollback: true,
  defers: true,
  holds(cluster, { staging }) {
    const open = staging.waitsFor.get(cluster)
    if (open?.state !== 'rolling') return undefined
    if (open.total > 0) return { cause: { type: 'StagePending', stage: open.name } }
    const field = `spec.strategy.stages[${staging.stages.findIndex(({ name }) => name === open.name)}]`
    const remedies = [
      remedy('CorrectSelector', { field: `${field}.clusterSelector` }),
      remedy('RemoveStage', { field }),
    ]
    return { cause: { type: 'EmptyStage', stage: open.name }, remedies }
  },
}

const soak: FleetGate = {
  passesRollback: true,
  defers: true,
  holds(cluster, { staging }) {
    const open = staging.waitsFor.get(cluster)
    return open?.state === 'soaking'
      ? { cause: { type: 'StageSoaking', stage: open.name }, until: open.until }
      : undefined
  },
}

const approval: FleetGate = {
  passesRollback: true,
  defers: true,
  holds(cluster, { object, staging }) {
    const open = staging.waitsFor.get(cluster)
    if (open?.state !== 'awaiting-approval') return undefined
    return {
      cause: { type: 'AwaitingApproval', stage: open.name },
      approval: true,
      remedies: [approve(object.name)],
    }
  },
}

export const GATES: readonly FleetGate[] = [massRemoval, earlierStage, soak, approval]

function approve(rollout: string): WayOut {
  return remedy('Approve', { command: commandLine('headroom', 'approve', rollout) })
}
