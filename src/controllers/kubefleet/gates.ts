/** What keeps a picked cluster's binding from being bound or updated. Neither opens by itself. */
import { kubectl, type RolloutGate, remedy } from '../../engine/contract/index.ts'
import type { KubeFleetBinding } from './bindings.ts'
import type { ObservedPlacement } from './observe.ts'
import { isDeleting } from './roster.ts'

const NO_FINALIZERS = ['--type=merge', '-p', '{"metadata":{"finalizers":null}}']

/** The two bindings' Works would have the same names, so no timeout opens this gate. */
const oldBinding: RolloutGate<ObservedPlacement> = {
  passesRollback: false,
  holds(member, placement) {
    const cluster = findPicked(member, placement)?.spec.targetCluster
    const { metadata } = placement.roster.deleting.get(cluster ?? '') ?? {}
    if (!metadata) return undefined
    const command = kubectl(
      'patch',
      { resource: placement.object.family.binding, metadata },
      ...NO_FINALIZERS,
    )
    return {
      cause: { type: 'AwaitingCleanup', binding: metadata.name },
      remedies: [remedy('ClearFinalizers', { command })],
    }
  },
}

const memberCluster: RolloutGate<ObservedPlacement> = {
  passesRollback: false,
  holds(member, placement) {
    const cluster = findPicked(member, placement)?.spec.targetCluster
    if (cluster === undefined || placement.spec.release.assignmentFor(cluster)) return undefined
    return {
      cause: { type: 'NoMemberCluster' },
      remedies: [remedy('JoinCluster', { member: cluster })],
    }
  },
}

export const GATES = [oldBinding, memberCluster]

function findPicked(member: string, { object }: ObservedPlacement): KubeFleetBinding | undefined {
  const binding = object.bindings.get(member)
  return binding && binding.spec.state !== 'Unscheduled' && !isDeleting(binding)
    ? binding
    : undefined
}
