/** What a revision gives a cluster, worked out from the revision's summary and without its content. */
import { Failure } from '../../engine/contract/index.ts'
import { readValues } from '../../fleet/moved.ts'
import type { Binding } from '../../fleet/schema.ts'
import { chooseOverrides } from '../../release/overrides.ts'
import { hashOutput, pickValues } from '../../release/summary.ts'
import { listValues, type Values } from '../../release/variables.ts'
import type { FleetRevision } from './revisions.ts'
import type { FleetRollout } from './rollout.ts'

/** The spec's own revision is known before it is stored. */
function findRevision(
  { spec, revisions }: FleetRollout,
  name: string,
): Partial<FleetRevision> & { name: string } {
  if (!(spec instanceof Failure) && spec.revision === name)
    return { name, overrides: spec.overrides, summary: spec.summary }
  return revisions.find((revision) => revision.name === name) ?? { name }
}

/** The overrides and the values that a move to this revision would give the cluster today. */
export function chooseRendering(
  rollout: FleetRollout,
  revision: string,
  name: string,
): { overrides: number[]; values: Values; unset: string[] } {
  const cluster = rollout.clusters.get(name) ?? { name, labels: {} }
  const found = findRevision(rollout, revision)
  const overrides = chooseOverrides(found.overrides, cluster.labels)
  return { overrides, ...pickValues(found.summary, overrides, listValues(cluster)) }
}

/**
 * Those of these revisions that would give the cluster just what its binding does. A release that
 * changes only other clusters is one, and so this cluster is not moved and takes no slot.
 */
export function listAlike(
  rollout: FleetRollout,
  binding: Binding,
  revisions: readonly (string | undefined)[],
): string[] {
  const { revision: own, overrides, cluster } = binding.spec
  const given = hashOutput(findRevision(rollout, own), overrides, readValues(binding))
  return revisions.flatMap((name) => {
    if (name === undefined) return []
    const { overrides, values } = chooseRendering(rollout, name, cluster)
    return hashOutput(findRevision(rollout, name), overrides, values) === given ? name : []
  })
}
