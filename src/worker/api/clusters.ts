/** The routes under `/api/v1/clusters`, which give clusters and their rollouts as JSON. */
import { createRoute } from '@hono/zod-openapi'
import type { HonoRequest } from 'hono'
import { HTTPException } from 'hono/http-exception'
import * as z from 'zod'
import { isKind } from '../../engine/index.ts'
import {
  type ClusterState,
  type ClusterSummary,
  PROBLEMS_HEADER,
  type RolloutQuery,
  rolloutQuerySchema,
} from '../../protocol/api.ts'
import type { Cluster } from '../../protocol/config.ts'
import type { Deployment } from '../deployment.ts'
import type { Env } from '../env.ts'
import type { App } from './context.ts'
import { createInspector } from './inspect.ts'
import { describeJson, FAILURE, SCHEMAS } from './openapi.ts'
import { clusterParamSchema, type Parsed, requireCluster, requireValid } from './params.ts'

/** What a path gives as the namespace of a cluster-scoped rollout. Neither can be a real one. */
const NO_NAMESPACE = ['-', '_']
/** Node refuses a response with more than 16 KiB of headers. */
const LONGEST_HEADER = 8000
const QUERY_RULE = 'rollouts go by namespace, controller and name'

/** Hono gives an array for a parameter that is repeated. Only its first value counts. */
const takeFirst = <T extends z.ZodType>(schema: T) =>
  z.preprocess((given) => [given].flat()[0], schema).optional()

const filterSchema = rolloutQuerySchema.extend({
  controller: takeFirst(rolloutQuerySchema.shape.controller),
  namespace: takeFirst(rolloutQuerySchema.shape.namespace),
  name: takeFirst(rolloutQuerySchema.shape.name),
})

const headers = {
  [PROBLEMS_HEADER]: {
    description: 'What could not be read, as a JSON array of strings in URI encoding',
    schema: { type: 'string' },
  },
} as const

const listClusters = createRoute({
  method: 'get',
  path: '/api/v1/clusters',
  operationId: 'listClusters',
  summary: 'The clusters in the configuration. None is contacted',
  responses: { 200: describeJson(z.array(SCHEMAS.ClusterSummary)), default: FAILURE },
})

const getCluster = createRoute({
  method: 'get',
  path: '/api/v1/clusters/{cluster}',
  operationId: 'getCluster',
  summary: "A cluster's reachability, heartbeat and rollouts. It answers 200 for a dead one too",
  request: { params: clusterParamSchema, query: filterSchema },
  responses: { 200: describeJson(SCHEMAS.ClusterState), default: FAILURE },
})

const listRollouts = createRoute({
  method: 'get',
  path: '/api/v1/clusters/{cluster}/rollouts',
  operationId: 'listRollouts',
  summary: "A cluster's rollouts, or 502 if it cannot be read at all",
  request: { params: clusterParamSchema, query: filterSchema },
  responses: { 200: { ...describeJson(z.array(SCHEMAS.Rollout)), headers }, default: FAILURE },
})

const getRollout = createRoute({
  method: 'get',
  path: '/api/v1/clusters/{cluster}/rollouts/{kind}/{namespace}/{name}',
  operationId: 'getRollout',
  summary: 'One rollout. The namespace of a cluster-scoped one is - or _',
  request: {
    params: clusterParamSchema.extend({
      kind: z.string(),
      namespace: z.string(),
      name: z.string(),
    }),
  },
  responses: { 200: { ...describeJson(SCHEMAS.Rollout), headers }, default: FAILURE },
})

export function addClusterRoutes(app: App, deployment: Deployment): void {
  const { config, controllers } = deployment
  const inspect = (env: Env, cluster: string, query: RolloutQuery): Promise<ClusterState> =>
    createInspector(deployment, env)(requireCluster(config.clusters, cluster), query)
  const checkFilter = <T>(result: Parsed<T>, c: { req: Pick<HonoRequest, 'param'> }): undefined => {
    // An unknown cluster is a 404, whatever else is wrong with the request.
    requireCluster(config.clusters, c.req.param('cluster') ?? '')
    requireValid(result, QUERY_RULE)
  }

  app.openapi(listClusters, (c) => c.json(config.clusters.map(summarizeCluster), 200))

  app.openapi(
    getCluster,
    async (c) =>
      c.json(await inspect(c.env, c.req.valid('param').cluster, c.req.valid('query')), 200),
    checkFilter,
  )

  app.openapi(
    listRollouts,
    async (c) => {
      const state = await inspect(c.env, c.req.valid('param').cluster, c.req.valid('query'))
      if (!state.reachable && state.problems.length > 0) refuseAsUnreadable(state)
      return c.json(state.rollouts, 200, encodeProblems(state.problems))
    },
    checkFilter,
  )

  app.openapi(getRollout, async (c) => {
    const { kind, name, namespace: given } = c.req.valid('param')
    const cluster = requireCluster(config.clusters, c.req.valid('param').cluster)
    const namespace = NO_NAMESPACE.includes(given) ? undefined : given
    const query = requireValid(rolloutQuerySchema.safeParse({ namespace, name }), QUERY_RULE)
    const state = await inspect(c.env, cluster.name, query)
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
