/** Gets rid of the objects that a rollout no longer has in a cluster, and deletes none that is wanted. */

import { isRemovable } from '../../fleet/allowed.ts'
import { remove, type Write } from '../../kube/write.ts'
import { findWanting, type Intention } from './intentions.ts'
import { inOrder, type Live, orphan, relabel } from './objects.ts'

/**
 * In the reverse of the order that they were applied in. One that another rollout lists is handed
 * over as it stands, and that rollout changes it when it has a slot.
 */
export function discard(
  rollout: string,
  objects: readonly Live[],
  intentions: readonly Intention[],
): Write[] {
  return inOrder(objects)
    .reverse()
    .flatMap((live) => {
      const heir = findWanting(intentions, live).find((name) => name !== rollout)
      if (heir) return [relabel(live, heir)]
      if (!isRemovable(live.resource)) return [orphan(live)]
      const { metadata } = live.object
      return metadata.deletionTimestamp ? [] : [remove(live.resource, metadata)]
    })
}
