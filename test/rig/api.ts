/** An administrator's client for the API server. It shares no code with the product. */
import https from 'node:https'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'

/** Paths are plain API paths. Every method but `request` throws on a status that is not 2xx. */
export function createApi({ url, ca, token }) {
  const agent = new https.Agent({ ca, keepAlive: true, maxSockets: 64 })
  const open = (method, path, body, type = 'application/json', signal = undefined) =>
    new Promise((resolve, reject) => {
      const text = typeof body === 'object' ? JSON.stringify(body) : (body ?? '')
      const headers = {
        authorization: `Bearer ${token}`,
        'content-type': type,
        'content-length': Buffer.byteLength(text),
      }
      https
        .request(url + path, { method, agent, headers, signal }, resolve)
        .on('error', reject)
        .end(text)
    })

  /** Resolves to `{ status, body }` whatever the status. */
  async function request(method, path, body = undefined, type = undefined) {
    const response = await open(method, path, body, type)
    const text = Buffer.concat(await response.toArray()).toString()
    return { status: response.statusCode, body: /^[{[]/.test(text) ? JSON.parse(text) : text }
  }

  async function must(method, path, body = undefined, type = undefined) {
    const reply = await request(method, path, body, type)
    if (reply.status < 300) return reply.body
    throw Object.assign(
      new Error(`${method} ${path}: ${reply.status} ${reply.body.message ?? reply.body}`),
      { status: reply.status },
    )
  }

  /**
   * Calls `onEvent(type, object)` for what exists (as `LISTED`) and then for every change, in order.
   * It resumes across API server restarts, and calls `onGap` if it had to list again.
   */
  async function watch(path, onEvent, onGap = () => {}) {
    const stop = new AbortController()
    const list = async () => {
      const { items, metadata } = await must('GET', path)
      for (const item of items) onEvent('LISTED', item)
      return metadata.resourceVersion
    }
    let version = await list()
    const follow = async () => {
      if (!version) {
        onGap()
        version = await list()
      }
      const query = `${path.includes('?') ? '&' : '?'}watch=true&resourceVersion=${version}`
      const response = await open('GET', path + query, undefined, undefined, stop.signal)
      if (response.statusCode !== 200) return response.resume()
      for await (const line of createInterface({ input: response })) {
        const { type, object } = JSON.parse(line)
        version = type === 'ERROR' ? undefined : object.metadata.resourceVersion
        if (version) onEvent(type, object)
      }
    }
    void (async () => {
      while (!stop.signal.aborted) {
        // A lost connection has a code. Anything else is a fault in the caller, and must not be hidden.
        await follow().catch((error) =>
          error.code || error.status || error instanceof SyntaxError
            ? undefined
            : Promise.reject(error),
        )
        await sleep(100)
      }
    })()
    return { stop: () => stop.abort() }
  }

  return {
    request,
    watch,
    get: (path) => must('GET', path),
    list: async (path) => (await must('GET', path)).items,
    create: (path, body) => must('POST', path, body),
    patch: (path, body, type = 'application/merge-patch+json') => must('PATCH', path, body, type),
    delete: (path, body = undefined) => must('DELETE', path, body),
    close: () => agent.destroy(),
  }
}
