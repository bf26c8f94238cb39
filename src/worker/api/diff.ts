/** The route that says what a fleet's release would change. It reads the hub alone. */
import { HTTPException } from 'hono/http-exception'
import { connect, isKind } from '../../engine/index.ts'
import { ROLLOUTS, rolloutName } from '../../fleet/schema.ts'
import { Failure } from '../../kube/errors.ts'
import { diffQuerySchema, diffSchema } from '../../protocol/api.ts'
import { diffRollout } from '../../release/diff/index.ts'
import type { Deployment } from '../deployment.ts'
import { createLocator } from '../env.ts'
import { reach } from '../reach.ts'
import { createReaderQuota } from './inspect.ts'
import { NO_NAMESPACE, requireCluster, requireValid } from './params.ts'
import { type App, type Route, replyWithJson } from './route.ts'

const getDiff = {
  method: 'get',
  path: '/api/v1/clusters/:cluster/rollouts/:kind/:namespace/:name/diff',
  operationId: 'getDiff',
  summary: "What a FleetRollout's release would change in the clusters that lack it",
  query: diffQuerySchema,
  reply: replyWithJson(diffSchema),
} as const satisfies Route

export function addDiffRoute(app: App, deployment: Deployment): void {
  const { config, controllers } = deployment

  app.addRoute(getDiff, async (c) => {
    const { kind, namespace, name } = c.req.param()
    const hub = requireCluster(config.clusters, c.req.param('cluster'))
    const { stage } = requireValid(diffQuerySchema.safeParse(c.req.query()), 'a diff goes by stage')
    const clusters = config.clusters.filter((cluster) => cluster.hub === hub.name)
    const isFleetRollout =
      isKind(controllers, ROLLOUTS.kind, kind) &&
      NO_NAMESPACE.includes(namespace) &&
      rolloutName.safeParse(name).success
    if (!isFleetRollout || clusters.length === 0)
      throw new HTTPException(404, { message: 'only a FleetRollout on a hub has a diff' })

    const { cluster: reader } = await connect({ cluster: hub, config }, createLocator(c.env), {
      runtime: reach(deployment, c.env),
      meter: createReaderQuota(config),
    })
    const diff = await diffRollout(reader, name, { clusters, stage }).catch(explainFailure)
    return c.json(diffSchema.parse(diff), 200)
  })
}

/** A failure with no HTTP status of its own is about the release, and not about reading the hub. */
function explainFailure(error: unknown): never {
  if (!(error instanceof Failure)) throw error
  const { kind, code, status, message } = error
  if (code === 'NotFound') throw new HTTPException(404, { message })
  if (kind === 'rejected' && status === undefined) throw new HTTPException(422, { message })
  throw new HTTPException(502, { message: `the hub cannot be read: ${message}` })
}
