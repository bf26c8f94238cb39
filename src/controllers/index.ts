/** The list of controllers. */
import type { Controller } from '../engine/contract/index.ts'
import { cloneSet } from './cloneset/index.ts'
import { fleetContent } from './fleet-content/index.ts'
import { fleetHub } from './fleet-hub/index.ts'
import { fleetMember } from './fleet-member/index.ts'
import { fleetSource } from './fleet-source/index.ts'
import { kubeFleet } from './kubefleet/index.ts'
import { sandboxDisruption } from './sandbox-disruption/index.ts'
import { sandboxUpdate } from './sandbox-update/index.ts'

/** Every controller, in the order that a sweep runs them. */
export const CONTROLLERS: readonly Controller[] = [
  // First, so that it can tell the hub of an unreachable cluster before the pass runs out of time.
  fleetMember,
  cloneSet,
  sandboxUpdate,
  sandboxDisruption,
  fleetHub,
  kubeFleet,
  fleetContent,
  // Last, so that a slow registry holds up no rollout of the same pass.
  fleetSource,
]
