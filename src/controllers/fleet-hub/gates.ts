/** What holds a cluster back although the budget has room. A new gate goes in the list at the end. */

import {
  commandLine,
  kubectl,
  type RolloutGate,
  remedy,
  type WayOut,
} from '../../engine/contract/index.ts'
import { stageIndex } from '../../fleet/pick.ts'
import { ROLLOUTS } from '../../fleet/schema.ts'
import { formatVariable } from '../../release/variables.ts'
import { findUnmetDependency } from './dependencies.ts'
import { holdFrozen } from './freezes.ts'
import type { ObservedFleet } from './observe.ts'
import { chooseRendering } from './outputs.ts'

type FleetGate = RolloutGate<ObservedFleet>

/** Nothing at all moves meanwhile: binding other clusters would make the removal look smaller. */
const massRemoval: FleetGate = {
  passesRollback: false,
  defers: true,
  excusesBroken: true,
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
  excusesBroken: true,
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
  excusesBroken: true,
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
  excusesBroken: true,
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

const freeze: FleetGate = {
  passesRollback: false,
  defers: true,
  holds: (cluster, { object, now }) => holdFrozen(object, cluster, now),
}

const window: FleetGate = {
  passesRollback: true,
  defers: true,
  holds(cluster, { object, spec, openings }) {
    const { stages = [] } = spec.strategy
    const member = object.clusters.get(cluster)
    const index = member ? stageIndex(stages, member) : -1
    const [stage, until] = [stages[index], openings[index]]
    if (!stage || until === undefined) return undefined
    return {
      cause: { type: 'OutsideWindow', stage: stage.name },
      until,
      isOpening: true,
      remedies: [remedy('ChangeWindows', { field: `spec.strategy.stages[${index}].windows` })],
    }
  },
}

const unsetVariable: FleetGate = {
  passesRollback: false,
  defers: true,
  holds(cluster, { object, policy, picked }) {
    if (!picked.has(cluster) || !object.knowsClusters) return undefined
    const { unset } = chooseRendering(object, policy.revision, cluster)
    if (unset.length === 0) return undefined
    return {
      cause: { type: 'UnsetVariable', variables: unset.map(formatVariable) },
      remedies: [remedy('SetVariable', { field: `clusters[].${unset[0]}`, member: cluster })],
    }
  },
}

const dependency: FleetGate = {
  passesRollback: true,
  defers: true,
  holds(cluster, { object, picked }) {
    const unmet = picked.has(cluster) ? findUnmetDependency(object, cluster) : undefined
    if (!unmet) return undefined
    const { rollout, state } = unmet
    const drop = remedy('DropDependency', { field: 'spec.dependsOn' })
    if (state === 'absent') {
      const widen = remedy('WidenDependency', {
        command: kubectl('edit', { resource: ROLLOUTS, metadata: { name: rollout } }),
      })
      return { cause: { type: 'DependencyAbsent', rollout }, remedies: [widen, drop] }
    }
    const cause = { type: 'DependencyPending', rollout } as const
    if (state === 'coming') return { cause, isOpening: true }
    const command = commandLine('headroom', 'explain', `fleetrollout/${rollout}`)
    return { cause, remedies: [remedy('MendDependency', { command }), drop] }
  },
}

export const GATES: readonly FleetGate[] = [
  massRemoval,
  earlierStage,
  soak,
  approval,
  freeze,
  window,
  unsetVariable,
  dependency,
]

function approve(rollout: string): WayOut {
  return remedy('Approve', { command: commandLine('headroom', 'approve', rollout) })
}
