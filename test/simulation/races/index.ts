import { ADDON_RACES } from './addon.ts'
import { CACHE_RACES } from './caches.ts'
import { DELETION_RACES } from './deletion.ts'
import { FLEET_RACES } from './fleet.ts'
import { MISTAKES } from './fleet-mistakes.ts'
import { KUBEFLEET_RACES } from './kubefleet.ts'
import { NOTIFY_RACES } from './notify.ts'
import { OBJECT_RACES } from './objects.ts'
import { OBSTACLE_RACES } from './obstacles.ts'
import { OPERATION_RACES } from './operations.ts'
import { PDB_RACES } from './pdb.ts'
import { RESERVATION_RACES } from './reservation.ts'
import { RESTING_RACES } from './resting.ts'
import { SANDBOX_UPDATE_RACES } from './sandbox-update.ts'
import { STATEFUL_RACES } from './stateful.ts'

export const RACES = {
  ...RESERVATION_RACES,
  ...CACHE_RACES,
  ...STATEFUL_RACES,
  ...PDB_RACES,
  ...FLEET_RACES,
  ...DELETION_RACES,
  ...OBSTACLE_RACES,
  ...SANDBOX_UPDATE_RACES,
  ...KUBEFLEET_RACES,
  ...MISTAKES,
  ...OPERATION_RACES,
  ...ADDON_RACES,
  ...OBJECT_RACES,
  ...NOTIFY_RACES,
  ...RESTING_RACES,
}
