/**
 * Keeps an isolate from queueing a delayed message that an earlier one covers. When a hundred members
 * report to their hub within its delay, the first one's message brings about a pass that sees all their
 * reports. That pass asks for the hub's next deadline too, so the requeues of earlier passes can end.
 */
import type { Requeue } from '../../engine/index.ts'

export class Pending {
  /** The last message that was let through, by its scope. */
  readonly #known = new Map<string, { dueAt: number; expiresAt: number }>()

  /** Whether a requeue from a pass of cluster `from` must be queued. If so, it is taken to have been. */
  admit({ message, delaySeconds }: Requeue, from: string, now: number): boolean {
    const { cluster, controller, namespace, cause, expiresAt } = message
    if (cause !== 'change' || delaySeconds <= 0 || namespace) return true
    const [scope, dueAt] = [`${cluster} ${controller}`, now + delaySeconds * 1000]
    const known = this.#known.get(scope)
    const isInTime = known && now < known.dueAt && known.dueAt <= dueAt
    // A cluster's own chain must not be cut short by one that expires sooner.
    if (isInTime && (cluster !== from || known.expiresAt >= expiresAt)) return false
    this.#known.set(scope, { dueAt, expiresAt })
    return true
  }
}
