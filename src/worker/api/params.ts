import { HTTPException } from 'hono/http-exception'
import type * as z from 'zod'
import { describeIssues } from '../../kube/errors.ts'
import type { Cluster } from '../../protocol/config.ts'

export function clusterNamed(clusters: Cluster[], name: string): Cluster {
  const cluster = clusters.find((known) => known.name === name)
  if (cluster) return cluster
  throw new HTTPException(404, { message: `no cluster is named "${name.slice(0, 63)}"` })
}

/** The named clusters, each once, or all of them if none is named. */
export function pickClusters(clusters: Cluster[], names: string[]): Cluster[] {
  if (names.length === 0) return clusters
  return Array.from(new Set(names), (name) => clusterNamed(clusters, name))
}

/** Parses part of a request, or refuses it with `rule` and the fields that break it. */
export function parseOrRefuse<T>(schema: z.ZodType<T>, given: unknown, rule: string): T {
  const { data, error } = schema.safeParse(given)
  if (error) throw new HTTPException(400, { message: `${rule}: ${describeIssues(error)}` })
  return data
}
