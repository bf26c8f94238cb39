/** Runs asynchronous work a few items at a time. */

/**
 * Works through items, `width` at a time. After a failure no more are started, and it is thrown
 * only when the rest have ended, so that nothing is left running.
 */
export async function inParallel<T>(
  items: Iterable<T> | AsyncIterable<T>,
  width: number,
  work: (item: T) => Promise<void>,
): Promise<void> {
  // One generator feeds every lane, and a lane that throws closes it for all.
  const queue = (async function* () {
    yield* items
  })()
  const lane = async (): Promise<void> => {
    for await (const item of queue) await work(item)
  }
  const results = await Promise.allSettled(Array.from({ length: width }, lane))
  for (const result of results) if (result.status === 'rejected') throw result.reason
}
