/**
 * Lends API servers to test files, one file at a time, and resets them in between. The pool lives
 * in vitest's main process and starts an API server only when it has none to spare.
 *
 * A loan is an open HTTP response, so it lasts until the file's process ends. Every program that
 * the file started ends with that process, so no Worker or stand-in can reach the next borrower.
 */
import { once } from 'node:events'
import http from 'node:http'
import { createInterface } from 'node:readline'
import { createApi } from './api.ts'
import { connectControlPlane, startApiServerAndEtcd } from './control-plane.ts'
import { startServer } from './http.ts'
import { recordCleanState } from './reset.ts'

/** For the tests in which admission changes a pod. */
const MUTATING_POLICIES = {
  'feature-gates': 'MutatingAdmissionPolicy=true',
  'runtime-config': 'admissionregistration.k8s.io/v1beta1=true',
}

/** Like `startControlPlane`, but the API server is the pool's: it takes no flags and is not killed. */
export async function borrowControlPlane(options = {}) {
  const pool = process.env.HEADROOM_TEST_POOL
  if (!pool) throw new Error('There is no pool outside `npm test`. Use startControlPlane.')
  return connectControlPlane(await takeLoan(pool), options)
}

/** Resolves to an API server's `{ url, ca, token }`, which is ours until this process ends. */
export async function takeLoan(poolUrl) {
  const [response] = await once(http.get(poolUrl, { agent: false }), 'response')
  const [line] = await once(createInterface({ input: response }), 'line')
  response.socket?.unref()
  const { access, error } = JSON.parse(line)
  if (error) throw new Error(`The pool could not lend an API server: ${error}`)
  return access
}

export async function startPool() {
  const started = []
  const spare = []

  async function startShared() {
    const server = await startApiServerAndEtcd(MUTATING_POLICIES)
    const api = createApi(server)
    started.push(() => {
      api.close()
      return server.stop()
    })
    const { url, ca, token, etcdUrl } = server
    return { access: { url, ca, token }, reset: await recordCleanState(api, etcdUrl) }
  }

  const { url, stop } = await startServer(async (_request, response) => {
    const returned = once(response, 'close')
    try {
      const used = spare.shift()
      await used?.reset()
      const server = used ?? (await startShared())
      response.write(`${JSON.stringify({ access: server.access })}\n`)
      await returned
      spare.push(server)
    } catch (error) {
      response.end(`${JSON.stringify({ error: error.stack })}\n`)
    }
  })
  return { url, stop: () => Promise.all([stop(), ...started.map((stopOne) => stopOne())]) }
}

/** Vitest's global setup. */
export async function setup() {
  // Kubernetes' programs then spend less of the machine on collecting garbage. Benchmarks do not come here.
  Object.assign(process.env, { GOGC: '300', GOMEMLIMIT: '1500MiB' })
  const pool = await startPool()
  process.env.HEADROOM_TEST_POOL = pool.url
  return pool.stop
}
