import type { Refusal } from '../../budget/index.ts'
import { backoff } from '../../engine/settle.ts'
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
