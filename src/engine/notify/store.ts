/** Reads and changes the Lease that holds a cluster's outbox. Every write is conditional on what was read. */
import { AnnotationCodec } from '../../kube/annotation.ts'
import type { Client } from '../../kube/client.ts'
import { Failure } from '../../kube/errors.ts'
import { parseJson } from '../../kube/json.ts'
import { type Metadata, objectSchema } from '../../kube/object.ts'
import { LEASES } from '../../kube/resources.ts'
import { isSuccess, replyFailure } from '../../kube/transport.ts'
import { create, isConflict, patch, type Write } from '../../kube/write.ts'
import { GROUP, OUTBOX_NAME, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { getLease } from '../reservation/lease.ts'
import { emptyOutbox, type Outbox, outboxSchema } from './outbox.ts'

export const OUTBOX_ADDRESS = { namespace: SYSTEM_NAMESPACE, name: OUTBOX_NAME }
const CONTENT = new AnnotationCodec(`${GROUP}/outbox`, outboxSchema)

/** Each lost race is another writer's success, and there are few writers. */
const MOST_ATTEMPTS = 8

/** Changes nothing. Undefined if there is no outbox yet, and a failure if it is garbled or cannot be written. */
export async function inspectOutbox(client: Client): Promise<Outbox | Failure | undefined> {
  const lease = await getLease(client, OUTBOX_ADDRESS)
  const refusal = await client.dryRun(toWrite(lease, CONTENT.encode(emptyOutbox(0))))
  return refusal ?? (lease && CONTENT.read(lease))
}

function toWrite(lease: Metadata | undefined, text: string): Write {
  const annotations = { [CONTENT.key]: text }
  return lease
    ? patch(LEASES, lease, { metadata: { annotations } })
    : create(LEASES, { metadata: { ...OUTBOX_ADDRESS, annotations } })
}

export class OutboxStore {
  /** Why the stored outbox was set aside for an empty one, if it was. */
  damage: Failure | undefined
  readonly #client: Client
  readonly #id: string
  readonly #openedAt: number
  #lease: Promise<Metadata | undefined> | undefined
  #writes = 0

  /** `id` is unique, since idempotency keys come from it. */
  constructor(client: Client, id: string, now: number) {
    this.#client = client
    this.#id = id
    this.#openedAt = now
  }

  /** As it was last seen. Only the first call, and one after a lost race, costs a request. */
  async read(): Promise<Outbox> {
    return this.#parse(await this.#getLease())
  }

  /**
   * Stores what `change` makes of the outbox, unless that is the same, and gives its result. After a
   * lost race `change` is called again, so it must do nothing else. Throws if nothing could be stored.
   */
  async update<T extends { outbox: Outbox }>(change: (outbox: Outbox) => T): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const lease = await this.#getLease()
      const result = change(this.#parse(lease))
      const text = CONTENT.encode(result.outbox)
      if (text === lease?.annotations?.[CONTENT.key]) return result

      const write = toWrite(lease, text)
      this.#lease = undefined
      const reply = await this.#client.write(write, `${this.#id}.outbox.${++this.#writes}`)
      if (isSuccess(reply)) {
        this.#lease = Promise.resolve(objectSchema.parse(parseJson(reply.text)).metadata)
        return result
      }
      if (!isConflict(write, reply) || attempt === MOST_ATTEMPTS) throw replyFailure(reply)
    }
  }

  #getLease(): Promise<Metadata | undefined> {
    this.#lease ??= getLease(this.#client, OUTBOX_ADDRESS).catch((error) => {
      this.#lease = undefined
      throw error
    })
    return this.#lease
  }

  #parse(lease: Metadata | undefined): Outbox {
    const content = lease && CONTENT.read(lease)
    if (content && !(content instanceof Failure)) return content
    this.damage = content
    return emptyOutbox(this.#openedAt)
  }
}
