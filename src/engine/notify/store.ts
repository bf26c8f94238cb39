/** Reads and changes the Lease that holds a cluster's outbox. Every write is conditional on what was read. */
import { AnnotationCodec } from '../../kube/annotation.ts'
import type { Client } from '../../kube/client.ts'
import { Failure } from '../../kube/errors.ts'
import { parseJson } from '../../kube/json.ts'
import { type Metadata, objectSchema } from '../../kube/object.ts'
import type { Reader } from '../../kube/reader.ts'
import { LEASES } from '../../kube/resources.ts'
import { isSuccess, replyFailure } from '../../kube/transport.ts'
import { create, isConflict, patch } from '../../kube/write.ts'
import { GROUP, OUTBOX_NAME, SYSTEM_NAMESPACE } from '../../protocol/names.ts'
import { getLease } from '../reservation/lease.ts'
import { emptyOutbox, type Outbox, outboxSchema } from './outbox.ts'

export const OUTBOX_ADDRESS = { namespace: SYSTEM_NAMESPACE, name: OUTBOX_NAME }
const CONTENT = new AnnotationCodec(`${GROUP}/outbox`, outboxSchema)

/** Each lost race is another writer's success, and there are few writers. */
const MOST_ATTEMPTS = 8

/** Undefined if there is none yet, and a failure if somebody has garbled it. */
export async function readOutbox(reader: Reader): Promise<Outbox | Failure | undefined> {
  const lease = await getLease(reader, OUTBOX_ADDRESS)
  return lease && CONTENT.read(lease)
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

      const annotations = { [CONTENT.key]: text }
      const write = lease
        ? patch(LEASES, lease, { metadata: { annotations } })
        : create(LEASES, { metadata: { ...OUTBOX_ADDRESS, annotations } })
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
