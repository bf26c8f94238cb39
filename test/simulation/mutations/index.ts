/**
 * The rules that the promises rest on, each with the edits to `src/` that break it, and the race or
 * the world that must then fail `check`. An edit is `[file, text, replacement]`, and the text must
 * occur exactly once, white space aside.
 */

import { ADDON_MUTATIONS } from './addon.ts'
import { CACHE_MUTATIONS } from './caches.ts'
import { FLEET_MUTATIONS } from './fleet.ts'
import { FLEET_RULE_MUTATIONS } from './fleet-rules.ts'
import { KUBEFLEET_MUTATIONS } from './kubefleet.ts'
import { NOTIFY_MUTATIONS } from './notify.ts'
import { OBJECT_MUTATIONS } from './objects.ts'
import { OPERATION_MUTATIONS } from './operations.ts'
import { RESERVATION_MUTATIONS } from './reservation.ts'
import { RESTING_MUTATIONS } from './resting.ts'
import { SANDBOX_DISRUPTION_MUTATIONS } from './sandbox-disruption.ts'
import { SANDBOX_UPDATE_MUTATIONS } from './sandbox-update.ts'
import { STATE_MACHINE_MUTATIONS } from './state-machine.ts'
import { STATEFUL_MUTATIONS } from './stateful.ts'
import { STATUS_MUTATIONS } from './status.ts'

export const MUTATIONS = [
  ...RESERVATION_MUTATIONS,
  ...CACHE_MUTATIONS,
  ...STATEFUL_MUTATIONS,
  ...SANDBOX_DISRUPTION_MUTATIONS,
  ...SANDBOX_UPDATE_MUTATIONS,
  ...KUBEFLEET_MUTATIONS,
  ...FLEET_MUTATIONS,
  ...FLEET_RULE_MUTATIONS,
  ...OPERATION_MUTATIONS,
  ...ADDON_MUTATIONS,
  ...STATE_MACHINE_MUTATIONS,
  ...STATUS_MUTATIONS,
  ...OBJECT_MUTATIONS,
  ...NOTIFY_MUTATIONS,
  ...RESTING_MUTATIONS,
]
