/** How a read or a write that failed becomes part of a status, whatever the controller. */
import * as z from 'zod'
import { earliest } from '../../budget/index.ts'
import type { Failure } from '../../kube/errors.ts'
import { describeWrite, type Write } from '../../kube/write.ts'
import type { Cause } from './causes.ts'
import { ERROR_REASONS, RETRIED_REASONS } from './reasons.ts'
import { AFTER_REFUSAL, remedy, type WayOut } from './remedies.ts'
import { makeStatus, type Status } from './status.ts'

/** How long a transient error may go on before it is a stall. An election takes a few seconds. */
export const TRANSIENT_FOR = 30_000

/** It is stored with the status, so that the next pass and every reader know of it too. */
export const requestErrorSchema = z.object({
  reason: z.enum([...ERROR_REASONS, 'Unreachable']),
  message: z.string(),
  /** When requests began to fail. */
  since: z.number().min(0).max(1e14),
})
export type RequestError = z.infer<typeof requestErrorSchema>

export function writeError(write: Write, { kind, message }: Failure, since: number): RequestError {
  const reason = kind === 'rejected' ? 'WriteRefused' : 'WriteFailed'
  return { reason, message: `Could not ${describeWrite(write)}: ${message}.`, since }
}

export function readError({ kind, code, message }: Failure, since: number): RequestError {
  const byKind = kind === 'rejected' ? 'ReadRefused' : 'ReadFailed'
  const reason = code === 'Unreachable' || code === 'TooCostly' ? code : byKind
  return { reason, message: `Could not read it: ${message}.`, since }
}

export function isWriteError({ reason }: RequestError): boolean {
  return reason === 'WriteRefused' || reason === 'WriteFailed'
}

/**
 * An error that follows a stored one is as old as that one. An outage gives many different messages,
 * which are not worth a status write each, so the first is kept until it stalls. From then on the cause must be
 * the true one, and only a change of a port, an address or another number is passed over.
 */
export function continuing(error: RequestError, stored: RequestError | undefined): RequestError {
  if (!stored || stored.since > error.since) return error
  const isStill = error.since < stallsAt(stored) || mask(stored.message) === mask(error.message)
  const isSame = stored.reason === error.reason && !isRefusal(error) && isStill
  return isSame ? stored : { ...error, since: stored.since }
}

function mask(message: string): string {
  return message.replace(/\d+/g, '0')
}

/** Until then the error may pass by itself, and the status that the object has stands. */
export function stallsAt(error: RequestError): number {
  return isRefusal(error) || error.reason === 'Unreachable' ? 0 : error.since + TRANSIENT_FOR
}

/** The status of an object that met an error. If it could not be read, it has no status of its own. */
export function withError(own: Status | undefined, error: RequestError, now: number): Status {
  const status = own ?? makeStatus({ verdict: 'Waiting', reason: 'Retrying' })
  const cause: Cause = { type: 'Stored', sentence: error.message }
  if (now < stallsAt(error)) {
    const nextDeadline = earliest([status.nextDeadline, stallsAt(error)])
    return { ...status, causes: [...status.causes, cause], nextDeadline }
  }
  return {
    ...status,
    verdict: 'Stalled',
    reason: error.reason,
    causes: [cause, ...status.causes.filter(({ type }) => type !== 'Holders')],
    remedies: listRemedies(error),
    // A deadline ends nothing while the write that would act on it fails.
    holders: status.holders.map(({ until: _, ...holder }) => holder),
  }
}

/** Whether it is a request that fails, be it a move or any other, that stalls a rollout. */
export function isStalledByRequest({ verdict, reason }: Status): boolean {
  return verdict === 'Stalled' && RETRIED_REASONS.includes(reason)
}

function listRemedies(error: RequestError): WayOut[] {
  if (error.reason === 'TooCostly') return [remedy('RaiseSubrequests', { field: 'subrequests' })]
  return isRefusal(error) ? AFTER_REFUSAL : [remedy('RemoveCause')]
}

function isRefusal({ reason }: RequestError): boolean {
  return reason === 'WriteRefused' || reason === 'ReadRefused' || reason === 'TooCostly'
}
