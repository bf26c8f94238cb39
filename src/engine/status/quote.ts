/** Lets one rollout pass on the error that another object is stalled by, as a hub does a binding's. */
import type { Condition } from '../../kube/conditions.ts'
import { findRequestError } from './conditions.ts'
import { stallsAt, withError } from './errors.ts'
import type { Note } from './status.ts'

/** Undefined if its requests are getting through, or have not been failing for long. */
export function findStall(
  conditions: readonly Condition[] | undefined,
  now: number,
): Note | undefined {
  const error = findRequestError(conditions)
  if (!error || now < stallsAt(error)) return undefined
  const { reason, causes, remedies } = withError(undefined, error, now)
  return { reason, causes, remedies }
}
