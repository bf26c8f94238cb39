/** An object that leaves one rollout while another waits for it is handed over in place, and not deleted. */
import { freshStatus, leavingSince } from '../../fleet/bindings.ts'
import { readValues } from '../../fleet/moved.ts'
import type { Binding } from '../../fleet/schema.ts'
import { Failure } from '../../kube/errors.ts'
import { findScopes, placeObjects } from './changes.ts'
import type { ClusterComparison, Releases } from './compare.ts'
import type { Rendered } from './renderer.ts'

/**
 * `others` are the bindings of the other rollouts. One that waits for an object is not healthy, so
 * the rest need not be read. One that cannot be read leaves the object shown as deleted.
 */
export async function findHandovers(
  comparison: ClusterComparison,
  others: readonly Binding[],
  { load }: Releases,
): Promise<ClusterComparison> {
  const { cluster, before, changes } = comparison
  if (changes.every(({ after }) => after)) return comparison
  const waiting = others.filter(
    (binding) =>
      binding.spec.cluster === cluster.name &&
      leavingSince(binding) === undefined &&
      freshStatus(binding)?.state !== 'Healthy',
  )
  const heirs = new Map<Rendered | undefined, string>()
  for (const binding of waiting) {
    const { rollout, revision, overrides } = binding.spec
    try {
      const release = await load(revision)
      const objects = release.render({ overrides, values: readValues(binding) })
      const scopes = findScopes([...before.values()], [])
      for (const key of placeObjects(objects, scopes, release.settings.targetNamespace).keys())
        heirs.set(before.get(key), rollout)
    } catch (error) {
      if (!(error instanceof Failure && error.kind === 'rejected')) throw error
    }
  }
  return {
    ...comparison,
    changes: changes.map((change) => {
      const heir = change.after ? undefined : heirs.get(change.before)
      return heir
        ? { ...change, action: 'keep', note: `fleetrollout/${heir} takes it over` }
        : change
    }),
  }
}
