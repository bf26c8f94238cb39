/**
 * Before a rollout deletes an object, it reads what every rollout wants, and that read must begin after its
 * own objects were listed: see `look` in `read.ts`. A hundred rollouts that prune at once, each in a
 * namespace of its own, would so read a hundred rollouts each. Here they share a read wherever that order allows.
 */
import { inParallel } from '../../kube/pool.ts'
import type { Intention } from './intentions.ts'
import { distinct } from './inventory.ts'
import type { Lister } from './lister.ts'
import type { ListScope } from './objects.ts'

/** The share of the remaining requests that may go to lists that are made early. */
const EARLY_SHARE = 0.25
/** As many lists at once as a Worker has connections. */
const WIDTH = 6

interface Sweep {
  lister: Lister
  requestsLeft(): number
  /** What the sweep will list for the rollouts that come after this one. */
  listScopesAfter(rollout: string): ListScope[]
}

export function shareIntentions(
  read: () => Promise<Intention[]>,
  { lister, requestsLeft, listScopesAfter }: Sweep,
): (rollout: string) => Promise<Intention[]> {
  let last: { after: number; intentions: Promise<Intention[]> } | undefined
  return async (rollout) => {
    if (last && lister.wasListedWithin(rollout, last.after)) return last.intentions
    // A second read suggests many more. If their lists are made now, this read serves them all.
    const early = last ? distinct(listScopesAfter(rollout)) : []
    const affordable = early.slice(0, Math.max(0, requestsLeft() * EARLY_SHARE))
    // A list that fails is reported by the rollout that needs it.
    await inParallel(affordable.values(), WIDTH, async (scope) => {
      await lister.listLabelled([scope], []).catch(() => {})
    })
    last = { after: lister.answered, intentions: read() }
    return last.intentions
  }
}
