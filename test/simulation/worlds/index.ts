import { cloneSetWorld } from './cloneset.ts'
import { sandboxDisruptionWorld } from './sandbox-disruption.ts'
import { sandboxUpdateWorld } from './sandbox-update.ts'

export const WORLDS = {
  cloneset: cloneSetWorld,
  'sandbox-update': sandboxUpdateWorld,
  'sandbox-disruption': sandboxDisruptionWorld,
}
