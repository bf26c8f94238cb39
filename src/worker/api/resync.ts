/** The two routes that ask for a pass now: one takes the API token, and the other a signature. */
import { HTTPException } from 'hono/http-exception'
import { parseJson } from '../../kube/json.ts'
import { acceptedSchema, resyncSchema } from '../../protocol/api.ts'
import type { Scope } from '../../protocol/message.ts'
import { isSignedWith, type Signed } from '../../protocol/signature.ts'
import type { Deployment } from '../deployment.ts'
import { deriveTokens, type Env, type Secrets } from '../env.ts'
import { createPassRequester, type PassRequest } from '../schedule/request-passes.ts'
import { SIGNATURE_HEADERS } from './openapi.ts'
import { clustersQuerySchema, pickClusters, requireValid } from './params.ts'
import type { App, Route } from './route.ts'

export const WEBHOOK_PATH = '/webhooks/resync'

const reply = { status: 202, type: 'application/json', schema: acceptedSchema } as const

const resync = {
  method: 'post',
  path: '/api/v1/resync',
  operationId: 'resync',
  summary: 'Asks for a pass now',
  body: { type: 'application/json', schema: resyncSchema },
  reply,
} as const satisfies Route

const resyncByWebhook = {
  method: 'post',
  path: WEBHOOK_PATH,
  operationId: 'resyncByWebhook',
  summary: 'Asks for a pass now. A body that is not a Resync narrows nothing',
  security: Object.keys(SIGNATURE_HEADERS),
  query: clustersQuerySchema,
  body: { type: '*/*' },
  reply,
} as const satisfies Route

export function addResyncRoutes(app: App, deployment: Deployment): void {
  const requestPasses = createPassRequester(deployment)
  const accept = async (env: Env, request: PassRequest): Promise<{ clusters: string[] }> => {
    await requestPasses(env, request)
    return { clusters: request.clusters.map(({ name }) => name) }
  }

  app.addRoute(resync, async (c) => {
    // Whatever its Content-Type says, because `curl -d` labels JSON as a form.
    const text = await c.req.text()
    const { cluster, ...scope } = requireValid(
      resyncSchema.safeParse(text.trim() ? parseJson(text) : {}),
      'the body must be JSON such as {"cluster": "prod"}',
    )
    const clusters = pickClusters(deployment.config.clusters, cluster ? [cluster] : [])
    return c.json(await accept(c.env, { clusters, scope, cause: 'resync' }), 202)
  })

  app.addRoute(resyncByWebhook, async (c) => {
    const request = await verifyWebhook(deployment, c.get('secrets'), {
      named: c.req.queries('cluster') ?? [],
      header: (name) => c.req.header(name),
      body: new Uint8Array(await c.req.arrayBuffer()),
    })
    return c.json(await accept(c.env, request), 202)
  })
}

/**
 * Checks who signed a webhook, and gives the passes that it may ask for. The webhook secret may
 * ask for any cluster. A proxy signs with its cluster's token, and may ask only for that cluster.
 */
async function verifyWebhook(
  { config, runtime }: Deployment,
  secrets: Secrets,
  webhook: Signed & { named: string[] },
): Promise<PassRequest> {
  const { named } = webhook
  const secret = secrets.HEADROOM_WEBHOOK_SECRET
  if (secret && (await isSignedWith(secret, webhook, runtime.now()))) {
    const { cluster, ...scope } = parseWebhookBody(webhook)
    const names = named.length === 0 && cluster ? [cluster] : named
    return { clusters: pickClusters(config.clusters, names), scope, cause: 'resync' }
  }

  const own = config.clusters.find(({ name }) => named.length === 1 && name === named[0])
  if (own) {
    for (const token of await deriveTokens(own, secrets)) {
      if (!(await isSignedWith(token, webhook, runtime.now()))) continue
      const { controller, namespace } = parseWebhookBody(webhook)
      return { clusters: [own], scope: { controller, namespace }, cause: 'change' }
    }
  }
  throw new HTTPException(401, {
    message: 'the signature is missing, wrong or too old, or HEADROOM_WEBHOOK_SECRET is not set',
  })
}

/** Other systems send bodies of their own, and those only mean "look at everything". */
function parseWebhookBody({ body }: Signed): Scope & { cluster?: string } {
  return resyncSchema.safeParse(parseJson(new TextDecoder().decode(body))).data ?? {}
}
