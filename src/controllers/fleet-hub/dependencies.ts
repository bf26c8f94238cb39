/** `dependsOn`: a cluster gets a release only once other rollouts are healthy in that same cluster. */
import * as z from 'zod'
import { Failure, rejected } from '../../engine/contract/index.ts'
import { freshStatus, leavingSince } from '../../fleet/bindings.ts'
import { NotPulled } from '../../fleet/pulled.ts'
import { statusSchema } from '../../fleet/schema.ts'
import { findCondition } from '../../kube/conditions.ts'
import { listAlike } from './outputs.ts'
import type { FleetRollout } from './rollout.ts'

const namesSchema = z.object({ dependsOn: z.array(z.string()) })

/** From the spec as it is stored, so that a cycle shows even if it runs through a refused rollout. */
export function listDependencies(storedSpec: unknown): string[] {
  return namesSchema.safeParse(storedSpec).data?.dependsOn ?? []
}

/** Refuses a name that no rollout has, and a chain that leads back to this one. */
export function checkDependencies({ name, storedSpec, others }: FleetRollout): Failure | undefined {
  const missing = listDependencies(storedSpec).find((other) => !others.has(other))
  if (missing) return rejected(`spec.dependsOn: there is no FleetRollout ${missing}`)
  // A Map's iterator also visits the entries that are added on the way.
  const chains = new Map([[name, [name]]])
  for (const [last, chain] of chains) {
    for (const next of listDependencies(others.get(last)?.storedSpec)) {
      if (next === name)
        return rejected(`spec.dependsOn: ${[...chain, name].join(' needs ')}, which is a cycle`)
      if (!chains.has(next)) chains.set(next, [...chain, next])
    }
  }
  return undefined
}

/** `coming` needs nobody to act, or only to approve. `absent` is not meant for the cluster at all. */
type Unmet = 'coming' | 'stuck' | 'absent'

export function findUnmetDependency(
  { storedSpec, others }: FleetRollout,
  cluster: string,
): { rollout: string; state: Unmet } | undefined {
  for (const rollout of listDependencies(storedSpec)) {
    const other = others.get(rollout)
    const state = other ? judge(other, cluster) : 'absent'
    if (state) return { rollout, state }
  }
  return undefined
}

/** It must have its latest release there, so that two which are released together go in order. */
function judge(other: FleetRollout, cluster: string): Unmet | undefined {
  const { owner, spec, bindings } = other
  if (owner.metadata.deletionTimestamp) return 'absent'
  const binding = bindings.find((one) => one.spec.cluster === cluster && !leavingSince(one))
  const isHealthy = binding !== undefined && freshStatus(binding)?.state === 'Healthy'
  if (spec instanceof NotPulled && !spec.source.failure) return 'coming'
  if (spec instanceof Failure) return isHealthy ? undefined : 'stuck'
  if (!spec.selected.some(({ name }) => name === cluster)) return 'absent'
  if (isHealthy && listAlike(other, binding, [spec.revision]).length > 0) return undefined

  const status = statusSchema.safeParse(owner.status).data
  if (
    status?.observedGeneration !== owner.metadata.generation ||
    status?.revision !== spec.revision
  )
    return 'coming'
  // One that is complete without this cluster has picked others, or has written this one off.
  if (findCondition(status?.conditions, 'Ready')?.status === 'True')
    return binding ? 'stuck' : 'absent'
  return spec.paused || findCondition(status?.conditions, 'Stalled') ? 'stuck' : 'coming'
}
