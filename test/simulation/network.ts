import { serve, statusReply } from '../fake/api.ts'
import { drawFate, PROMPT } from './faults.ts'

const UNREACHABLE = { lands: [], failure: 'reset', wait: 5, fault: 'outage' }
const STRAY_404 = { status: 404, text: '404 page not found', isStray: true }
const ERRORS = {
  reset: new TypeError('injected: the connection was lost'),
  timeout: Object.assign(new Error('injected: timed out'), { name: 'TimeoutError' }),
}

export const SECRETS = {
  HEADROOM_SECRET: '0123456789abcdef0123456789abcdef',
  TOKEN: 'token',
  HOOK: 'https://hook.invalid/',
}

/** Where a cluster's Kubernetes paths are served, to whoever does not go over its link. */
export const urlOf = (cluster) => `http://${cluster}.invalid`

/** The `Runtime` of one invocation of the Worker. Once that is dead, nothing answers it again. */
export function runtimeOf(sim, invocation) {
  const { clock } = sim
  return {
    now: () => clock.now + invocation.skew,
    sleep: (delay, cancel) =>
      new Promise((resolve) => clock.after(delay, () => invocation.isDead || resolve(), cancel)),
    fetch: (url, init) =>
      new Promise((resolve, reject) => {
        if (invocation.isDead) return
        const answer = sim.outside?.(url, init, invocation)
        if (answer) return resolve(answer)
        const [, cluster, path] = /^http:\/\/([^.]+)\.invalid(.*)$/.exec(url)
        const request = requestOf(cluster, { ...init, path }, invocation)
        transmit(sim, request, fateOf(sim, request), (outcome) => {
          if (invocation.isDead) return
          if (outcome instanceof Error) reject(outcome)
          else resolve(responseOf(outcome))
        })
      }),
  }
}

/** Plays out a request's fate. Unless the sender dies of it, `answer` gets a reply or an error. */
export function transmit(sim, request, { lands, failure, wait, fault }, answer) {
  const { clock } = sim
  if (fault) sim.inject(fault, request)
  if ((failure || lands.length > 1) && mayTell(request)) sim.mayHaveLostEvent = true
  if (failure === 403) sim.hasBeenRefused = true
  const delay = request.path.includes('/leases') ? wait : Math.max(...lands)
  if (delay > 2000 && mayMove(request)) sim.onStraggler?.(delay)
  const conclude = (outcome) => clock.after(wait, () => answer(outcome))

  const replies = []
  for (const delay of lands) {
    clock.after(delay, () => {
      replies.push(land(sim, request))
      if (failure || replies.length < lands.length) return
      // Asking whether a tick may rest draws nothing, and so leaves the rest of a schedule as it is.
      conclude(request.path === '/rest' ? replies[0] : sim.random.pick(replies))
    })
  }
  if (failure === 'death') request.by.die()
  else if (failure in ERRORS) conclude(ERRORS[failure])
  else if (failure === 'gateway') conclude(STRAY_404)
  else if (failure) conclude(statusReply(failure, `injected: HTTP ${failure}`))
}

export const isDryRun = ({ path }) => path.includes('dryRun=All')
/** An event, or the write of a status that one follows. */
const mayTell = ({ path, body = '' }) => path.includes('/events') || holdsStatus(body)
export const holdsStatus = (body) => /"conditions"|\\"verdict\\"|\/ledger"/.test(body)
export const mayMove = ({ method, path }) => method !== 'GET' && !/\/(events|status)\b/.test(path)

export function requestOf(cluster, { method, path, headers, body }, by) {
  const { 'content-type': type, 'idempotency-key': key } = headers
  const { 'headroom-watch-scope': scope, 'headroom-not-older-than': floor } = headers
  return { cluster, method, path, type, key, scope, floor, body, by }
}

