import { CLAIM_RACES } from './claim.ts'

export const RACES = { ...CLAIM_RACES }
