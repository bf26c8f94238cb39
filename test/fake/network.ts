/** The way from a pass to the clusters in memory, where requests are recorded, held up or failed. */
import { parseRoute, serve, statusReply } from './api.ts'

const VERBS = { POST: 'create', PATCH: 'patch', DELETE: 'delete' }

/** In milliseconds. Unlike the time of day, it hardly depends on what else the machine runs. */
export function readProcessorTime() {
  const { user, system } = process.threadCpuUsage()
  return (user + system) / 1000
}

export const isRead = ({ verb }) => verb === 'get' || verb === 'list'

/** A pattern is a function of a request, or some of its fields. */
export const matches = (pattern, request) =>
  typeof pattern === 'function'
    ? pattern(request)
    : Object.entries(pattern).every(([field, value]) => request[field] === value)

/**
 * A `Runtime` whose `fetch` is answered by `clusters`. Each request is added to `requests`, and
 * waits for what `delay` returns for it. Nothing here moves the clock, not even a sleep.
 */
export function createRuntime(clusters, clock, { requests = [], delay = undefined } = {}) {
  return {
    now: () => clock.now,
    sleep: async () => {},
    async fetch(url, { method, headers, body }) {
      const { hostname, pathname, search } = new URL(url)
      const cluster = clusters[hostname.replace('.invalid', '')]
      const call = { method, path: pathname + search, type: headers['content-type'], body }
      const request = describeRequest(cluster, call)
      requests.push(request)
      await delay?.(request)
      const start = readProcessorTime()
      const { status, text } = answer(cluster, call, request)
      cluster.servingTime += readProcessorTime() - start
      return new Response(text, { status, headers: { 'audit-id': 'fake' } })
    },
  }
}

function describeRequest(cluster, { method, path, body }) {
  const { group, plural, namespace, name, subresource } = parseRoute(path)
  const resource = cluster.store.resources.find((r) => r.group === group && r.plural === plural)
  return {
    cluster: cluster.name,
    verb: VERBS[method] ?? (name || !plural ? 'get' : 'list'),
    isDryRun: path.includes('dryRun=All'),
    kind: resource?.kind,
    namespace,
    name: method === 'POST' ? JSON.parse(body).metadata.name : name,
    subresource,
  }
}

/** Notes on `request` what it changed, or how many items it listed. */
function answer({ store, faults, reorder }, call, request) {
  const fault = faults.find(({ pattern }) => matches(pattern, request))
  if (fault?.status === 0) throw new TypeError(fault.message)
  if (fault) return statusReply(fault.status, fault.message)

  const changes = store.history.length
  const reply = serve(store, call)
  const change = store.history[changes]
  if (change) Object.assign(request, { before: change.before, after: change.after })
  if (request.verb !== 'list' || reply.status !== 200) return reply

  const page = JSON.parse(reply.text)
  request.listed = page.items.length
  return reorder
    ? { ...reply, text: JSON.stringify({ ...page, items: reorder(page.items) }) }
    : reply
}
