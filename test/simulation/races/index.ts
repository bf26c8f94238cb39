import { DELETION_RACES } from './deletion.ts'
import { FLEET_RACES } from './fleet.ts'
import { PDB_RACES } from './pdb.ts'
import { RESERVATION_RACES } from './reservation.ts'

export const RACES = { ...RESERVATION_RACES, ...PDB_RACES, ...FLEET_RACES, ...DELETION_RACES }
