/** How large a release may be. Sizes are those of compact JSON in UTF-8. */
import { type Failure, rejected } from '../kube/errors.ts'

const MIB = 2 ** 20

export const MAX_OBJECTS = 2000
export const MAX_RELEASE_BYTES = 16 * MIB
/** The API server takes no larger request. */
export const MAX_OBJECT_BYTES = 3 * MIB

/** A value's size, as the limits count it. */
export function measure(value: unknown): number {
  return new TextEncoder().encode(JSON.stringify(value)).length
}

export function checkReleaseSize(objects: number, bytes: number): Failure | undefined {
  const excess =
    (objects > MAX_OBJECTS && `${MAX_OBJECTS} objects`) ||
    (bytes > MAX_RELEASE_BYTES && `${MAX_RELEASE_BYTES / MIB} MiB as JSON`)
  if (!excess) return undefined
  return rejected(
    `the release is over the limit of ${excess}; split it into rollouts that are joined by dependsOn`,
  )
}
