import { CLAIM_RACES } from './claim.ts'
import { PDB_RACES } from './pdb.ts'

export const RACES = { ...CLAIM_RACES, ...PDB_RACES }
