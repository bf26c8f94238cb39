/** What is kept of a status from one pass to the next: enough to tell what has changed. */
import { listSome } from '../../budget/index.ts'
import type { JsonObject } from '../../kube/json.ts'
import type { Write } from '../../kube/write.ts'
import type { RequestError } from './errors.ts'
import { renderMessage } from './render.ts'
import { isStuck, type Status } from './status.ts'

export interface StatusRecord {
  /** Absent if no status has been stored yet. */
  reason?: string
  isStuck: boolean
  message?: string
  /** The abandoned members, as an event lists them. */
  abandoned?: string
  phase?: string
  error?: RequestError
  /** The spec has been edited since this was stored. */
  isOutdated?: boolean
}

export interface StatusUpdate {
  /** Absent while a failed read may yet pass: the stored status stands, and only `error` is added. */
  status?: Status
  fields?: JsonObject
  error?: RequestError
}

/** One place where a status can be kept. `publish.ts` picks the one for an object. */
export interface StatusStore {
  record: StatusRecord
  /** The write that stores an update, or undefined if it would change nothing. */
  save(update: StatusUpdate, now: number): Write | undefined
}

export function recordStatus(status: Status): StatusRecord {
  return {
    reason: status.reason,
    isStuck: isStuck(status),
    message: renderMessage(status),
    abandoned: listSome(status.abandoned, String) || undefined,
  }
}
