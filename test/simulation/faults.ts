/**
 * The bounds that the promises assume. They are written out, and not imported, so that a product
 * that allows for less than it states is caught.
 */
export const REQUEST_LIFE = 25_000
export const CLOCK_SKEW = 5000
/** How long an error that may pass is given to do so. */
export const TRANSIENT_FOR = 30_000
/** How old a list from a proxy's cache may be. */
export const CACHE_AGE = 2000
export const TIMEOUT = 10_000

/**
 * What becomes of one request.
 * - `lands`: when each copy reaches the server, counted from when it was sent.
 * - `failure`: what the sender gets in place of the server's answer: `reset`, `timeout`, `death`,
 *   `gateway` for a 404 that is not the API server's, or an HTTP status.
 * - `wait`: how long the sender waits for a failure, or for the answer once the last copy has
 *   landed. So no copy lands after the server's answer has been delivered.
 */
export const PROMPT = { lands: [1], wait: 1 }

const soon = (random) => random.between(1, 40)
const late = (random) => random.pick([random.between(1, REQUEST_LIFE), REQUEST_LIFE])
/** What a sender that got no answer cannot know. */
const unknown = (random) =>
  random
    .pick([[], [soon], [late], [late], [soon, late], [soon, late]])
    .map((delay) => delay(random))

export const REQUEST_FAULTS = {
  death: (random) => ({ lands: unknown(random), failure: 'death', wait: 0 }),
  'lost reply': (random) => ({ lands: unknown(random), failure: 'reset', wait: soon(random) }),
  timeout: (random) => ({ lands: unknown(random), failure: 'timeout', wait: TIMEOUT }),
  '5xx': (random) => ({
    lands: unknown(random),
    failure: random.pick([500, 502, 503, 504]),
    wait: soon(random),
  }),
  429: (random) => ({ lands: [], failure: 429, wait: soon(random) }),
  "a gateway's 404": (random) => ({ lands: [], failure: 'gateway', wait: soon(random) }),
  refusal: (random, { method }) =>
    method === 'GET' ? PROMPT : { lands: [], failure: random.pick([403, 409]), wait: soon(random) },
  delay: (random) => ({ lands: [random.between(100, TIMEOUT - 100)], wait: soon(random) }),
  duplicate: (random) => ({ lands: [soon(random), random.between(40, 6000)], wait: soon(random) }),
  /** The answer has come, and the Worker is not running. */
  freeze: (random) => ({ lands: [soon(random)], wait: random.pick([1000, 4900, 12_000, 40_000]) }),
}

const OTHER_FAULTS = [
  'skew',
  'short pages',
  'expired token',
  'redelivery',
  'lost message',
  'outage',
]

const FAULTS = [...Object.keys(REQUEST_FAULTS), ...OTHER_FAULTS]

export const CALM = { kinds: [], has: () => false, readRate: 0, writeRate: 0, latency: 1 }

/** A schedule has only some of the faults: with all at once, few passes would get as far as a move. */
export function drawWeather(random) {
  const present = new Set(FAULTS.filter(() => random.chance(0.5)))
  return {
    kinds: Object.keys(REQUEST_FAULTS).filter((kind) => present.has(kind)),
    has: (fault) => present.has(fault),
    readRate: random.pick([0, 0.02, 0.08]),
    writeRate: random.pick([0.1, 0.3, 0.6]),
    latency: random.pick([10, 40, 400]),
  }
}

export function drawFate(random, { kinds, readRate, writeRate, latency }, request) {
  // Faults that stop a pass at its reservation would keep it from the writes that matter.
  const isBookkeeping = request.method === 'GET' || request.path.includes('/leases')
  if (kinds.length === 0 || !random.chance(isBookkeeping ? readRate : writeRate))
    return { lands: [random.between(1, latency)], wait: random.between(1, latency) }
  const fault = random.pick(kinds)
  return { ...REQUEST_FAULTS[fault](random, request), fault }
}
