/** The routes under `/api/v1/clusters`, which give clusters and their rollouts as JSON. */
import type { Context } from 'hono'
import { HTTPException } from 'hono/http-exception'
import * as z from 'zod'
import { isKind } from '../../engine/index.ts'
import {
  type ClusterState,
  type ClusterSummary,
  clusterStateSchema,
  clusterSummarySchema,
  PROBLEMS_HEADER,
  rolloutQuerySchema,
  rolloutSchema,
} from '../../protocol/api.ts'
import type { Cluster } from '../../protocol/config.ts'
import type { Deployment } from '../deployment.ts'
import type { AppEnv } from './context.ts'
import { createInspector } from './inspect.ts'
import { NO_NAMESPACE, requireCluster, requireValid } from './params.ts'
import { type App, type Route, replyWithJson } from './route.ts'

/** Node refuses a response with more than 16 KiB of headers. */
const LONGEST_HEADER = 8000
const QUERY_RULE = 'rollouts go by namespace, controller and name'

const headers = {
  [PROBLEMS_HEADER]: 'What could not be read, as a JSON array of strings in URI encoding',
}

const listClusters = {
  method: 'get',
  path: '/api/v1/clusters',
  operationId: 'listClusters',
  summary: 'The clusters in the configuration. None is contacted',
  reply: replyWithJson(z.array(clusterSummarySchema)),
} as const satisfies Route

const getCluster = {
  method: 'get',
  path: '/api/v1/clusters/:cluster',
  operationId: 'getCluster',
  summary: "A cluster's reachability, heartbeat and rollouts. It answers 200 for a dead one too",
  query: rolloutQuerySchema,
  reply: replyWithJson(clusterStateSchema),
} as const satisfies Route

const listRollouts = {
  method: 'get',
  path: '/api/v1/clusters/:cluster/rollouts',
  operationId: 'listRollouts',
  summary: "A cluster's rollouts, or 502 if it cannot be read at all",
  query: rolloutQuerySchema,
  reply: { ...replyWithJson(z.array(rolloutSchema)), headers },
} as const satisfies Route

const getRollout = {
  method: 'get',
  path: '/api/v1/clusters/:cluster/rollouts/:kind/:namespace/:name',
  operationId: 'getRollout',
  summary: 'One rollout. The namespace of a cluster-scoped one is - or _',
  reply: { ...replyWithJson(rolloutSchema), headers },
} as const satisfies Route

export function addClusterRoutes(app: App, deployment: Deployment): void {
  const { config, controllers } = deployment
  /** An unknown cluster is a 404, whatever else is wrong with the request. */
  const inspect = (c: Context<AppEnv, '/:cluster'>, query: object): Promise<ClusterState> =>
    createInspector(deployment, c.env)(
      requireCluster(config.clusters, c.req.param('cluster')),
      requireValid(rolloutQuerySchema.safeParse(query), QUERY_RULE),
    )

  app.addRoute(listClusters, (c) => c.json(config.clusters.map(summarizeCluster), 200))

  app.addRoute(getCluster, async (c) => c.json(await inspect(c, c.req.query()), 200))

  app.addRoute(listRollouts, async (c) => {
    const state = await inspect(c, c.req.query())
    if (!state.reachable && state.problems.length > 0) refuseAsUnreadable(state)
    return c.json(state.rollouts, 200, encodeProblems(state.problems))
  })

  app.addRoute(getRollout, async (c) => {
    const { kind, name, namespace: given } = c.req.param()
    const namespace = NO_NAMESPACE.includes(given) ? undefined : given
    const state = await inspect(c, { namespace, name })
    const rollout = state.rollouts.find(
      (found) => isKind(controllers, found.kind, kind) && found.namespace === (namespace ?? null),
    )
    if (rollout) return c.json(rollout, 200, encodeProblems(state.problems))
    // The rollout may be among what could not be read, so it must not be called missing.
    if (state.problems.length > 0) refuseAsUnreadable(state)
    throw new HTTPException(404, {
      message: `cluster ${state.name} has no rollout ${kind.slice(0, 63)}/${given}/${name}`,
    })
  })
}

function summarizeCluster({ name, labels, manage, hub }: Cluster): ClusterSummary {
  return { name, labels, manage, hub: hub ?? null }
}

function refuseAsUnreadable({ name, problems }: ClusterState): never {
  throw new HTTPException(502, { message: `cluster ${name} cannot be read: ${problems[0]}` })
}

/** The header that lists as many problems as fit, and then says how many more there are. */
function encodeProblems(problems: string[]): Record<string, string> {
  for (let kept = Math.min(problems.length, 20); problems.length > 0; kept--) {
    const more = kept < problems.length ? [`and ${problems.length - kept} more problems`] : []
    const value = encodeURIComponent(JSON.stringify([...problems.slice(0, kept), ...more]))
    if (value.length <= LONGEST_HEADER) return { [PROBLEMS_HEADER]: value }
  }
  return {}
}
