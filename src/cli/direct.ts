import { Client } from '../kube/client.ts'
import { systemRuntime } from '../kube/transport.ts'
import { exchange, respond } from '../proxy/forward.ts'
import type { Context } from './kubeconfig.ts'

/** A client that goes straight to a context's API server, with the user's own credentials. */
export function clientFor({ upstream }: Context): Client {
  const fetch = async (path: string, init: RequestInit): Promise<Response> => {
    const body = typeof init.body === 'string' ? Buffer.from(init.body) : undefined
    const headers = {
      ...Object.fromEntries(new Headers(init.headers)),
      'content-length': String(body?.length ?? 0),
    }
    return respond(await exchange(upstream, { method: init.method ?? 'GET', path, headers, body }))
  }
  return new Client({ url: '', headers: {}, runtime: { ...systemRuntime, fetch } })
}
