/**
 * Reads a cluster's heartbeat and rollouts for the API, the metrics and the dashboard. It runs the
 * same code as a pass, and changes nothing: its only writes are dry runs.
 */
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
import type { Write } from '../../kube/write.ts'
import type { ClusterState, RolloutQuery } from '../../protocol/api.ts'
import type { Cluster, Config } from '../../protocol/config.ts'
import { CONTESTED_HEADER } from '../../protocol/link.ts'
import type { Deployment } from '../deployment.ts'
import { addressOf, createLocator, type Env } from '../env.ts'
import { describeRival } from '../link/identity.ts'
import { reach } from '../reach.ts'

/** How long one request to the API may spend on reading clusters, unless it asks for less. */
export const READ_TIMEOUT = 25_000

export type Inspect = (cluster: Cluster, query?: RolloutQuery) => Promise<ClusterState>

/**
 * Gives the function that reads clusters for one HTTP request. All of its reads share that
 * request's subrequests and one deadline. It does not throw: failures are listed as problems.
 */
export function createInspector(deployment: Deployment, env: Env, timeout = READ_TIMEOUT): Inspect {
  const { config, controllers } = deployment
  const runtime = reach(deployment, env)
  const meter = createReaderQuota(config)
  const deadline = AbortSignal.timeout(timeout)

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
    const contests = new Set<string>()
    const fetch: Runtime['fetch'] = async (url, init) => {
      const signal = AbortSignal.any(init.signal ? [deadline, init.signal] : [deadline])
      const response = await runtime.fetch(url, { ...init, signal }).catch((error) => {
        if (!deadline.aborted) throw error
        // A 504, because the client takes that for an outage and does not try again.
        return Response.json({ message: `not read within ${timeout / 1000} s` }, { status: 504 })
      })
      // Only a successful read of this cluster counts. A refused token, a login page or an answer
      // from its hub says nothing about it.
      const isOwn = url.startsWith(`${addressOf(cluster)}/api`)
      state.reachable ||= response.ok && isOwn
      const rival = isOwn && cluster.connect && response.headers.get(CONTESTED_HEADER)
      if (rival) contests.add(describeRival(rival))
      return response
    }
    try {
      const site = { cluster, config }
      const clients = await connect(site, createLocator(env), {
        runtime: { ...runtime, fetch },
        meter,
      })
      const sources = {
        ...clients,
        site,
        now,
        dryRun: (write: Write) => clients.cluster.dryRun(write),
      }
      // The heartbeat comes first, so that a cluster too large for the request quota still shows it.
      const { heartbeat, failure } = await readHeartbeat(sources)
      const { problems, ...found } = await report(controllers, sources, query)
      if (failure && !state.reachable) return { ...state, problems: [failure, ...contests] }
      if (failure) problems.push(`heartbeat: ${failure}`)
      return { ...state, ...found, heartbeat, problems: [...problems, ...contests] }
    } catch (error) {
      return { ...state, problems: [errorMessage(error)] }
    }
  }
}

export function createReaderQuota(config: Config): RequestQuota {
  const meter = new RequestQuota({
    requests: config.subrequests,
    bytes: Infinity,
    deadline: Infinity,
  })
  // A reader stores no status, so it has no need to keep requests back for one.
  meter.useHeldBack()
  return meter
}

/** The age in seconds past which a heartbeat is overdue: three ticks after it should have been renewed. */
function computeHeartbeatLimit({ intervalSeconds }: Config): number {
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
    const overdue = now - at > computeHeartbeatLimit(config) * 1000
    return { heartbeat: { at: new Date(at).toISOString(), overdue } }
  } catch (error) {
    return { heartbeat: null, failure: errorMessage(error) }
  }
}
