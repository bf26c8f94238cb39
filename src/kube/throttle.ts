/**
 * Keeps a client from sending many large bodies at once. An API server works for a second or more on
 * a large CRD. Given a dozen together, a small one answers none in time, and no pass would get further.
 */

/** A smaller body never waits. */
const LARGE = 32 * 1024
const MOST_IN_FLIGHT = 2 ** 20

export class Throttle {
  readonly #waiting: (() => void)[] = []
  #inFlight = 0

  /** A body that is alone goes at any size. `afterWaiting` may throw, and then nothing is sent. */
  async run<T>(size: number, send: () => Promise<T>, afterWaiting: () => void): Promise<T> {
    if (size < LARGE) return send()
    while (this.#inFlight > 0 && this.#inFlight + size > MOST_IN_FLIGHT) {
      await new Promise<void>((resolve) => this.#waiting.push(resolve))
      afterWaiting()
    }
    this.#inFlight += size
    try {
      return await send()
    } finally {
      this.#inFlight -= size
      for (const wake of this.#waiting.splice(0)) wake()
    }
  }
}
