import type { Sources } from '../../engine/index.ts'
import {
  connect,
  HEARTBEAT_EVERY,
  lastHeartbeat,
  RequestQuota,
  report,
} from '../../engine/index.ts'
import { errorMessage } from '../../kube/errors.ts'
import type { Runtime } from '../../kube/transport.ts'
import type { ClusterState, RolloutQuery } from '../../protocol/api.ts'
import type { Cluster, Config } from '../../protocol/config.ts'
import type { Deployment } from '../deployment.ts'
import { createLocator, type Env } from '../env.ts'

/** How long one request to the API may spend on reading clusters, unless it asks for less. */
export const PATIENCE = 25_000

export type Inspect = (cluster: Cluster, query?: RolloutQuery) => Promise<ClusterState>

/**
 * Reads clusters on behalf of one request, and writes nothing. All of its reads share that
 * request's subrequests and one deadline. It does not throw: failures are listed as problems.
 */
export function inspector(deployment: Deployment, env: Env, patience = PATIENCE): Inspect {
  const { config, controllers, runtime } = deployment
  const meter = new RequestQuota({
    requests: config.subrequests,
    bytes: Infinity,
    deadline: Infinity,
  })
  const deadline = AbortSignal.timeout(patience)

  return async (cluster, query) => {
    const now = runtime.now()
    const state: ClusterState = {
      name: cluster.name,
      readAt: new Date(now).toISOString(),
      reachable: false,
      heartbeat: null,
      problems: [],
      rollouts: [],
    }
    const fetch: Runtime['fetch'] = async (url, init) => {
      const signal = AbortSignal.any(init.signal ? [deadline, init.signal] : [deadline])
      const response = await runtime.fetch(url, { ...init, signal }).catch((error) => {
        if (!deadline.aborted) throw error
        // As a gateway would, since the client takes that for an outage and does not try again.
        return Response.json({ message: `not read within ${patience / 1000} s` }, { status: 504 })
      })
      // A refused token or a login page is an answer too, but tells nothing of the cluster.
      state.reachable ||= response.ok && url.startsWith(`${cluster.url}/api`)
      return response
    }
    try {
      const site = { cluster, config }
      const clients = await connect(site, createLocator(env), {
        runtime: { ...runtime, fetch },
        meter,
      })
      const sources = { ...clients, site, now }
      // First, so that a cluster too large for the allowance still shows that it is being swept.
      const { heartbeat, failure } = await readHeartbeat(sources)
      const { rollouts, problems } = await report(controllers, sources, query)
      if (failure && !state.reachable) return { ...state, problems: [failure] }
      const isNew = failure && !problems.some((problem) => problem.endsWith(failure))
      if (isNew) problems.push(`heartbeat: ${failure}`)
      return { ...state, heartbeat, problems, rollouts }
    } catch (error) {
      return { ...state, problems: [errorMessage(error)] }
    }
  }
}

/** The age in seconds past which a heartbeat has missed its turn and two more ticks. */
function heartbeatLimit({ intervalSeconds }: Config): number {
  return HEARTBEAT_EVERY / 1000 + 3 * Math.max(60, intervalSeconds)
}

async function readHeartbeat({
  cluster,
  site: { config },
  now,
}: Sources): Promise<{ heartbeat: ClusterState['heartbeat']; failure?: string }> {
  if (config.observe) return { heartbeat: null }
  try {
    const at = await lastHeartbeat(cluster)
    if (at === undefined) return { heartbeat: { at: null, overdue: true } }
    const overdue = now - at > heartbeatLimit(config) * 1000
    return { heartbeat: { at: new Date(at).toISOString(), overdue } }
  } catch (error) {
    return { heartbeat: null, failure: errorMessage(error) }
  }
}
