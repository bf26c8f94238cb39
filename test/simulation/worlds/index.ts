import { addOnWorld } from './addon.ts'
import { cloneSetWorld } from './cloneset.ts'
import { fleetWorld } from './fleet.ts'
import { kubeFleetWorld } from './kubefleet.ts'
import { notifyWorld } from './notify.ts'
import { operationsWorld } from './operations.ts'
import { sandboxDisruptionWorld } from './sandbox-disruption.ts'
import { sandboxUpdateWorld } from './sandbox-update.ts'
import { statefulWorld } from './stateful.ts'

export const WORLDS = {
  cloneset: cloneSetWorld,
  stateful: statefulWorld,
  'sandbox-update': sandboxUpdateWorld,
  'sandbox-disruption': sandboxDisruptionWorld,
  fleet: fleetWorld,
  operations: operationsWorld,
  addon: addOnWorld,
  kubefleet: kubeFleetWorld,
  notify: notifyWorld,
}
