/** Why an object is not healthy, and the wording that all the rules share. */
import type * as z from 'zod'
import { describeIssues } from '../kube/errors.ts'

export interface Trouble {
  state: 'Progressing' | 'Failed'
  /** Completes a sentence that starts with the object's name. */
  message: string
  /** True only on evidence that nothing of the object serves. */
  isDown?: boolean
}

export function progressing(message: string): Trouble {
  return { state: 'Progressing', message }
}

export function failed(cause: string): Trouble {
  return { state: 'Failed', message: `has failed: ${cause}` }
}

export function unobserved(): Trouble {
  return progressing('has not been seen by its controller yet')
}

export function unreadable(error: z.ZodError): Trouble {
  return progressing(`cannot be judged: ${describeIssues(error)}`)
}
