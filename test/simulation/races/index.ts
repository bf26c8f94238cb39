import { CLAIM_RACES } from './claim.ts'
import { DELETION_RACES } from './deletion.ts'
import { FLEET_RACES } from './fleet.ts'
import { PDB_RACES } from './pdb.ts'

export const RACES = { ...CLAIM_RACES, ...PDB_RACES, ...FLEET_RACES, ...DELETION_RACES }
