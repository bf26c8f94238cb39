/**
 * What stands in a rollout's way until a user removes it: a quota, a policy, a missing right, or a
 * server that keeps failing. An obstacle goes by requests alone, so every world has them.
 */
import { parseRoute } from '../fake/api.ts'

const isWrite = ({ method }) => method !== 'GET'
const always = () => true

/** Each says which request it can be raised against, and which others it then stops as well. */
const OBSTACLES = {
  quota: { status: 403, fits: ({ method }) => method === 'POST', stops: isAlike },
  policy: { status: 422, fits: isWrite, stops: isAlike },
  'missing right': { status: 403, fits: always, stops: isAlike },
  'broken webhook': { status: 500, fits: always, stops: isAlike },
  'full database': { status: 500, fits: isWrite, stops: (_, request) => isWrite(request) },
}

/** A request's kind, as RBAC or an admission rule would match it. */
export function classifyRequest({ method, path }) {
  const { plural, name, subresource } = parseRoute(path)
  const verb = method === 'GET' && !name ? 'LIST' : method
  return [verb, plural, subresource].filter(Boolean).join(' ')
}

function isAlike(first, request) {
  return classifyRequest(first) === classifyRequest(request)
}

/** From now on, this request and those like it meet an obstacle. */
export function raiseObstacle(sim, name, first) {
  const { status, stops } = OBSTACLES[name]
  sim.inject(`obstacle: ${name}`)
  sim.note?.(`an obstacle stops ${classifyRequest(first)} in ${first.cluster}: ${name}`)
  sim.hasBeenRefused ||= status !== 500
  sim.obstacle = {
    status,
    words: `injected: a lasting ${name}`,
    stops: (request) => request.cluster === first.cluster && stops(first, request),
    /** The requests that it has stopped. */
    met: [],
  }
}

/** Lets some requests go by, and raises an obstacle against the next that it fits. */
export function planObstacle(sim) {
  const name = sim.random.pick(Object.keys(OBSTACLES))
  const { fits } = OBSTACLES[name]
  // Most requests are reads, which would leave the writes with too few obstacles.
  const isWanted = sim.random.chance(0.7) ? (one) => isWrite(one) && fits(one) : fits
  let spared = sim.random.between(0, 9)
  sim.onRequest = (request) => {
    if (!isWanted(request) || spared-- > 0) return
    sim.onRequest = undefined
    raiseObstacle(sim, name, request)
  }
}
