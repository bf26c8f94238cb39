import type { Refusal } from '../../budget/index.ts'
import type { PlannedMove } from '../../engine/contract/controller.ts'
import { backoff } from '../../engine/reservation/release.ts'
import { objectSchema } from '../../kube/object.ts'
import { PODS } from '../../kube/resources.ts'
import { formatSelector, matches, type Selector } from '../../kube/selector.ts'
import { removeAnyVersion } from '../../kube/write.ts'
import type { SetPod } from './pods.ts'
import { hashOf } from './revisions.ts'

const RECENT = 600_000
/** So many may be bad luck, and are replaced at once. */
const TOLERATED = 2

/**
 * A pod that a node turns down ends at once, and its replacement is likely to meet the same fate.
 * That is a refusal like the API server's, only later, so it backs off in the same way.
 */
export function stillbornRefusal(ended: SetPod[], revision: string, now: number): Refusal[] {
  const hash = hashOf(revision)
  const recent = ended
    .filter((pod) => pod.hash === hash && pod.createdAt > now - RECENT)
    .sort((a, b) => b.createdAt - a.createdAt || (a.name < b.name ? -1 : 1))
  const [newest] = recent
  if (!newest || recent.length <= TOLERATED) return []
  const message = `new pods keep ending, as ${newest.name} did (${newest.ended})`
  return [{ revision, message, retryAt: newest.createdAt + backoff(recent.length - TOLERATED) }]
}

/** A pod that never matched its set would be let go and replaced, and so would each replacement. */
export function vetLabels(selector: Selector): PlannedMove['vet'] {
  return (reply) => {
    const { metadata } = objectSchema.parse(JSON.parse(reply))
    if (matches(selector, metadata.labels)) return undefined
    const wanted = formatSelector(selector).slice(0, 200)
    return {
      message: `admission changed a new pod's labels, so that it did not match ${wanted} and was deleted`,
      // The scheduler is about to change its version.
      undo: removeAnyVersion(PODS, metadata),
    }
  }
}
