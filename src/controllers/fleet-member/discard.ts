/** Gets rid of the objects that a rollout no longer has in a cluster, and deletes none that is wanted. */
import { remove, type Write } from '../../kube/write.ts'
import { findWanting, type Intention } from './intentions.ts'
import { type Live, mayBeDeleted, orphan, relabel } from './objects.ts'
import { rankKind } from './order.ts'

/**
 * In the reverse of the order that they were applied in. One that another rollout lists is handed
 * over as it stands, and that rollout changes it when it has a slot.
 */
export function discard(
  rollout: string,
  objects: readonly Live[],
  intentions: readonly Intention[],
): Write[] {
  return objects
    .toSorted((a, b) => rankKind(b.resource) - rankKind(a.resource))
    .flatMap((live) => {
      const heir = findWanting(intentions, live).find((name) => name !== rollout)
      if (heir) return [relabel(live, heir)]
      if (!mayBeDeleted(live)) return [orphan(live)]
      return live.metadata.deletionTimestamp ? [] : [remove(live.resource, live.metadata)]
    })
}
