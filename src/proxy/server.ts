/** Runs the proxy as an HTTP server, with a notifier for each cluster if one is asked for. */
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import { createProxy, type ProxiedCluster } from './app.ts'
import { Notifier, type NotifierOptions } from './notifier.ts'

/** Longer than callers keep an idle connection, so the proxy never closes one that is about to be used. */
const KEEP_ALIVE = 120_000

export type ServedCluster = Omit<ProxiedCluster, 'onWrite' | 'rules'> &
  Pick<NotifierOptions, 'rules'>

export interface RunningProxy {
  url: string
  /** Starts watching, and sending change events to the Worker at this address. */
  notify(worker: string, log: NotifierOptions['log']): void
  close(): Promise<void>
}

export async function startProxy(
  clusters: readonly ServedCluster[],
  host: string,
  port: number,
): Promise<RunningProxy> {
  const notifiers = new Map<string, Notifier>()
  const app = createProxy(
    clusters.map((cluster) => ({
      ...cluster,
      onWrite: (reply) => notifiers.get(cluster.name)?.noteOwnWrite(reply),
    })),
  )
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false })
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
    notify(worker, log) {
      for (const { name, token, upstream, rules } of clusters) {
        const notifier = new Notifier({ cluster: name, token, upstream, rules, worker, log })
        notifiers.set(name, notifier)
        notifier.start()
      }
    },
    async close() {
      for (const notifier of notifiers.values()) notifier.stop()
      server.close()
      server.closeAllConnections()
      await once(server, 'close')
    },
  }
}
