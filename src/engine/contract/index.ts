/** All that a controller may import of the engine and the budget. docs/controllers.md teaches it. */
export type {
  Amount,
  Backoff,
  Candidate,
  ClassifiedMember,
  Decision,
  Figures,
  Holder,
  Member,
  Move,
  NamedMember,
  Policy,
  ReservedMove,
  Situation,
  Wait,
} from '../../budget/index.ts'
export {
  classifyMembers,
  classifyState,
  earliest,
  hasSoaked,
  listExcused,
  listSome,
  PATIENCE,
  plural,
  scaleAmount,
  setAsideAt,
  strictestAmount,
  updateQuota,
} from '../../budget/index.ts'
export { Failure, rejected, toFailure } from '../../kube/errors.ts'
export {
  deletionRequestedAt,
  type KubeObject,
  objectSchema,
  parseTime,
  type Resource,
  strings,
  timestamp,
} from '../../kube/object.ts'
export { isFinished, type Pod, podSchema, readReadiness } from '../../kube/pod.ts'
export { PODS } from '../../kube/resources.ts'
export { readOnly } from '../../kube/rule.ts'
export { hasLabel } from '../../kube/selector.ts'
export { create, patch, remove } from '../../kube/write.ts'
export type { ControllerName } from '../../protocol/names.ts'
export { hasFinalizer } from '../finalizers.ts'
export { isLeaseHeld } from '../pass/heartbeat.ts'
export { backoffAfter } from '../reservation/backoff.ts'
export type { Cause, EventCause, HoldCause } from '../status/causes.ts'
export { findRequestError, OUR_CONDITIONS } from '../status/conditions.ts'
export { isWriteError, TRANSIENT_FOR } from '../status/errors.ts'
export { findStall } from '../status/quote.ts'
export type { Reason } from '../status/reasons.ts'
export {
  commandLine,
  editRemedy,
  type Instruction,
  kubectl,
  remedy,
  type WayOut,
} from '../status/remedies.ts'
export { describeHold, summarize } from '../status/render.ts'
export { isStuck, makeStatus, type Note, type Status, type StatusParts } from '../status/status.ts'
export * from './blocked.ts'
export * from './controller.ts'
export * from './gate.ts'
export * from './notice.ts'
export * from './objects.ts'
export * from './settings.ts'
export type * from './writes.ts'
