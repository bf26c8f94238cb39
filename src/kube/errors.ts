import type * as z from 'zod'

/** An answer other than success, from the API server or from something on the way to it. */
export class ApiError extends Error {
  override name = 'ApiError'
  readonly status: number

  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

/** No answer came. A write may have landed all the same. */
export class UnreachableError extends Error {
  override name = 'UnreachableError'
}

export function isNotFound(error: unknown): boolean {
  return error instanceof ApiError && error.status === 404
}

export function messageOf(error: unknown): string {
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
