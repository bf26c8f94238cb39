import type { Context, Hono } from 'hono'
import { HTTPException } from 'hono/http-exception'
import { isKind } from '../../engine/index.ts'
import {
  type ClusterState,
  type ClusterSummary,
  PROBLEMS_HEADER,
  rolloutQuerySchema,
} from '../../protocol/api.ts'
import type { Cluster } from '../../protocol/config.ts'
import type { Deployment } from '../deployment.ts'
import type { AppEnv } from './app.ts'
import { inspector } from './inspect.ts'
import { clusterNamed, parseOrRefuse } from './params.ts'

/** What stands for the namespace of a cluster-scoped rollout. Neither can be a real one. */
const NO_NAMESPACE = ['-', '_']
/** Node refuses a response with more than 16 KiB of headers. */
const LONGEST_HEADER = 8000

export function addClusterRoutes(app: Hono<AppEnv>, deployment: Deployment): void {
  const { config, controllers } = deployment
  const inspect = (c: Context<AppEnv>, query: object): Promise<ClusterState> =>
    inspector(deployment, c.env)(
      clusterNamed(config.clusters, c.req.param('cluster') ?? ''),
      parseOrRefuse(rolloutQuerySchema, query, 'rollouts go by namespace, controller and name'),
    )

  app.get('/api/v1/clusters', (c) => c.json(config.clusters.map(summaryOf)))

  app.get('/api/v1/clusters/:cluster', async (c) => c.json(await inspect(c, c.req.query())))

  app.get('/api/v1/clusters/:cluster/rollouts', async (c) => {
    const state = await inspect(c, c.req.query())
    if (!state.reachable && state.problems.length > 0) throw unreadable(state)
    return c.json(state.rollouts, 200, problemHeaders(state.problems))
  })

  app.get('/api/v1/clusters/:cluster/rollouts/:kind/:namespace/:name', async (c) => {
    const { kind, name, namespace: given } = c.req.param()
    const namespace = NO_NAMESPACE.includes(given) ? undefined : given
    const state = await inspect(c, { namespace, name })
    const rollout = state.rollouts.find(
      (found) => isKind(controllers, found.kind, kind) && found.namespace === (namespace ?? null),
    )
    if (rollout) return c.json(rollout, 200, problemHeaders(state.problems))
    // It may be among what could not be read.
    if (state.problems.length > 0) throw unreadable(state)
    throw new HTTPException(404, {
      message: `cluster ${state.name} has no rollout ${kind.slice(0, 63)}/${given}/${name}`,
    })
  })
}

function summaryOf({ name, labels, manage, hub }: Cluster): ClusterSummary {
  return { name, labels, manage, hub: hub ?? null }
}

function unreadable({ name, problems }: ClusterState): HTTPException {
  return new HTTPException(502, { message: `cluster ${name} cannot be read: ${problems[0]}` })
}

/** As many problems as fit, and then how many more there are. */
function problemHeaders(problems: string[]): Record<string, string> {
  for (let kept = Math.min(problems.length, 20); problems.length > 0; kept--) {
    const more = kept < problems.length ? [`and ${problems.length - kept} more problems`] : []
    const value = encodeURIComponent(JSON.stringify([...problems.slice(0, kept), ...more]))
    if (value.length <= LONGEST_HEADER) return { [PROBLEMS_HEADER]: value }
  }
  return {}
}