export function fateOf(sim, request) {
  // This ends at the proxy, whose faults are in resting.ts.
  if (request.path === '/rest') return sim.unreachable.has(request.cluster) ? UNREACHABLE : PROMPT
  if (request.method !== 'GET' && !isDryRun(request)) checkKey(sim, request)
  if (sim.unreachable.has(request.cluster)) return UNREACHABLE
  const index = sim.script.findIndex(({ pattern }) => pattern.test(describe(request)))
  if (index < 0) return drawFate(sim.random, sim.weather, request)
  return sim.script.splice(index, 1)[0].fate
}

/** A proxy answers a key that it knows from memory, so only a retry may repeat one. */
function checkKey(sim, request) {
  const { key, by, path, body } = request
  const first = sim.writesByKey.get(key) ?? request
  sim.writesByKey.set(key, first)
  if (!key || first.by !== by || first.path !== path || first.body !== body)
    sim.fail('key', `two different writes have the idempotency key ${key}`)
  if (!body.includes('"holderIdentity":"headroom"')) {
    sim.writes++
    sim.lastWrite = request
  }
}

function land(sim, request) {
  const { random, weather } = sim
  const early = answerEarly(sim, request) ?? sim.caches?.answer(request)
  if (early) {
    sim.note?.(`${describe(request)} -> ${early.status}`, request.body)
    return early
  }
  const store = sim.stores[request.cluster]
  const quirks = {
    pageSize: weather.has('short pages') && random.chance(0.2) ? 2 : undefined,
    compacted: weather.has('expired token') && random.chance(0.2),
    cacheLag: random.between(0, 20),
  }
  store.writer = request.by
  const findToken = request.scope && sim.proxies?.[request.cluster].beginRead(request)
  const reply = serve(store, request, quirks)
  if (findToken) reply.token = findToken(reply.status)
  store.writer = undefined
  sim.caches?.noteLanded(request, reply)
  if (request.method !== 'GET' && sim.clock.now > request.landsBy)
    sim.fail('late', `${describe(request)} landed after its reservation may have lapsed`)
  // Trying a refused write again is how a rollout learns that the cause has gone. That is rest too.
  if (reply.status === 403 && request.method !== 'GET' && !isDryRun(request)) sim.writes--
  sim.hasBeenRefused ||= reply.status === 403
  if (reply.status === 410) sim.inject('expired token', request)
  else if (quirks.pageSize && reply.text.includes('"continue"')) sim.inject('short pages', request)
  sim.note?.(`${describe(request)} -> ${reply.status}`, request.body)
  return reply
}

/** The answer to a request that does not get as far as the store. */
function answerEarly(sim, request) {
  if (request.path === '/apis') return statusReply(403, 'the proxy does not relay discovery')
  if (request.path === '/rest')
    return sim.proxies?.[request.cluster].answer(request) ?? statusReply(404, 'no such path')
  sim.onRequest?.(request)
  const { obstacle } = sim
  if (obstacle?.stops(request)) {
    obstacle.met.push(request)
    sim.onFault?.(request)
    return statusReply(obstacle.status, obstacle.words)
  }
  return undefined
}

export function describe({ by, cluster, method, path }) {
  const short = path.replace(/^\/(api|apis\/[^/]+)\/[^/]+(\/namespaces)?|\?.*$/g, '')
  return `#${by.id} ${isDryRun({ path }) ? 'TRY' : method} ${cluster}${short}`
}

export function headersOf({ status, isStray = false, token = undefined }) {
  return {
    ...(token && { 'headroom-watch-token': token }),
    ...(status === 429 && { 'retry-after': '1' }),
    ...(!isStray && { 'audit-id': 'id' }),
  }
}

/** As much of a `Response` as the client uses, at a fraction of the cost of a real one. */
export function responseOf(reply) {
  const [{ status, text }, headers] = [reply, headersOf(reply)]
  const blocks = [Buffer.from(text)].values()
  const body = { getReader: () => ({ read: async () => blocks.next(), cancel: async () => {} }) }
  return { status, headers: { get: (name) => headers[name] ?? null }, body, text: async () => text }
}
