/** Schedules the passes that a person, a webhook or a proxy asks for, at a bounded rate. */
import type { Requeue } from '../../engine/index.ts'
import type { Cluster } from '../../protocol/config.ts'
import { computeExpiry, type Scope } from '../../protocol/message.ts'
import type { Deployment } from '../deployment.ts'
import type { Env } from '../env.ts'
import { chooseScheduler } from './scheduler.ts'

export interface PassRequest {
  clusters: Cluster[]
  scope: Scope
  /** `change` for a proxy's change event, and `resync` for anyone else. */
  cause: 'resync' | 'change'
}

/** How many requests a second go straight through, for each cluster. A proxy sends at most 25. */
const REQUESTS_A_SECOND: Record<PassRequest['cause'], number> = { resync: 3, change: 30 }

/**
 * Gives the function that schedules a pass over each requested cluster.
 *
 * The first request over the rate becomes a pass over the whole cluster, a second later. That pass
 * covers every further request of the same second, so those are dropped and nothing is lost. The
 * counts are all that a Worker isolate remembers, and forgetting them only costs extra passes.
 */
export function createPassRequester({
  config,
  runtime,
}: Deployment): (env: Env, request: PassRequest) => Promise<void> {
  const windows = new Map<string, { endsAt: number; requests: number }>()
  const countRequest = (key: string, now: number): number => {
    const known = windows.get(key)
    const window = known && now < known.endsAt ? known : { endsAt: now + 1000, requests: 0 }
    windows.set(key, window)
    return ++window.requests
  }

  return (env, { clusters, scope, cause }) => {
    const now = runtime.now()
    const expiresAt = computeExpiry(now, config.intervalSeconds)
    const common = {
      cause,
      expiresAt,
      ...(cause === 'resync' && config.registries && { pull: true }),
    }
    const messages = clusters.flatMap(({ name: cluster }): Requeue[] => {
      const overRate = countRequest(`${cluster} ${cause}`, now) - REQUESTS_A_SECOND[cause]
      if (overRate > 1) return []
      if (overRate === 1) return [{ message: { cluster, ...common }, delaySeconds: 1 }]
      return [{ message: { cluster, ...scope, ...common }, delaySeconds: 0 }]
    })
    return chooseScheduler(env).wake(messages)
  }
}
