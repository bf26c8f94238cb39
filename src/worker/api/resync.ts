import type { Context, Hono } from 'hono'
import { HTTPException } from 'hono/http-exception'
import type { Requeue } from '../../engine/index.ts'
import { parseJson } from '../../kube/json.ts'
import { resyncSchema } from '../../protocol/api.ts'
import type { Cluster } from '../../protocol/config.ts'
import { computeExpiry, type Scope } from '../../protocol/message.ts'
import { isSignedWith } from '../../protocol/signature.ts'
import type { Deployment } from '../deployment.ts'
import { deriveTokens } from '../env.ts'
import { enqueue } from '../schedule/enqueue.ts'
import type { AppEnv } from './app.ts'
import { parseOrRefuse, pickClusters } from './params.ts'

type Cause = 'resync' | 'change'

/** How many cues a second go straight through, for each cluster. A proxy sends at most 25. */
const CUES_A_SECOND: Record<Cause, number> = { resync: 3, change: 30 }

export function addResyncRoutes(app: Hono<AppEnv>, deployment: Deployment): void {
  const { config, runtime } = deployment
  const throttle = createThrottle()
  const wake = async (
    c: Context<AppEnv>,
    clusters: Cluster[],
    scope: Scope,
    cause: Cause,
  ): Promise<Response> => {
    const now = runtime.now()
    const wakes = clusters.flatMap(({ name }): Requeue[] => {
      const delaySeconds = throttle(name, cause, now)
      if (delaySeconds === undefined) return []
      const expiresAt = computeExpiry(now, config.intervalSeconds)
      return [
        {
          message: { cluster: name, ...(delaySeconds === 0 && scope), cause, expiresAt },
          delaySeconds,
        },
      ]
    })
    await enqueue(c.env, wakes)
    return c.json({ clusters: clusters.map(({ name }) => name) }, 202)
  }

  app.post('/api/v1/resync', async (c) => {
    const text = await c.req.text()
    const { cluster, ...scope } = parseOrRefuse(
      resyncSchema,
      text.trim() ? parseJson(text) : {},
      'the body must be JSON such as {"cluster": "prod"}',
    )
    return wake(c, pickClusters(config.clusters, cluster ? [cluster] : []), scope, 'resync')
  })

  app.post('/webhooks/resync', async (c) => {
    const named = c.req.queries('cluster') ?? []
    const request = {
      header: (name: string) => c.req.header(name),
      body: new Uint8Array(await c.req.arrayBuffer()),
    }
    // Other systems send bodies of their own, which only mean "look at everything".
    const asked = (): Scope & { cluster?: string } =>
      resyncSchema.safeParse(parseJson(new TextDecoder().decode(request.body))).data ?? {}

    const secret = c.get('secrets').HEADROOM_WEBHOOK_SECRET
    if (secret && (await isSignedWith(secret, request, runtime.now()))) {
      const { cluster, ...scope } = asked()
      return wake(
        c,
        pickClusters(config.clusters, named.length === 0 && cluster ? [cluster] : named),
        scope,
        'resync',
      )
    }
    const own = config.clusters.find(({ name }) => named.length === 1 && name === named[0])
    for (const token of own ? await deriveTokens(own, c.get('secrets')) : []) {
      if (!own || !(await isSignedWith(token, request, runtime.now()))) continue
      const { controller, namespace } = asked()
      return wake(c, [own], { controller, namespace }, 'change')
    }
    throw new HTTPException(401, {
      message: 'the signature is missing, wrong or too old, or HEADROOM_WEBHOOK_SECRET is not set',
    })
  })
}

/**
 * Gives the delay for a cue, or undefined if one already on its way covers it. Past the rate, a
 * single cue for the whole cluster follows the end of that second, so that none is lost. This is
 * all that an isolate remembers, and forgetting it only costs passes.
 */
function createThrottle(): (cluster: string, cause: Cause, now: number) => number | undefined {
  const windows = new Map<string, { endsAt: number; cues: number }>()
  return (cluster, cause, now) => {
    const key = `${cluster} ${cause}`
    const known = windows.get(key)
    const window = known && now < known.endsAt ? known : { endsAt: now + 1000, cues: 0 }
    windows.set(key, window)
    const over = ++window.cues - CUES_A_SECOND[cause]
    return over > 1 ? undefined : Math.max(0, over)
  }
}
