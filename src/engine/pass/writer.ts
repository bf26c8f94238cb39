import type { Client } from '../../kube/client.ts'
import { errorMessage, Failure } from '../../kube/errors.ts'
import { fnv1 } from '../../kube/json.ts'
import { formatApiVersion, timestamp } from '../../kube/object.ts'
import { EVENTS } from '../../kube/resources.ts'
import { isSuccess, type Reply, type Runtime, replyFailure } from '../../kube/transport.ts'
import { create, type Write } from '../../kube/write.ts'
import type { Action, Notice } from '../contract/controller.ts'
import { QuotaSpent } from './quota.ts'

export type Outcome = { inDoubt: boolean } & (
  | { result: 'landed'; text: string }
  /** The target is not as it was read. */
  | { result: 'conflict' }
  /** Turned down or lost. Sending it again at once would not help. */
  | { result: 'refused'; message: string }
  /** Its time, the allowance or the server's patience ran out. A later pass can try. */
  | { result: 'deferred' }
)

export const UNSENT: Outcome = { result: 'deferred', inDoubt: false }

export interface Clients {
  cluster: Client
  hub?: Client
}

/** Sends one pass's writes, each under a key of its own, and what follows from those that land. */
export class Writer {
  landed = 0
  /** Whom the writes that landed asked to wake. */
  readonly woken: NonNullable<Action['wakes']> = []
  readonly #pass: string
  readonly #clients: Clients
  readonly #runtime: Runtime
  #sequence = 0

  constructor(pass: string, clients: Clients, runtime: Runtime) {
    this.#pass = pass
    this.#clients = clients
    this.#runtime = runtime
  }

  get width(): number {
    return this.#clients.cluster.width
  }

  /** Never throws. Nothing is sent at or after `sendBy`. */
  async send(action: Action, sendBy = action.sendBy ?? Infinity): Promise<Outcome> {
    if (this.#runtime.now() >= sendBy) return UNSENT
    const outcome = await this.#write(action, action.on, sendBy)
    if (outcome.result !== 'landed') return outcome
    this.landed++
    this.woken.push(...(action.wakes ?? []))
    // An event is a courtesy: the state that it announces is already recorded.
    for (const notice of action.events ?? []) await this.#write(this.#event(notice), action.on)
    return outcome
  }

  async #write(write: Write, on: Action['on'], sendBy?: number): Promise<Outcome> {
    const client = this.#clients[on ?? 'cluster']
    if (!client) return { result: 'refused', message: 'this cluster has no hub', inDoubt: false }
    try {
      return outcomeOf(
        write,
        await client.write(write, `${this.#pass}.${++this.#sequence}`, sendBy),
      )
    } catch (error) {
      const canWait = error instanceof QuotaSpent || error instanceof Failure
      return canWait ? UNSENT : { result: 'refused', message: errorMessage(error), inDoubt: false }
    }
  }

  #event({ about: { resource, metadata }, type, reason, message }: Notice): Write {
    const now = timestamp(this.#runtime.now())
    const { name, namespace, uid } = metadata
    const suffix = `${fnv1(this.#pass).toString(16)}${this.#sequence.toString(16)}`
    return create(EVENTS, {
      // Kubernetes keeps the events of cluster-scoped objects in `default`.
      metadata: {
        name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${suffix}`,
        namespace: namespace ?? 'default',
      },
      involvedObject: {
        apiVersion: formatApiVersion(resource),
        kind: resource.kind,
        name,
        namespace,
        uid,
      },
      type,
      reason,
      message: message.slice(0, 1024),
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
      source: { component: 'headroom' },
    })
  }
}

function outcomeOf({ verb }: Write, reply: Reply): Outcome {
  const { status, text, inDoubt } = reply
  if (isSuccess(reply)) return { result: 'landed', text, inDoubt }
  // For a write that can create its object, a 404 means that the namespace or the kind is missing.
  const isGone = status === 404 && verb !== 'create' && verb !== 'apply'
  if (status === 409 || isGone) return { result: 'conflict', inDoubt }
  if (status === 429) return { result: 'deferred', inDoubt }
  return { result: 'refused', message: replyFailure(reply).message, inDoubt }
}
