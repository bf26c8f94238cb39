/** Reaches API servers with the user's own kubeconfig, with no proxy or Worker in between. */
import type { Site } from '../../engine/index.ts'
import { listReservations, RESERVATION_KEY } from '../../engine/index.ts'
import { Client } from '../../kube/client.ts'
import { type Connection, type Runtime, systemRuntime } from '../../kube/transport.ts'
import { CONTROLLER_NAMES } from '../../protocol/names.ts'
import { exchange, makeStatusReply, respond } from '../../proxy/forward.ts'
import { buildSite, type LocalConfig } from '../config-file.ts'
import type { KubeContext } from './kubeconfig.ts'

/** A runtime whose `fetch` takes a cluster's name and a path for a URL, as in `prod/api/v1/pods`. */
export function directRuntime(contexts: readonly KubeContext[]): Runtime {
  const fetch = async (url: string, init: RequestInit): Promise<Response> => {
    const [cluster] = url.split('/', 1)
    const context = contexts.find(({ name }) => name === cluster)
    if (!context)
      return respond(
        makeStatusReply(401, `cluster ${cluster} is needed too; add it with --context`),
      )
    const body = typeof init.body === 'string' ? Buffer.from(init.body) : undefined
    const headers = {
      ...Object.fromEntries(new Headers(init.headers)),
      'content-length': String(body?.length ?? 0),
    }
    const request = {
      method: init.method ?? 'GET',
      path: url.slice(context.name.length),
      headers,
      body,
    }
    return respond(await exchange(context.upstream, request))
  }
  return { ...systemRuntime, fetch }
}

export function connectDirectly(context: KubeContext): Connection {
  return { url: context.name, headers: {}, runtime: directRuntime([context]) }
}

export function clientFor(context: KubeContext): Client {
  return new Client(connectDirectly(context))
}

/**
 * The engine's settings for reading a cluster. Without the Worker's configuration, a controller is
 * taken to manage the cluster if it holds reservations there. That is a guess, so never write by it.
 */
export async function inferSite(
  context: KubeContext,
  file: LocalConfig | undefined,
  namespace: string | undefined,
): Promise<Site> {
  const reservations = file
    ? []
    : [...(await listReservations(clientFor(context), namespace)).values()]
  const manage = CONTROLLER_NAMES.filter((name) =>
    reservations.some(({ labels }) => labels?.[RESERVATION_KEY] === name),
  )
  return buildSite(context.name, file, manage)
}
