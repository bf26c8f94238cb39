/** The one type of error, and the words that any error is reported in. */
import * as z from 'zod'

/**
 * - `rejected`: the same input would fail again, so somebody has to change it.
 * - `transient`: trying again may work. If it lasts, the rollout stalls and names it.
 */
export type FailureKind = 'rejected' | 'transient'

/** The failures that some caller treats in a way of its own. */
export type FailureCode =
  'NotFound' | 'Expired' | 'Throttled' | 'Unreachable' | 'QuotaSpent' | 'TooCostly'

/** Something that went wrong with a request or with outside data. Its message names the cause. */
export class Failure extends Error {
  override name = 'Failure'
  readonly kind: FailureKind
  readonly code: FailureCode | undefined
  /** The HTTP status, if an answer came. */
  readonly status: number | undefined

  constructor(
    kind: FailureKind,
    message: string,
    details: { code?: FailureCode; status?: number } = {},
  ) {
    super(message)
    this.kind = kind
    this.code = details.code
    this.status = details.status
  }
}

export function rejected(message: string): Failure {
  return new Failure('rejected', message)
}

/** The failure that an HTTP status stands for. 0 means that nothing answered. */
export function httpFailure(status: number, message: string): Failure {
  // What gateways answer for a server that they cannot reach; 520 and up are Cloudflare's.
  const isUnreachable = [0, 502, 503, 504].includes(status) || status >= 520
  const code = isUnreachable ? 'Unreachable' : CODES[status]
  const isTransient = isUnreachable || status >= 500 || [408, 409, 410, 429].includes(status)
  return new Failure(isTransient ? 'transient' : 'rejected', message, {
    code,
    status: status || undefined,
  })
}

const CODES: Record<number, FailureCode> = { 404: 'NotFound', 410: 'Expired', 429: 'Throttled' }

export function hasCode(error: unknown, code: FailureCode): boolean {
  return error instanceof Failure && error.code === code
}

/** Whatever was thrown, as a failure. Data that fails a schema, like a bug, will not mend by itself. */
export function toFailure(error: unknown): Failure {
  if (error instanceof Failure) return error
  return rejected(error instanceof z.ZodError ? describeIssues(error) : errorMessage(error))
}

export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** Names the field of each problem, as in `spec.replicas: Too small`. */
export function describeIssues(error: z.ZodError, root: PropertyKey[] = []): string {
  const named = error.issues.slice(0, 5).map((issue) => {
    const field = [...root, ...issue.path]
      .map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`))
      .join('')
      .replace(/^\./, '')
    const message = issue.code === 'invalid_key' ? issue.issues[0]?.message : issue.message
    return field ? `${field.slice(0, 300)}: ${message}` : message
  })
  const more = error.issues.length - named.length
  return named.join('; ') + (more > 0 ? `; and ${more} more` : '')
}

/** Cuts the middle out of a long message. The API server puts the cause last, after any value. */
export function shorten(message: string, longest: number): string {
  if (message.length <= longest) return message
  const kept = Math.floor((longest - 3) / 2)
  return `${message.slice(0, kept)} … ${message.slice(-kept)}`
}

/** Whether it is the data that is wrong, and not a request for it that has failed. */
export function isBadInput(error: unknown): error is Failure {
  return error instanceof Failure && error.kind === 'rejected' && error.status === undefined
}
