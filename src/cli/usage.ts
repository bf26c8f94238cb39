/** Mistakes in a command line: the error that stands for one, and checks of the values of flags. */
import type * as z from 'zod'
import { describeIssues, Failure } from '../kube/errors.ts'

/** The command line is wrong. The command exits with 2 for this, and with 1 for any other error. */
export class UsageError extends Failure {
  constructor(message: string) {
    super('rejected', message)
  }
}

/** Parses the value of a flag or an environment variable. The error starts with its `name`. */
export function check<T>(name: string, schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value)
  if (!error) return data
  // A flag's items have no field names, and a position in the list would mean nothing to its user.
  for (const { path } of error.issues) if (typeof path[0] === 'number') path.shift()
  throw new UsageError(`${name}: ${describeIssues(error)}`)
}

/** The items of a flag that may be repeated and may hold commas: `--manage a,b --manage c`. */
export function splitList(values: string[] | undefined): string[] | undefined {
  return values
    ?.flatMap((value) => value.split(','))
    .map((item) => item.trim())
    .filter(Boolean)
}
