/** Finds the hub among the contexts, and dry-runs a comparison in the members that they reach. */
import { ROLLOUTS } from '../../fleet/schema.ts'
import { Client } from '../../kube/client.ts'
import { toFailure } from '../../kube/errors.ts'
import type { ClusterComparison } from '../../release/diff/compare.ts'
import type { Comparison } from '../../release/diff/index.ts'
import { connectDirectly } from '../connect/direct.ts'
import type { Hub } from '../connect/fleet-rollout.ts'
import { openContexts } from '../connect/kubeconfig.ts'
import { dryRun } from './dry-run.ts'
import { isLackOfRights } from './live.ts'

/** A cluster that a context reaches, be it the hub or not. */
type Reached = Hub

/** The hub is the first context that has the rollout, or else the first. */
export async function openClusters(
  flags: { kubeconfig?: string; context?: string[] },
  rollout: string,
): Promise<{ hub: Hub; reached: Reached[] }> {
  const reached = openContexts(flags).map((context) => {
    const connection = connectDirectly(context)
    return { name: context.name, connection, client: new Client(connection) }
  })
  const first = reached[0] as Hub
  if (reached.length === 1 || (await first.client.get(ROLLOUTS, undefined, rollout)))
    return { hub: first, reached }
  for (const other of reached.slice(1)) {
    // A member that cannot be read is reported by its dry run.
    const found = await other.client.get(ROLLOUTS, undefined, rollout).catch(() => undefined)
    if (found) return { hub: other, reached }
  }
  return { hub: first, reached }
}

/**
 * `failures` are for the members that were asked for and could not be checked. The hub may be a
 * member too, but a user who may only read there still gets a diff.
 */
export async function dryRunMembers(
  rollout: string,
  comparison: Comparison,
  { hub, reached }: { hub: Hub; reached: readonly Reached[] },
): Promise<{ clusters: ClusterComparison[]; checked: string[]; failures: string[] }> {
  const checked: string[] = []
  const failures: string[] = []
  const check = async (one: ClusterComparison): Promise<ClusterComparison> => {
    const member = reached.find(({ name }) => name === one.cluster.name)
    if (!member || !one.isWanted || one.problems.length > 0) return one
    try {
      const result = await dryRun(member.client, rollout, comparison, one)
      checked.push(member.name)
      return result
    } catch (error) {
      const failure = toFailure(error)
      const text = `no dry run was possible: ${failure.message}`
      if (member === hub && isLackOfRights(failure)) return { ...one, notes: [...one.notes, text] }
      failures.push(`${member.name}: ${text}`)
      return one
    }
  }
  const clusters = await Promise.all(comparison.clusters.map(check))
  return { clusters, checked: checked.sort(), failures: failures.sort() }
}
