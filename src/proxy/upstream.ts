/** The connection to one API server. In this folder, "upstream" always means that server. */
import http, { type IncomingMessage } from 'node:http'
import https from 'node:https'
import { Credentials } from './credentials.ts'
import type { KubeConfig } from './kube-config.ts'

export interface UpstreamRequest {
  method: string
  /** With its query. */
  path: string
  headers: Record<string, string>
  body?: Uint8Array
  signal?: AbortSignal
}

/** Sends a request to one API server with our credentials. Resolves when the headers arrive. */
export type Upstream = (request: UpstreamRequest) => Promise<IncomingMessage>

/** Under the idle timeout of common load balancers, so that they never close a socket under us. */
const POOL = { keepAlive: true, timeout: 30_000, scheduling: 'lifo' } as const

/** The API server of a kubeconfig's current context. */
export function createUpstream(kubeconfig: KubeConfig): Upstream {
  const cluster = kubeconfig.getCurrentCluster()
  if (!cluster)
    throw new Error(
      `context "${kubeconfig.getCurrentContext()}" names no cluster in the kubeconfig`,
    )
  const server = cluster.server.replace(/\/+$/, '')
  const transport = server.startsWith('https:') ? https : http
  // The library's own agent opens a connection for each request, and never renews its certificate.
  // It is used only where the kubeconfig names an HTTP proxy.
  const pool = cluster.proxyUrl ? undefined : new transport.Agent(POOL)
  const credentials = new Credentials(kubeconfig)

  return async ({ method, path, headers, body, signal }) => {
    const own = await credentials.load(signal)
    const options = {
      ...own,
      method,
      signal,
      headers: { ...headers, ...own.headers },
      agent: pool ?? own.agent,
    }
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      transport
        .request(server + path, options, resolve)
        .on('error', reject)
        .end(body)
    })
    if (response.statusCode === 401) credentials.forget()
    return response
  }
}
