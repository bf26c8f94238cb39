/**
 * Keeps a list's pages small in bytes, though the API server counts them only in objects. The Worker
 * and the proxy both stop reading a page that is too large, and ask for it again with a lower `limit`.
 */

export const MAX_PAGE_OBJECTS = 500
const MAX_PAGE_BYTES = 8 * 2 ** 20
/** A page is aimed at this share of the bound, since the next objects may be larger than the last. */
const FILL = 0.75

/** How much to read of a page. One object is taken at any size, or the list could never go on. */
export function maxPageBytes(limit: number): number {
  return limit > 1 ? MAX_PAGE_BYTES : Infinity
}

/**
 * The limit for a page that was too large, judged by how many objects were in the part that was read.
 * That count is a guess, so the limit is at least halved: 500 comes down to 1 in eight steps at most.
 */
export function shrinkLimit(limit: number, partRead: string): number {
  const objects = partRead.match(/"resourceVersion":/g)?.length ?? 0
  return Math.max(1, Math.floor(Math.min(objects * FILL, limit / 2)))
}

/** The limit for the page that follows one of this size. */
export function growLimit(limit: number, bytes: number): number {
  const fitting = Math.floor((limit * MAX_PAGE_BYTES * FILL) / bytes)
  return Math.min(MAX_PAGE_OBJECTS, Math.max(limit, fitting))
}
