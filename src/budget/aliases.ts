/** Other names under which some exports were released. They stay, so that programs keep working. */
export { classifyMembers as seatMembers, classifyState as stateOf } from './classify.ts'
export type {
  Backoff as Refusal,
  Candidate as Spare,
  ReservedMove as Grant,
  RevisionState as Standing,
} from './types.ts'
