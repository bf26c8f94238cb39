/** How routes read the clusters that a request names, and refuse input that is not valid. */
import { HTTPException } from 'hono/http-exception'
import * as z from 'zod'
import { describeIssues } from '../../kube/errors.ts'
import type { Cluster } from '../../protocol/config.ts'

/** What a path gives as the namespace of a cluster-scoped rollout. Neither can be a real one. */
export const NO_NAMESPACE = ['-', '_']

/** `?cluster=`, any number of times. */
export const clustersQuerySchema = z.object({
  cluster: z.array(z.string()).optional().describe('Default: all'),
})

/** The cluster with this name. If there is none, the request ends with a 404. */
export function requireCluster(clusters: Cluster[], name: string): Cluster {
  const cluster = clusters.find((known) => known.name === name)
  if (cluster) return cluster
  throw new HTTPException(404, { message: `no cluster is named "${name.slice(0, 63)}"` })
}

/** The named clusters, each once, or all of them if none is named. */
export function pickClusters(clusters: Cluster[], names: string[] = []): Cluster[] {
  if (names.length === 0) return clusters
  return Array.from(new Set(names), (name) => requireCluster(clusters, name))
}

/** The parsed input. If it did not parse, the request ends with a 400 that gives `rule` and the fields that break it. */
export function requireValid<T>(result: z.ZodSafeParseResult<T>, rule: string): T {
  if (result.success) return result.data
  throw new HTTPException(400, { message: `${rule}: ${describeIssues(result.error)}` })
}
