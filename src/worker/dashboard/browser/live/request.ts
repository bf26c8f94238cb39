/** Requests to the Worker, whose failures say whose fault they are. */

/** The Worker gave no usable answer. That is never a cluster's fault: a dead one gets a 200. */
export class WorkerFault extends Error {
  readonly isSignedOut: boolean

  constructor(message: string, isSignedOut = false) {
    super(message)
    this.isSignedOut = isSignedOut
  }
}

/** Longer than the 25 s that the Worker spends on a cluster. */
const TIMEOUT = 30_000

/**
 * A browser that was given the password for /dashboard/ sends it to /api/ only once it has been
 * challenged there. After that, a challenge would hold every request behind a login dialog, so we
 * ask the Worker to refuse without one.
 */
let hasSignedIn = false

/** A `GET`, or with a body, a `POST`. It throws only a {@link WorkerFault}. */
export async function request<T>(
  path: string,
  { body, timeout = TIMEOUT }: { body?: object; timeout?: number } = {},
): Promise<T> {
  const signal = AbortSignal.timeout(timeout)
  try {
    // The page's own address may have the password in it, and `fetch` refuses such an address.
    const response = await fetch(location.origin + path, {
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
      headers: hasSignedIn ? { 'x-requested-with': 'headroom' } : {},
      redirect: 'manual',
      signal,
    })
    if (!response.ok) throw await describeRefusal(response)
    hasSignedIn = true
    return await response.json()
  } catch (error) {
    if (error instanceof WorkerFault) throw error
    if (!navigator.onLine) throw new WorkerFault('This browser is offline')
    if (signal.aborted) throw new WorkerFault(`The Worker gave no answer in ${timeout / 1000} s`)
    if (error instanceof SyntaxError) throw new WorkerFault("The Worker's answer is not JSON")
    throw new WorkerFault('The Worker cannot be reached')
  }
}

async function describeRefusal(response: Response): Promise<WorkerFault> {
  if (response.status === 401)
    return new WorkerFault('The Worker no longer accepts this password', true)
  if (response.type === 'opaqueredirect')
    return new WorkerFault('A login page in front of the Worker wants you to sign in', true)
  const { error }: { error?: string } = await response.json().catch(() => ({}))
  return new WorkerFault(`The Worker answers ${response.status}${error ? `: ${error}` : ''}`)
}
