/** Runs the proxy: as an HTTP server that the Worker calls, or with a link to the Worker for each cluster. */
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import { Hono } from 'hono'
import { createProxy, type ProxiedCluster } from './app.ts'
import { gzipReplies } from './compress.ts'
import { Dialler } from './link/dialler.ts'
import { Notifier, type NotifierOptions } from './notifier.ts'
import { watchThrough } from './rest/follow.ts'
import { Rest } from './rest/index.ts'

/** Longer than callers keep an idle connection, so the proxy never closes one that is about to be used. */
const KEEP_ALIVE = 120_000

export type ServedCluster = Omit<ProxiedCluster, 'onWrite' | 'onSend' | 'rules' | 'rest'> &
  Pick<NotifierOptions, 'rules'> & {
    /** Nothing is watched, so every tick sweeps. */
    isPollOnly?: boolean
  }

type Log = NotifierOptions['log']
type Handler = (request: Request) => Response | Promise<Response>

interface Distance {
  /** The Worker runs on this machine, where compressing a reply would only cost time. */
  isWorkerLocal?: boolean
}

interface Listening {
  url: string
  close(): Promise<void>
}

export interface RunningProxy extends Listening {
  /** Starts watching, and sending change events to the Worker at this address. */
  notify(worker: string, log: Log): void
}

/** Serves the clusters on a port, to a Worker that has their `url`. */
export async function startProxy(
  clusters: readonly ServedCluster[],
  host: string,
  port: number,
  { isWorkerLocal }: Distance = {},
): Promise<RunningProxy> {
  const core = assemble(clusters)
  const compressing = new Hono().use(gzipReplies).all('*', (c) => core.dispatch(c.req.raw))
  const { url, close } = await listen(isWorkerLocal ? core.dispatch : compressing.fetch, host, port)
  return {
    url,
    notify(worker, log) {
      for (const cluster of clusters) core.watch(cluster, worker, log)
    },
    close() {
      core.stopWatching()
      return close()
    },
  }
}

export interface RunningLinks {
  /** Starts watching, and sending change events over the links. */
  notify(): void
  /** One line for each link that is down. */
  listProblems(): string[]
  close(): void
}

/** Dials the Worker for each cluster, and serves it over that link. It listens on no port. */
export function startLinks(
  clusters: readonly ServedCluster[],
  worker: string,
  log: Log,
  distance: Distance = {},
): RunningLinks {
  const { dispatch, watch, stopWatching } = assemble(clusters)
  const links = clusters.map((cluster) => {
    const { name, token, upstream } = cluster
    const dialler = new Dialler({
      cluster: name,
      token,
      upstream,
      dispatch,
      worker,
      log,
      ...distance,
    })
    dialler.start()
    return { cluster, dialler }
  })
  return {
    notify() {
      for (const { cluster, dialler } of links) watch(cluster, dialler, log)
    },
    listProblems: () =>
      links.flatMap(({ cluster, dialler: { problem } }) =>
        problem ? `${cluster.name}: ${problem}` : [],
      ),
    close() {
      stopWatching()
      for (const { dialler } of links) dialler.stop()
    },
  }
}

/** All that a proxy with links serves. `/healthz` leaves the links out, since a restart would not mend them. */
export function serveHealth(links: RunningLinks, host: string, port: number): Promise<Listening> {
  const app = new Hono()
  app.get('/healthz', (c) => c.text('ok'))
  app.get('/readyz', (c) => {
    const problems = links.listProblems()
    return problems.length === 0 ? c.text('ok') : c.text(problems.join('\n'), 503)
  })
  return listen(app.fetch, host, port)
}

/** The routes, and the notifiers that they tell of the Worker's own writes. */
function assemble(clusters: readonly ServedCluster[]): {
  dispatch: Handler
  watch(cluster: ServedCluster, worker: NotifierOptions['worker'], log: Log): void
  stopWatching(): void
} {
  const notifiers = new Map<string, Notifier>()
  const proxied = clusters.map(
    (cluster): ProxiedCluster => ({
      ...cluster,
      rest: cluster.isPollOnly
        ? undefined
        : new Rest(crypto.randomUUID(), watchThrough(cluster.upstream), () => performance.now()),
      onWrite: (reply) => notifiers.get(cluster.name)?.noteOwnWrite(reply),
      onSend: (answer) => notifiers.get(cluster.name)?.expectOwnWrite(answer),
    }),
  )
  const app = createProxy(proxied)
  return {
    dispatch: app.fetch,
    watch({ name, token, upstream, rules }, worker, log) {
      const notifier = new Notifier({ cluster: name, token, upstream, rules, worker, log })
      notifiers.set(name, notifier)
      notifier.start()
    },
    stopWatching() {
      for (const notifier of notifiers.values()) notifier.stop()
      for (const { rest } of proxied) rest?.close()
    },
  }
}

async function listen(handler: Handler, host: string, port: number): Promise<Listening> {
  const listener = getRequestListener(handler, { overrideGlobalObjects: false })
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE }, (request, response) => {
    // A cache in front of the proxy does not know the token header, so it would serve a stored
    // reply to anyone. The header is set before routing, so that no reply can lack it.
    response.setHeader('cache-control', 'no-store')
    return listener(request, response)
  })
  await once(server.listen(port, host), 'listening')
  const bound = server.address() as AddressInfo
  return {
    url: `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
    async close() {
      server.close()
      server.closeAllConnections()
      await once(server, 'close')
    },
  }
}
